"""The suite's cases: layers/batch_norm/TYPE/DATA/LAYOUT, and layers/batch_norm/KIND/QUERY."""

import re
from dataclasses import dataclass

from kernels.descriptors.normalization import BatchNormalization
from suites.builtin.layers.queries import QUERIES
from suites.builtin.layers.vectors import TYPES, VECTORS
from suites.execution.case import ProblemCase
from suites.graph.images import BATCH_NORM_PARAMETERS, batch_norm
from suites.graph.tensors import F32, ImageType, TensorType
from suites.model.case import Case, Entry, Finding, Harness, Outcome
from suites.model.source import Listed, Source

_START = "layers/batch_norm/"
_LAYOUTS = ("nchw", "nhwc")
_SIZES = re.compile("".join(f"{axis}([1-9][0-9]{{0,8}})" for axis in "nchw"))
_RANDOM_SIZES = {
    "random": {"n": 3, "c": 5, "h": 3, "w": 2},
    "random-large": {"n": 2, "c": 67, "h": 9, "w": 13},
}


@dataclass(frozen=True, slots=True)
class DataCase(ProblemCase):
    type: str
    data: str
    layout: str

    @property
    def id(self) -> str:
        return f"{_START}{self.type}/{self.data}/{self.layout}"

    @property
    def suite(self) -> str:
        return f"layers/{self.type}"

    def sizes(self) -> dict[str, int]:
        if found := _SIZES.fullmatch(self.data):
            return dict(zip("nchw", map(int, found.groups()), strict=True))
        return _RANDOM_SIZES.get(self.data, {"n": 1, "c": 2, "h": 3, "w": 2})

    def resized(self, sizes: dict[str, int]) -> "DataCase":
        """At other sizes its data is random."""
        data = self.data if sizes == self.sizes() else "n{n}c{c}h{h}w{w}".format(**sizes)
        return DataCase(self.type, data, self.layout)

    def lowered(self) -> BatchNormalization:
        vector, sizes = VECTORS.get(f"{self.type}/{self.data}"), self.sizes()
        codec = vector.codec if vector else TYPES[self.type]
        src = ImageType(codec, tuple(sizes[letter] for letter in self.layout), self.layout)
        dst = TensorType((vector and vector.output) or codec, src.shape)
        parameter = TensorType((vector.parameters or codec) if vector else F32, (sizes["c"],))
        parameters = dict.fromkeys(BATCH_NORM_PARAMETERS, parameter)
        return batch_norm(src, dst, parameters, vector.eps if vector else 0.125)

    def run(self, harness: Harness) -> Finding:
        from suites.builtin.layers.checking import check_vector

        if vector := VECTORS.get(f"{self.type}/{self.data}"):
            return check_vector(vector, self.lowered(), self.layout, harness)
        return ProblemCase.run(self, harness)


@dataclass(frozen=True, slots=True)
class QueryCase:
    """It passes when it gets the answer that it expects."""

    name: str

    @property
    def id(self) -> str:
        return _START + self.name

    @property
    def suite(self) -> str:
        return f"layers/{self.name.partition('/')[0]}"

    def run(self, harness: Harness) -> Finding:
        layer, kind, words = QUERIES[self.name]
        refusal = layer.refusal(harness.device.facts)
        if (type(refusal) if refusal else None) is kind and words in str(refusal):
            return Finding(Outcome.PASS)
        expected = f"{kind.__name__.lower()}, with '{words}'" if kind else "supported"
        got = f"{type(refusal).__name__.lower()}: {refusal}" if refusal else "supported"
        return Finding(Outcome.FAIL, f"expected {expected}; got {got}")


def _cases() -> dict[str, Case]:
    data = [name.split("/") for name in VECTORS] + [[kind, name] for kind in TYPES for name in _RANDOM_SIZES]
    cases: list[Case] = [DataCase(kind, name, layout) for kind, name in sorted(data) for layout in _LAYOUTS]
    return {case.id: case for case in (*cases, *map(QueryCase, QUERIES))}


def sources() -> list[Source]:
    return [Listed([Entry(case) for case in _cases().values()])]


def parse_id(case_id: str) -> Case:
    kind, data, layout = [*case_id.removeprefix(_START).split("/", 2), "", ""][:3]
    if kind in TYPES and _SIZES.fullmatch(data) and layout in _LAYOUTS:
        return DataCase(kind, data, layout)
    if case_id not in (cases := _cases()):
        raise ValueError("the layers suite has no such case")
    return cases[case_id]
