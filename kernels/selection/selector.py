"""Ranks the kernels for an operation on a device, and gives each of the others its reason."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from kernels.descriptors.operation import Operation
from kernels.descriptors.tensor import Role
from kernels.devices import DeviceFacts
from kernels.errors import ClfarmError, Invalid, ManifestError, Unimplemented, Unsupported
from kernels.planning.kernel import ANY_TENSOR, DIFFERENT_TYPES, Kernel, Tunables
from kernels.planning.parts import Parts, oversized
from kernels.planning.plan import Plan, Sums
from kernels.selection.tunings import Tuning, Variant, problem_of, source_of, tunings_for

# Below both, a general kernel takes a small part of the time that a tuned one's build does.
_LEAST_FLOPS, _LEAST_ELEMENTS = 1 << 26, 1 << 20


class Candidate:
    """One kernel, held against one problem and one device."""

    def __init__(
        self, kernel: Kernel[Any], operation: Operation, device: DeviceFacts, wanted: Tunables | None = None
    ) -> None:
        """A kernel that is `wanted` leaves the reserve, and has those tunables in place of its defaults."""
        too_large = None if kernel.origin else oversized(operation)
        self._parts = Parts.of(operation, device.alignment) if too_large else None
        self._problems = list(self._parts.problems.values()) if self._parts else [operation]
        self.kernel, self._operation, self._device = kernel, self._problems[0], device
        self.tunables: Tunables = {}
        self.tuning: Tuning | None = None  # What `clfarm tune` found for it.
        self.is_stale = False  # It was tuned, with another source.
        self.misfits = list(_misfits(kernel, operation))
        self.lacks = list(_lacks(kernel, device))
        if too_large and not self._parts:
            elements = operation.tensors[too_large].places
            self.lacks.append(
                f"has a 32-bit index, which does not reach the {elements:,} elements of {too_large}"
            )
        if not self.misfits and (objection := self._objection(wanted)):
            self.misfits.append(objection)
        if self.is_eligible and (lack := self._lack()):
            self.lacks.append(lack)
        self.priority = kernel.priority(operation) if self.is_eligible else math.inf

    def _objection(self, wanted: Tunables | None) -> str | None:
        kernel, operation = self.kernel, self._operation
        if wanted is None and (reason := held_back(kernel, operation, self._device)):
            return reason
        try:
            given = Variant(kernel.name, {**(wanted or {})}).among(kernel.space)
        except ValueError as error:
            return str(error)
        self.tunables = {**kernel.default_tunables(operation, self._device), **given}
        return next(filter(None, (kernel.objection(each, self.tunables) for each in self._problems)), None)

    def _lack(self) -> str | None:
        if lack := self.kernel.lack(self._operation, self._device, self.tunables):
            return lack
        if self.kernel.has_cheap_plan:
            largest = max((launch.group_size for launch in self.plan.launches), default=1)
            if largest > self._device.max_group_size:
                return f"needs groups of {largest}, and the device's largest is {self._device.max_group_size}"
        return None

    @property
    def is_eligible(self) -> bool:
        return not (self.misfits or self.lacks)

    @property
    def reason(self) -> str:
        """Why it is not eligible, to follow its name in a sentence."""
        return "; ".join(self.misfits + self.lacks)

    @property
    def variant(self) -> Variant:
        return Variant(self.kernel.name, {**self.tunables})

    @property
    def sums(self) -> Sums:
        return self.kernel.sums(self.tunables)

    @cached_property
    def plan(self) -> Plan:
        def plan_of(operation: Operation) -> Plan:
            return self.kernel.plan(operation, self._device, self.tunables)

        plan = self._parts.plan(plan_of) if self._parts else plan_of(self._operation)
        return replace(plan.within(self._device.max_group_size), sums=self.sums)

    @cached_property
    def source(self) -> str:
        return source_of(self.kernel, self.plan)


def _misfits(kernel: Kernel[Any], operation: Operation) -> Iterator[str]:
    tensors = operation.tensors
    for name, tensor in tensors.items():
        allowed = kernel.types.get(name) or kernel.types.get(ANY_TENSOR, frozenset())
        if tensor.dtype not in allowed:
            yield f"takes {name} only as {' or '.join(sorted(allowed))}, not {tensor.dtype}"
            break
    is_mixed = DIFFERENT_TYPES not in kernel.features and _has_mixed_types(operation)
    if missing := sorted(operation.features - kernel.features | ({DIFFERENT_TYPES} if is_mixed else set())):
        yield f"lacks the feature{'s' if missing[1:] else ''} {', '.join(missing)}"
    if missing := sorted(operation.layouts() - kernel.layouts):
        yield f"takes only the layout {' or '.join(sorted(kernel.layouts))}, not {', '.join(missing)}"


def _has_mixed_types(operation: Operation) -> bool:
    specs, tensors = operation.schema.flat.tensors, operation.tensors.items()
    return len({t.dtype for name, t in tensors if name not in specs or t.dtype is not specs[name].dtype}) > 1


def takes(kernel: Kernel[Any], operation: Operation) -> bool:
    """Whether its key has the problem's types, features and layouts."""
    return kernel.operation is type(operation) and not any(_misfits(kernel, operation))


def _tunings_of(tunings: Sequence[Tuning], operation: Operation, device: DeviceFacts) -> list[Tuning]:
    return tunings_for(tunings, problem_of(operation), device) if tunings else []


def _is_small(operation: Operation) -> bool:
    inputs = (tensor for tensor in operation.tensors.values() if tensor.role is Role.INPUT)
    return operation.flops < _LEAST_FLOPS and all(tensor.elements < _LEAST_ELEMENTS for tensor in inputs)


def held_back(kernel: Kernel[Any], operation: Operation, device: DeviceFacts) -> str | None:
    """Why a kernel that takes the problem stays in reserve, if it does."""
    if not kernel.is_reserved:
        return None
    if _is_small(operation):
        return "is kept for 2^26 flops or more, or an input of 2^20 elements"
    return kernel.reason_to_wait(operation, device)


def _lacks(kernel: Kernel[Any], device: DeviceFacts) -> Iterator[str]:
    if missing := sorted(device.lacking(kernel.needs)):
        yield f"needs {' and '.join(missing)}, which the device lacks"
    elif kernel.subgroup_size and kernel.subgroup_size not in device.subgroup_sizes:
        offer = ", ".join(map(str, device.subgroup_sizes)) or "no choice of size"
        yield f"needs sub-groups of {kernel.subgroup_size}, and the device offers {offer}"


def _candidate(
    kernel: Kernel[Any], op: Operation, device: DeviceFacts, forced: Variant | None, tunings: list[Tuning]
) -> Candidate:
    """With the first of the tunings that was made for the kernel as it is now."""
    wanted = forced.tunables if forced and kernel.answers_to(forced.kernel) else None
    own = [] if wanted else [tuning for tuning in tunings if tuning.kernel == kernel.name]
    for tuning in own:
        try:
            tuned = Candidate(kernel, op, device, tuning.tunables)
        except ManifestError:
            continue
        if tuned.is_eligible and tuned.source == tuning.source:
            found = Candidate(kernel, op, device, wanted) if tuning.time_us is None else tuned
            found.tuning = tuning
            return found
    found = Candidate(kernel, op, device, wanted)
    found.is_stale = bool(own)
    return found


def rank(
    operation: Operation,
    device: DeviceFacts,
    kernels: Sequence[Kernel[Any]],
    forced: Variant | None = None,
    tunings: Sequence[Tuning] = (),
) -> list[Candidate]:
    """Every kernel of the operation: the eligible from the best down, and then the rest.

    The tuned ones share out their places by their times. One that has not been measured keeps its own.
    """
    found = _tunings_of(tunings, operation, device)
    own = (kernel for kernel in kernels if kernel.operation is type(operation))
    candidates = [_candidate(kernel, operation, device, forced, found) for kernel in own]

    def place(candidate: Candidate) -> tuple[bool, bool, float]:
        is_held = candidate.is_eligible and held_back(candidate.kernel, operation, device) is not None
        return not candidate.is_eligible, is_held, candidate.priority

    candidates.sort(key=place)
    times = {
        candidate: candidate.tuning.time_us or math.inf
        for candidate in candidates
        if candidate.tuning and candidate.is_eligible
    }
    fastest = iter(sorted(times, key=times.__getitem__))
    return [next(fastest) if candidate in times else candidate for candidate in candidates]


def select(
    operation: Operation,
    device: DeviceFacts,
    kernels: Sequence[Kernel[Any]],
    forced: str | Variant | None = None,
    tunings: Sequence[Tuning] = (),
) -> list[Candidate]:
    """The eligible kernels, the pick first. Else raises `Invalid`, `Unimplemented` or `Unsupported`."""
    operation.validate()
    only = Variant.parse(forced) if isinstance(forced, str) else forced
    kernels = [kernel for kernel in kernels if not only or kernel.answers_to(only.kernel)]
    if not only and _is_small(operation) and not _tunings_of(tunings, operation, device):
        kernels = [kernel for kernel in kernels if not kernel.is_reserved]  # It saves a third of the time.
    candidates = rank(operation, device, kernels, only, tunings)
    if eligible := [candidate for candidate in candidates if candidate.is_eligible]:
        return eligible
    # It is the device's shortcoming only if a kernel fits the problem.
    fitting = [candidate for candidate in candidates if not candidate.misfits]
    telling = fitting or [candidate for candidate in candidates if only or not candidate.kernel.is_reserved]
    reasons = ". ".join(f"{candidate.kernel.name} {candidate.reason}" for candidate in telling)
    nobody = f"{only.kernel} is no kernel for" if only else "no kernel does"
    raise Unsupported(reasons) if fitting else Unimplemented(reasons or f"{nobody} {operation.name}")


def refusal(
    operation: Operation, device: DeviceFacts, kernels: Sequence[Kernel[Any]], forced: Variant | None = None
) -> ClfarmError | None:
    """Why the device cannot do the operation, if it cannot."""
    try:
        select(operation, device, kernels, forced)
    except (Invalid, Unimplemented, Unsupported) as error:
        return error
    return None
