"""Ranks the kernels for an operation on a device, and gives each of the others its reason."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from kernels.descriptors.tensor import Operation, Role, is_packable
from kernels.devices import DeviceFacts
from kernels.errors import Invalid, ManifestError, Unimplemented, Unsupported
from kernels.planning.kernel import ANY_TENSOR, DIFFERENT_TYPES, Kernel, Tunables
from kernels.planning.plan import Plan
from kernels.selection.tunings import Tuning, Variant, source_of, tunings_for

# Below both, a general kernel takes a small part of the time that a tuned one's build does.
_LEAST_FLOPS, _LEAST_ELEMENTS = 1 << 26, 1 << 20


class Candidate:
    """One kernel, held against one problem and one device."""

    def __init__(
        self, kernel: Kernel, operation: Operation, device: DeviceFacts, wanted: Tunables | None = None
    ) -> None:
        """A kernel that is `wanted` leaves the reserve, and has those tunables in place of its defaults."""
        self.kernel, self._operation, self._device = kernel, operation, device
        self.tunables: Tunables = {}
        self.tuning: Tuning | None = None  # What `clfarm tune` found for it.
        self.is_stale = False  # It was tuned, with another source.
        self.misfits = list(_misfits(kernel, operation))
        self.lacks = list(_lacks(kernel, device))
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
            given = Variant(kernel.name, {**(wanted or {})}).among(kernel)
        except ValueError as error:
            return str(error)
        if not kernel.tuner:
            return kernel.objection(operation)
        self.tunables = {**kernel.tuner.default(operation, self._device), **given}
        return kernel.tuner.misfit(operation, self.tunables)

    def _lack(self) -> str | None:
        # Only a declared launch is cheap enough to plan before the case is known to fit in memory.
        if is_packable(self._operation):
            largest = max((math.prod(one.local_size or ()) for one in self.plan.launches), default=1)
            if largest > self._device.max_group_size:
                return f"needs groups of {largest}, and the device's largest is {self._device.max_group_size}"
        tuner = self.kernel.tuner
        return tuner.lack(self._operation, self._device, self.tunables) if tuner else None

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

    @cached_property
    def plan(self) -> Plan:
        if self.kernel.tuner:
            return self.kernel.tuner.plan(self._operation, self._device, self.tunables)
        return self.kernel.plan(self._operation)

    @cached_property
    def source(self) -> str:
        return source_of(self.kernel, self.plan)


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


def takes(kernel: Kernel, operation: Operation) -> bool:
    """Whether its key has the problem's types, features and layouts."""
    return kernel.operation == operation.name and not any(_misfits(kernel, operation))


def _is_small(operation: Operation) -> bool:
    inputs = (tensor for tensor in operation.tensors().values() if tensor.role is Role.INPUT)
    return operation.flops < _LEAST_FLOPS and all(tensor.elements < _LEAST_ELEMENTS for tensor in inputs)


def held_back(kernel: Kernel, operation: Operation, device: DeviceFacts) -> str | None:
    """Why a kernel that takes the problem stays in reserve, if it does."""
    if not kernel.reserve:
        return None
    if _is_small(operation):
        return "is kept for 2^26 flops or more, or an input of 2^20 elements"
    return kernel.reserve(operation, device)


def _lacks(kernel: Kernel, device: DeviceFacts) -> Iterator[str]:
    if missing := sorted(kernel.needs - device.capabilities):
        yield f"needs {' and '.join(missing)}, which the device lacks"
    elif kernel.subgroup_size and kernel.subgroup_size not in device.subgroup_sizes:
        offer = ", ".join(map(str, device.subgroup_sizes)) or "no choice of size"
        yield f"needs sub-groups of {kernel.subgroup_size}, and the device offers {offer}"


def _candidate(
    kernel: Kernel, operation: Operation, device: DeviceFacts, forced: Variant | None, tunings: list[Tuning]
) -> Candidate:
    """With the first of the tunings that was made for the kernel as it is now."""
    wanted = forced.tunables if forced and forced.kernel == kernel.name else None
    own = [] if wanted else [tuning for tuning in tunings if tuning.kernel == kernel.name]
    for tuning in own:
        try:
            tuned = Candidate(kernel, operation, device, tuning.tunables)
        except ManifestError:
            continue
        if tuned.is_eligible and tuned.source == tuning.source:
            found = Candidate(kernel, operation, device, wanted) if tuning.time_us is None else tuned
            found.tuning = tuning
            return found
    found = Candidate(kernel, operation, device, wanted)
    found.is_stale = bool(own)
    return found


def rank(
    operation: Operation,
    device: DeviceFacts,
    kernels: Sequence[Kernel],
    forced: Variant | None = None,
    tunings: Sequence[Tuning] = (),
) -> list[Candidate]:
    """Every kernel of the operation: the eligible from the best down, and then the rest.

    The tuned ones share out their places by their times. One that has not been measured keeps its own.
    """
    found = tunings_for(tunings, operation, device)
    candidates = [
        _candidate(k, operation, device, forced, found) for k in kernels if k.operation == operation.name
    ]

    def place(one: Candidate) -> tuple[bool, bool, float]:
        is_held = one.is_eligible and held_back(one.kernel, operation, device) is not None
        return not one.is_eligible, is_held, one.priority

    candidates.sort(key=place)
    times = {one: one.tuning.time_us or math.inf for one in candidates if one.tuning and one.is_eligible}
    fastest = iter(sorted(times, key=times.__getitem__))
    return [next(fastest) if one in times else one for one in candidates]


class Support(NamedTuple):
    """The answer to: can this device do this operation, and if not, why not?"""

    candidates: list[Candidate]  # The eligible, the pick first.
    refusal: Invalid | Unimplemented | Unsupported | None


def support(
    operation: Operation,
    device: DeviceFacts,
    kernels: Sequence[Kernel],
    forced: str | Variant | None = None,
    tunings: Sequence[Tuning] = (),
) -> Support:
    try:
        operation.validate()
    except Invalid as error:
        return Support([], error)
    only = Variant.parse(forced) if isinstance(forced, str) else forced
    kernels = [kernel for kernel in kernels if not only or kernel.name == only.kernel]
    if not only and _is_small(operation) and not tunings_for(tunings, operation, device):
        kernels = [kernel for kernel in kernels if not kernel.reserve]  # It saves a third of the time.
    candidates = rank(operation, device, kernels, only, tunings)
    if eligible := [candidate for candidate in candidates if candidate.is_eligible]:
        return Support(eligible, None)
    # It is the device's shortcoming only if a kernel fits the problem.
    fitting = [candidate for candidate in candidates if not candidate.misfits]
    telling = fitting or [candidate for candidate in candidates if only or not candidate.kernel.reserve]
    reasons = ". ".join(f"{one.kernel.name} {one.reason}" for one in telling)
    nobody = (
        f"{only.kernel} is no kernel for {operation.name}" if only else f"no kernel does {operation.name}"
    )
    return Support([], Unsupported(reasons) if fitting else Unimplemented(reasons or nobody))


def select(
    operation: Operation,
    device: DeviceFacts,
    kernels: Sequence[Kernel],
    forced: str | Variant | None = None,
    tunings: Sequence[Tuning] = (),
) -> list[Candidate]:
    """The eligible kernels, the pick first. Where there is none, raises the refusal."""
    candidates, refusal = support(operation, device, kernels, forced, tunings)
    if refusal:
        raise refusal
    return candidates
