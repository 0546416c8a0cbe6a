"""The suite's own cases, operations/OPERATION/WORD/.../SIZES, and its batches."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from kernels.descriptors.operation import Operation
from suites.benchdnn.reader import read_file
from suites.builtin.operations import examples, tuned
from suites.builtin.operations.forms import FORMS
from suites.builtin.operations.listing import tails
from suites.execution.case import ProblemCase
from suites.model.case import Case, Entry
from suites.model.source import Listed, Reading, Source

_START = "operations/"


@dataclass(frozen=True, slots=True)
class OperationCase(ProblemCase):
    form: str
    words: tuple[str, ...]
    numbers: tuple[int, ...]
    with_edge_cases = True

    @property
    def id(self) -> str:
        sizes = "".join(f"{name}{size}" for name, size in self.sizes().items())
        return _START + "/".join((self.form, *self.words, sizes))

    @property
    def suite(self) -> str:
        return _START + self.form

    def sizes(self) -> dict[str, int]:
        return dict(zip(FORMS[self.form].sizes.split(), self.numbers, strict=True))

    def resized(self, sizes: dict[str, int]) -> "OperationCase":
        return replace(self, numbers=tuple((self.sizes() | sizes).values()))

    def lowered(self) -> Operation:
        return FORMS[self.form].build(*self.words, **self.sizes())


def parse_id(case_id: str) -> Case:
    if case_id.startswith(tuned.START):
        return tuned.parse_id(case_id)
    name, *words = case_id.removeprefix(_START).split("/")
    if not (form := FORMS.get(name)):
        return examples.parse(name, words)
    names = form.sizes.split()
    sizes = re.fullmatch("".join(f"{size}([0-9]{{1,9}})" for size in names), words.pop() if words else "")
    if not sizes or len(words) != len(form.words):
        example = next(tail for tail in tails() if tail.startswith(f"{name}/"))
        raise ValueError(f"an id of {name} has the form of {_START}{example}")
    for word, choices in zip(words, form.words, strict=True):
        if word not in choices:
            raise ValueError(f"'{word}' is none of {', '.join(name for name in choices if ':' not in name)}")
    return OperationCase(name, tuple(words), tuple(map(int, sizes.groups())))


def sources() -> list[Source]:
    own = Listed([Entry(parse_id(tail)) for tail in dict.fromkeys((*tails(), *examples.tails()))])
    batches = (read_file(path, Reading()) for path in sorted(Path(__file__).parent.glob("batches/*.batch")))
    return [own, *batches, Listed([Entry(case) for case in tuned.cases()])]
