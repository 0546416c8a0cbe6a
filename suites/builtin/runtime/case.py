"""The suite's cases: runtime/device/WORD, runtime/speed/WHAT, and runtime/KIND/SIZES."""

import re
from dataclasses import dataclass

from kernels.descriptors.basics import MeanSquaredError, Zero
from kernels.descriptors.operation import Operation
from kernels.errors import Unimplemented
from suites.builtin.runtime.speed import SMALL_PROBLEMS, Speed
from suites.model.case import Case, Entry, Finding, Harness
from suites.model.source import Listed, Source

_NO_KERNEL = "it tests a command of the driver, and runs no kernel"
_WORDS = ("cpu", "cPu", "GPU", "name")
# Each size of a kind of case, with the letter that ids give it.
_SIZES = {
    "fill": {"elements": "n"},
    "zero": {"first": "n", "rows": "r"},
    "mse": {"entries": "e", "width": "w", "repeats": "r"},
}


@dataclass(frozen=True, slots=True)
class DeviceCase:
    word: str

    suite = "runtime/device"

    @property
    def id(self) -> str:
        return f"{self.suite}/{self.word}"

    def run(self, harness: Harness) -> Finding:
        from suites.builtin.runtime.choosing import check_kind, check_name

        return check_name(harness.device.facts) if self.word == "name" else check_kind(self.word)


@dataclass(frozen=True, slots=True)
class BufferCase:
    kind: str
    numbers: tuple[int, ...]

    @property
    def suite(self) -> str:
        return f"runtime/{self.kind}"

    @property
    def id(self) -> str:
        sizes = zip(_SIZES[self.kind].values(), self.numbers, strict=True)
        return f"{self.suite}/" + "".join(f"{letter}{number}" for letter, number in sizes)

    def sizes(self) -> dict[str, int]:
        return dict(zip(_SIZES[self.kind], self.numbers, strict=True))

    def resized(self, sizes: dict[str, int]) -> "BufferCase":
        return BufferCase(self.kind, tuple(sizes[name] for name in _SIZES[self.kind]))

    def operations(self) -> list[Operation]:
        if self.kind == "fill":
            raise Unimplemented(_NO_KERNEL)
        operation = (Zero if self.kind == "zero" else MeanSquaredError)(*self.numbers)
        operation.validate()
        return [operation]

    def run(self, harness: Harness) -> Finding:
        from suites.builtin.runtime.transfers import check_fill
        from suites.execution.problem import Problem

        if self.kind == "fill":
            return check_fill(harness, *self.numbers)
        return Problem(self.operations()[0], self.id).run(harness)


@dataclass(frozen=True, slots=True)
class SpeedCase:
    """Its sizes suit the device, and are small unless it is timed."""

    speed: Speed

    suite = "runtime/speed"

    @property
    def id(self) -> str:
        return f"{self.suite}/{self.speed}"

    def operations(self) -> list[Operation]:
        """At the sizes that are only checked."""
        if self.speed not in SMALL_PROBLEMS:
            raise Unimplemented(_NO_KERNEL)
        return [SMALL_PROBLEMS[self.speed]]

    def run(self, harness: Harness) -> Finding:
        from suites.builtin.runtime.peaks import run

        return run(self.speed, self.id, harness)


SPEEDS = {SpeedCase(speed).id: speed for speed in Speed}

_NAMED: dict[str, Case] = {
    **{DeviceCase(word).id: DeviceCase(word) for word in _WORDS},
    **{case_id: SpeedCase(speed) for case_id, speed in SPEEDS.items()},
}
_SIZED = (
    *(BufferCase("fill", (elements,)) for elements in (1, 10, 4099, 1_000_003)),
    # A work item zeroes four elements, and a group 256.
    BufferCase("zero", (1, 520)),
    *(BufferCase("zero", (first, 102)) for first in range(4096, 4912, 102)),
    *(BufferCase("mse", sizes) for sizes in ((1, 1, 1), (3, 21, 2), (5, 13, 2), (4, 1024, 10_000))),
)


def sources() -> list[Source]:
    return [Listed([Entry(case) for case in (*_NAMED.values(), *_SIZED)])]


def parse_id(case_id: str) -> Case:
    for kind, sizes in _SIZES.items():
        pattern = f"runtime/{kind}/" + "".join(f"{letter}([0-9]{{1,9}})" for letter in sizes.values())
        if found := re.fullmatch(pattern, case_id):
            return BufferCase(kind, tuple(map(int, found.groups())))
    if case_id not in _NAMED:
        raise ValueError("the runtime suite has no such case")
    return _NAMED[case_id]
