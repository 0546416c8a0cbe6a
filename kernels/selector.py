"""Ranks the kernels for an operation on a device, and gives each of the others its reason."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from kernels.declaration import ANY_TENSOR, DIFFERENT_TYPES, Kernel
from kernels.descriptors.tensor import Operation, is_packable
from kernels.devices import DeviceFacts
from kernels.errors import Invalid, Unimplemented, Unsupported
from kernels.plan import Plan


class Candidate:
    """One kernel, held against one problem and one device."""

    def __init__(self, kernel: Kernel, operation: Operation, device: DeviceFacts) -> None:
        self.kernel, self._operation = kernel, operation
        self.misfits = list(_misfits(kernel, operation))
        if not self.misfits and (objection := kernel.objection(operation)):
            self.misfits.append(objection)
        self.lacks = list(_lacks(kernel, device))
        # Only a declared launch is cheap enough to plan before the case is known to fit in memory.
        if not (self.misfits or self.lacks) and is_packable(operation):
            largest = max((math.prod(one.local_size or ()) for one in self.plan.launches), default=1)
            if largest > device.max_group_size:
                self.lacks.append(
                    f"needs groups of {largest}, and the device's largest is {device.max_group_size}"
                )
        self.priority = kernel.priority(operation) if self.is_eligible else math.inf

    @property
    def is_eligible(self) -> bool:
        return not (self.misfits or self.lacks)

    @property
    def reason(self) -> str:
        """Why it is not eligible, to follow its name in a sentence."""
        return "; ".join(self.misfits + self.lacks)

    @cached_property
    def plan(self) -> Plan:
        return self.kernel.plan(self._operation)


def _misfits(kernel: Kernel, operation: Operation) -> Iterator[str]:
    tensors = operation.tensors()
    for name, tensor in tensors.items():
        allowed = kernel.types.get(name) or kernel.types.get(ANY_TENSOR, frozenset())
        if tensor.dtype not in allowed:
            yield f"takes {name} only as {' or '.join(sorted(allowed))}, not {tensor.dtype}"
            break
    mixed = {DIFFERENT_TYPES} if len({tensor.dtype for tensor in tensors.values()}) > 1 else set()
    if missing := sorted((operation.features() | mixed) - kernel.features):
        yield f"lacks the feature{'s' * (len(missing) > 1)} {', '.join(missing)}"
    if is_packable(operation) and (missing := sorted(operation.layouts() - kernel.layouts)):
        yield f"takes only the layout {' or '.join(sorted(kernel.layouts))}, not {', '.join(missing)}"


def _lacks(kernel: Kernel, device: DeviceFacts) -> Iterator[str]:
    if missing := sorted(kernel.needs - device.capabilities):
        yield f"needs {' and '.join(missing)}, which the device lacks"
    elif kernel.subgroup_size and kernel.subgroup_size not in device.subgroup_sizes:
        offer = ", ".join(map(str, device.subgroup_sizes)) or "no choice of size"
        yield f"needs sub-groups of {kernel.subgroup_size}, and the device offers {offer}"


def rank(operation: Operation, device: DeviceFacts, kernels: Sequence[Kernel]) -> list[Candidate]:
    """Every kernel of the operation: the eligible from the best down, and then the rest."""
    candidates = [Candidate(k, operation, device) for k in kernels if k.operation == operation.name]
    return sorted(candidates, key=lambda candidate: candidate.priority)


class Support(NamedTuple):
    """The answer to: can this device do this operation, and if not, why not?"""

    candidates: list[Candidate]  # The eligible, the pick first.
    refusal: Invalid | Unimplemented | Unsupported | None


def support(
    operation: Operation, device: DeviceFacts, kernels: Sequence[Kernel], forced: str | None = None
) -> Support:
    try:
        operation.validate()
    except Invalid as error:
        return Support([], error)
    candidates = rank(operation, device, [kernel for kernel in kernels if forced in (None, kernel.name)])
    if eligible := [candidate for candidate in candidates if candidate.is_eligible]:
        return Support(eligible, None)
    # It is the device's shortcoming only if a kernel fits the problem.
    fitting = [candidate for candidate in candidates if not candidate.misfits]
    reasons = ". ".join(f"{one.kernel.name} {one.reason}" for one in fitting or candidates)
    nobody = f"{forced} is no kernel for {operation.name}" if forced else f"no kernel does {operation.name}"
    return Support([], Unsupported(reasons) if fitting else Unimplemented(reasons or nobody))


def select(
    operation: Operation, device: DeviceFacts, kernels: Sequence[Kernel], forced: str | None = None
) -> list[Candidate]:
    """The eligible kernels, the pick first. Where there is none, raises the refusal."""
    candidates, refusal = support(operation, device, kernels, forced)
    if refusal:
        raise refusal
    return candidates
