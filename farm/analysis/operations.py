"""What there is to know of each operation in order to write a kernel for it. All comes from the registry."""

import inspect
import itertools
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from kernels.descriptors.operation import Operation
from kernels.descriptors.registry import operations
from kernels.descriptors.tensor import DataType
from kernels.errors import InputError, unknown
from kernels.packs.starter import starter_for
from kernels.selection.library import built_in
from suites.builtin.operations.examples import simple_case
from suites.catalog import parse_case
from suites.model.case import Lowered


class TensorDescription(Struct, frozen=True):
    meaning: str
    axes: list[str]  # A manifest asks for the stride along one as TENSOR_AXIS_stride.
    usual_type: DataType | None


class OperationDescription(Struct, frozen=True, omit_defaults=True):
    """Its fields are those of `clfarm ops --json`."""

    name: str
    definition: str
    tensors: dict[str, TensorDescription]
    sizes: dict[str, str]
    features: dict[str, str]
    tables: dict[str, str]
    layouts: tuple[str, ...]
    kernels: list[str]  # The built-in ones.
    # Only where one operation is asked for: a simple case, and a pack that is offered it.
    example: str | None = None
    manifest: str | None = None
    source: str | None = None

    @property
    def summary(self) -> str:
        return self.definition.partition("\n")[0]


def describe_all() -> list[OperationDescription]:
    return [_description(kind) for kind in operations().values()]


def describe(name: str) -> OperationDescription:
    if name not in operations():
        raise InputError(unknown("operation", name, operations()))
    kind = operations()[name]
    if not (example := simple_case(kind)):
        return _description(kind)
    case = parse_case(example)
    assert isinstance(case, Lowered)
    starter = starter_for(case.operations()[0])
    return replace(_description(kind), example=example, manifest=starter.manifest, source=starter.source)


def _description(kind: type[Operation]) -> OperationDescription:
    schema = kind.schema.flat
    tensors = {
        name: TensorDescription(spec.meaning, list(spec.axes), spec.dtype)
        for name, spec in schema.tensors.items()
    }
    kernels = [kernel.name for kernel in built_in() if kernel.operation is kind]
    names = dict(schema.sizes), dict(schema.features), dict(schema.tables)
    definition = inspect.getdoc(kind) or ""
    return OperationDescription(kind.name, definition, tensors, *names, schema.layouts, kernels)


def tensor_meanings(description: OperationDescription) -> dict[str, str]:
    """With each tensor's usual type and its axes."""
    meanings = {}
    for name, tensor in description.tensors.items():
        parts = [tensor.meaning if tensor.meaning.endswith(".") else f"{tensor.meaning}."]
        parts += [f"Usually {tensor.usual_type}."] if tensor.usual_type else []
        parts += [f"Axes: {', '.join(tensor.axes)}."] if tensor.axes else []
        meanings[name] = " ".join(parts)
    return meanings


def by_meaning(meanings: Mapping[str, str]) -> list[tuple[list[str], str]]:
    """Neighbours that mean the same are taken together."""
    return [(list(names), meaning) for meaning, names in itertools.groupby(meanings, meanings.__getitem__)]
