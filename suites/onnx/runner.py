"""Runs a graph on a backend, node by node, or finds the operations that a layer comes down to."""

from collections import ChainMap, Counter
from collections.abc import Iterable, MutableMapping, Sequence
from functools import partial
from importlib import import_module

import numpy as np

from kernels.descriptors.operation import Operation, require
from kernels.descriptors.tensor import DataType
from kernels.errors import Invalid, Unimplemented
from suites.graph.backends import PlanningBackend, placeholder
from suites.graph.tensors import Codec
from suites.graph.value import Value
from suites.onnx.graph import NARROWED, Graph, Node, stored_type
from suites.onnx.layer import UNKNOWN, Input, Layer
from suites.onnx.lowering.call import HOST, Call, Lowering, value_of

_FAMILIES = (
    "control elementwise images indexing movement normalization products quantization reductions resize"
)
_MODULES = [import_module(f"suites.onnx.lowering.{family}") for family in _FAMILIES.split()]
LOWERINGS: dict[str, Lowering] = {
    name: each for module in _MODULES for name, each in module.LOWERINGS.items()
}


def notes_on(types: Iterable[str]) -> tuple[str, ...]:
    return (NARROWED,) if DataType.S64 in types else ()


def require_operators(nodes: Iterable[Node]) -> None:
    if missing := sorted({node.operator for node in nodes} - LOWERINGS.keys()):
        raise Unimplemented(f"clfarm has no operator {', '.join(missing)}")


def run_graph(outer: MutableMapping[str, Value], graph: Graph, inputs: Sequence[Value]) -> list[Value]:
    """A subgraph sees the `outer` values too."""
    require(len(inputs) == len(graph.inputs), f"a graph of {len(graph.inputs)} inputs is given {len(inputs)}")
    constants = {name: value_of(HOST, array) for name, array in graph.constants.items()}
    values = ChainMap(constants | dict(zip(graph.inputs, inputs, strict=True)), outer)

    def named(name: str) -> Value:
        require(name in values, f"nothing gives the tensor {name}")
        return values[name]

    for node in graph.nodes:
        call = Call(node, [named(name) if name else None for name in node.inputs], partial(run_graph, values))
        values.update(zip(node.outputs, results_of(call), strict=False))
    return list(map(named, graph.outputs))


@np.errstate(all="ignore")
def results_of(call: Call) -> Sequence[Value]:
    operator = call.node.operator
    try:
        lowered = LOWERINGS[operator](call)
        results = [lowered] if isinstance(lowered, Value) else lowered
        if call.outputs > len(results):
            raise Unimplemented(f"clfarm gives only {len(results)} of its {call.outputs} outputs")
    except (Invalid, Unimplemented) as error:
        raise type(error)(f"{operator}: {error}") from None
    return results


def call_of(layer: Layer, backend: PlanningBackend) -> Call:
    require_operators([layer.node])
    inputs = [_value_of(each, backend, layer.operator) if each else None for each in layer.inputs]
    return Call(layer.node, inputs, partial(run_graph, {}))


def _value_of(each: Input, backend: PlanningBackend, operator: str) -> Value:
    if each.type == UNKNOWN:
        raise Unimplemented(f"{operator}: the shape of an input is known only as the model runs")
    dtype = stored_type(each.type)
    if each.values is None:
        return Value(backend, placeholder(dtype, each.shape), Codec(dtype))
    low, high = dtype.limits if dtype.is_integer else (-np.inf, np.inf)
    return Value.of(HOST, np.clip(np.array(each.values, float), low, high), Codec(dtype)).reshape(*each.shape)


def planned(layer: Layer) -> Counter[Operation]:
    """Its operations in their order, each with how often it runs."""
    results_of(call_of(layer, backend := PlanningBackend()))
    return backend.operations
