"""What `clfarm tune` found, and which of it holds for a problem on a device."""

import hashlib
import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

from msgspec import Struct

from kernels.descriptors.operation import Operation
from kernels.descriptors.tensor import Tensor
from kernels.devices import DeviceFacts
from kernels.errors import unknown
from kernels.planning.kernel import Kernel, TunableValue
from kernels.planning.plan import Plan, Program


class Variant(Struct, frozen=True):
    """A kernel with values for some of its tunables. It reads NAME[:TUNABLE=VALUE]..."""

    kernel: str
    tunables: dict[str, TunableValue] = {}

    @classmethod
    def parse(cls, text: str) -> "Variant":
        kernel, *parts = text.split(":")
        return cls(kernel, {name: value for name, _, value in (part.partition("=") for part in parts)})

    def __str__(self) -> str:
        return ":".join((self.kernel, *(f"{name}={_spelt(value)}" for name, value in self.tunables.items())))

    def among(self, space: Mapping[str, Sequence[TunableValue]]) -> dict[str, TunableValue]:
        """The tunables, as the space lists them. Raises ValueError for any other, so none can carry code."""
        found = {}
        for name, value in self.tunables.items():
            if name not in space:
                reason = unknown("tunable", name, space) if space else f"{self.kernel} has no tunables"
                raise ValueError(reason)
            listed = {_spelt(choice): choice for choice in space[name]}
            if _spelt(value) not in listed:
                raise ValueError(f"{name} is one of {', '.join(listed)}, not '{_spelt(value)}'")
            found[name] = listed[_spelt(value)]
        return found


def _spelt(value: TunableValue) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


class Tuning(Struct, frozen=True, kw_only=True):
    """One kernel's best for one problem, on one model and driver."""

    problem: str
    model: str
    driver: str
    kernel: str
    source: str
    tunables: dict[str, TunableValue]
    time_us: float | None  # None where no setting gave the right result in time.
    case: str  # The one that it was tuned on.
    made: float  # Seconds since 1970.

    @property
    def key(self) -> tuple[str, ...]:
        return self.problem, self.model, self.driver, self.kernel, self.source

    @property
    def variant(self) -> Variant:
        return Variant(self.kernel, self.tunables)


def problem_of(operation: Operation) -> str:
    """The same for all cases that give a kernel the same work, however they are spelt."""
    tensors = sorted(
        (name, str(tensor.dtype), tensor.start, _axes(tensor), *tensor.blocks)
        for name, tensor in operation.tensors.items()
    )
    sizes, features = sorted(operation.sizes().items()), sorted(operation.features)
    return _digest(repr((operation.name, tensors, features, sizes, operation.flops, *operation.attributes())))


def _axes(tensor: Tensor) -> list[tuple[int, int]]:
    return [(size, step) for size, step in zip(tensor.shape, tensor.steps, strict=True) if size != 1]


def source_of(kernel: Kernel[Any], plan: Plan) -> str:
    """It changes with the kernel's code.

    For one of clfarm's own files, its place and its comments do not count.
    """
    programs = {launch.program for launch in plan.launches}
    return _digest("\0".join((kernel.definition, *sorted(set(map(_code, programs))))))


@lru_cache(maxsize=256)
def _code(program: Program) -> str:
    return " ".join(re.sub(r"//.*|#line .*", "", program.source()).split()) if program.files else program.text


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def tunings_for(tunings: Sequence[Tuning], problem: str, device: DeviceFacts) -> list[Tuning]:
    """The device's own driver's first, and then the latest. `tunings` are in the order of their problems."""
    key = attrgetter("problem")
    first, last = bisect_left(tunings, problem, key=key), bisect_right(tunings, problem, key=key)
    own = (tuning for tuning in tunings[first:last] if tuning.model == device.model)
    return sorted(own, key=lambda tuning: (tuning.driver != device.driver, -tuning.made))
