"""The axis along which an operation is many independent problems, each in its own stretch of memory."""

import math
from typing import NamedTuple

from kernels.descriptors.operation import Operation
from kernels.descriptors.tensor import Role


class BatchAxis(NamedTuple):
    length: int
    axes: dict[str, int]  # Which axis it is, in each tensor that has it. All the problems share the others.
    steps: dict[str, int]  # The bytes from one problem to the next, in each of those.


def batch_axis(operation: Operation) -> BatchAxis | None:
    """There is none unless every result has it, and it is the outermost in memory."""
    one, two = operation.with_batch(1), operation.with_batch(2)
    if not (one and two):
        return None
    axes, steps, length = {}, {}, 0
    for name, tensor in operation.tensors.items():
        pairs = enumerate(zip(one.tensors[name].shape, two.tensors[name].shape, strict=True))
        if (axis := next((axis for axis, sizes in pairs if sizes == (1, 2)), None)) is None:
            if tensor.role is not Role.INPUT:
                return None
            continue
        axes[name], length = axis, tensor.shape[axis]
        steps[name] = tensor.strides[axis] * tensor.dtype.size
        is_outermost = math.prod(tensor.shape[:axis]) == 1 and steps[name] * length == tensor.nbytes
        is_blocked = any(along == axis for along, _ in tensor.blocks)
        if not is_outermost or tensor.start or is_blocked or tensor.dtype.bits < 8:
            return None
        if two.tensors[name].strides[axis:] != tensor.strides[axis:]:
            return None
    return BatchAxis(length, axes, steps) if length else None
