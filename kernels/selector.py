"""Picks the kernel for an operation on a device."""

from collections.abc import Sequence

from kernels import rnn
from kernels.declaration import Kernel
from kernels.descriptors.tensor import Operation
from kernels.devices import DeviceFacts
from kernels.errors import Unimplemented, Unsupported

BUILT_IN: tuple[Kernel, ...] = (*rnn.KERNELS,)


def select(operation: Operation, device: DeviceFacts, kernels: Sequence[Kernel] = BUILT_IN) -> Kernel:
    """The best kernel that fits, or an exception that gives each candidate's reason."""
    types = {tensor.dtype for tensor in operation.tensors().values()}
    features = operation.features()
    uncovered, lacking = [], []
    for kernel in sorted((k for k in kernels if k.operation == operation.name), key=lambda k: k.priority):
        if missing := (types - kernel.types) | (features - kernel.features):
            uncovered.append(f"{kernel.name} does not take {', '.join(sorted(missing))}")
        elif missing := set(kernel.needs - device.capabilities):
            lacking.append(f"{kernel.name} needs {', '.join(sorted(missing))}, which the device lacks")
        else:
            return kernel
    if lacking:
        raise Unsupported("; ".join(lacking))
    raise Unimplemented("; ".join(uncovered) or f"there is no kernel for {operation.name}")
