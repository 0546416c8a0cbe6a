"""The suite's own cases, operations/OPERATION/WORD/.../SIZES, and its batches."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from kernels.descriptors.coded import CodedOperation
from kernels.descriptors.tensor import Operation
from suites.benchdnn.reader import read_file
from suites.builtin.operations import tuned
from suites.builtin.operations.families import FAMILIES
from suites.builtin.operations.listing import tails
from suites.model.case import Bench, Case, Entry, Finding
from suites.model.source import Listed, Reading, Source

_START = "operations/"


@dataclass(frozen=True, slots=True)
class OperationCase:
    family: str
    words: tuple[str, ...]
    numbers: tuple[int, ...]

    @property
    def id(self) -> str:
        sizes = "".join(f"{name}{size}" for name, size in self.sizes().items())
        return _START + "/".join((self.family, *self.words, sizes))

    @property
    def suite(self) -> str:
        return _START + self.family

    def sizes(self) -> dict[str, int]:
        return dict(zip(FAMILIES[self.family].sizes.split(), self.numbers, strict=True))

    def resized(self, sizes: dict[str, int]) -> "OperationCase":
        return replace(self, numbers=tuple((self.sizes() | sizes).values()))

    def operation(self) -> CodedOperation:
        operation = FAMILIES[self.family].build(*self.words, **self.sizes())
        operation.validate()
        return operation

    def operations(self) -> list[Operation]:
        return [self.operation()]

    def run(self, bench: Bench) -> Finding:
        from suites.builtin.operations.checking import check

        return check(self.operation(), self.id, bench)


def parse_id(case_id: str) -> Case:
    if case_id.startswith(tuned.START):
        return tuned.parse_id(case_id)
    name, *words = case_id.removeprefix(_START).split("/")
    if not (family := FAMILIES.get(name)):
        raise ValueError(f"the operations are {', '.join(FAMILIES)}")
    names = family.sizes.split()
    sizes = re.fullmatch("".join(f"{one}([0-9]{{1,9}})" for one in names), words.pop() if words else "")
    if not sizes or len(words) != len(family.words):
        example = next(tail for tail in tails() if tail.startswith(f"{name}/"))
        raise ValueError(f"an id of {name} has the form of {_START}{example}")
    for word, choices in zip(words, family.words, strict=True):
        if word not in choices:
            raise ValueError(f"'{word}' is none of {', '.join(one for one in choices if ':' not in one)}")
    return OperationCase(name, tuple(words), tuple(map(int, sizes.groups())))


def sources() -> list[Source]:
    own = Listed([Entry(parse_id(tail)) for tail in dict.fromkeys(tails())])
    batches = (read_file(path, Reading()) for path in sorted(Path(__file__).parent.glob("batches/*.batch")))
    return [own, *batches, Listed([Entry(case) for case in tuned.cases()])]
