"""The cases of ONNX: a test with goldens, and a layer of a model."""

import re
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote

import msgspec
from msgspec import Struct

from kernels.descriptors.operation import Operation
from kernels.errors import Invalid
from suites.model.case import Finding, Harness, Outcome
from suites.onnx.graph import decode_test
from suites.onnx.layer import Layer, parse_layer

NODE_TEST, DATA_TEST, LAYER = "onnx/node/", "onnx/data/", "onnx/layer/"
_NAMING = re.compile(r"(?:/nodes=([0-9]{1,9}))?(?:/name=([^#]*))?(?:#[0-9]+)?$")
_MOST_NAMED = 12


def _suite(operator: str) -> str:
    return f"onnx/{operator.rpartition('.')[2].lower()}"


@dataclass(frozen=True, slots=True)
class GoldenCase:
    id: str
    subject: str
    data: bytes  # The encoded test.

    @property
    def suite(self) -> str:
        return _suite(self.subject)

    def operations(self) -> list[Operation]:
        from suites.onnx.goldens import operations_of

        return operations_of(decode_test(self.data))

    def run(self, harness: Harness) -> Finding:
        from suites.onnx.goldens import check

        test = decode_test(self.data)
        return Finding(Outcome.ERROR, test.unreadable) if test.unreadable else check(test, self.id, harness)


class NodeNames(Struct, frozen=True):
    """A layer's data: all the nodes that it stands for. It runs without them too."""

    names: tuple[str, ...]
    version: int = 1


@dataclass(frozen=True, slots=True)
class LayerCase:
    layer: Layer
    nodes: int = 1
    names: tuple[str, ...] = ()  # The id has the first.

    @property
    def id(self) -> str:
        name = f"/name={quote(self.names[0], safe='/:')}" if self.names else ""
        return f"{LAYER}{self.layer}" + (f"/nodes={self.nodes}" if self.nodes != 1 else "") + name

    @property
    def suite(self) -> str:
        return _suite(self.layer.operator)

    @property
    def data(self) -> bytes | None:
        return msgspec.msgpack.encode(NodeNames(self.names)) if self.names[1:] else None

    def sizes(self) -> dict[str, int]:
        return self.layer.sizes()

    def resized(self, sizes: dict[str, int]) -> "LayerCase":
        return LayerCase(self.layer.resized(sizes))

    def operations(self) -> list[Operation]:
        from suites.onnx.runner import planned

        return list(planned(self.layer))

    def run(self, harness: Harness) -> Finding:
        from suites.execution.series import run_series
        from suites.onnx.runner import notes_on, planned

        try:
            operations = planned(self.layer)
        except Invalid as error:
            if not self.names:
                raise
            return Finding(Outcome.ERROR, str(error))  # Or its model would be green without it.
        finding = run_series(operations, f"{LAYER}{self.layer}", harness)
        if finding.outcome is Outcome.PASS:
            types = (each.type for each in self.layer.inputs if each and each.values is None)
            return msgspec.structs.replace(finding, notes=(*finding.notes, *notes_on(types)))
        if not self.names[1:]:
            return finding
        more = f" and {len(self.names) - _MOST_NAMED} more" if self.names[_MOST_NAMED:] else ""
        message = (
            f"{finding.message}\nThe model has this layer as {', '.join(self.names[:_MOST_NAMED])}{more}"
        )
        return msgspec.structs.replace(finding, message=message)


def calls_of(case_id: str) -> int | None:
    """How many nodes of its model a layer stands for."""
    found = _NAMING.search(case_id) if case_id.startswith(LAYER) else None
    return int(found[1] or 1) if found else None


def title_of(case_id: str) -> str:
    """A layer's first node, its operator and its inputs. Any other case has only its id."""
    if not case_id.startswith(LAYER) or not (found := _NAMING.search(case_id)) or not found[2]:
        return case_id
    operator, inputs = case_id.removeprefix(LAYER).split("/")[:2]
    return f"{found[2]}: {operator.rpartition('-')[0]} of {inputs}"


def parse_id(case_id: str, data: bytes | None) -> GoldenCase | LayerCase:
    if case_id.startswith((NODE_TEST, DATA_TEST)):
        if data is None:
            raise ValueError("it only names a test, which must be looked up in its source")
        return GoldenCase(case_id, decode_test(data).subject, data)
    if not case_id.startswith(LAYER) or not (naming := _NAMING.search(case_id)):
        raise ValueError(f"it must start with {NODE_TEST}, {DATA_TEST} or {LAYER}")
    case = LayerCase(parse_layer(case_id[len(LAYER) : naming.start()]), int(naming[1] or 1))
    if naming[2] is None:
        return case
    names = msgspec.msgpack.decode(data, type=NodeNames).names if data else (unquote(naming[2]),)
    return replace(case, names=names)
