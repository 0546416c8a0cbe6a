"""Runs a test's graphs on a backend, working out each shape from the values before it."""

from collections.abc import Sequence
from importlib import import_module

import numpy as np

from kernels.descriptors.operation import require
from kernels.errors import Invalid, Unimplemented
from suites.graph.backends import Backend
from suites.graph.value import Value
from suites.nnapi.lowering.call import Call
from suites.nnapi.model import GraphOperand, Lifetime, Numbers, Test

_FAMILIES = "arithmetic control detection images movement products quantized_lstm recurrent"
_MODULES = [import_module(f"suites.nnapi.lowering.{family}") for family in _FAMILIES.split()]
LOWERINGS = {name: lower for module in _MODULES for name, lower in module.LOWERINGS.items()}

_DEEPEST = 16


class GraphRunner:
    def __init__(self, test: Test, backend: Backend) -> None:
        self._graphs, self._backend, self._depth = test.graphs, backend, 0
        names = {node.operation for graph in test.graphs for node in graph.nodes}
        if missing := sorted(names - LOWERINGS.keys()):
            raise Unimplemented(f"clfarm has no operation {', '.join(missing)}")

    def outputs(self, feed: dict[int, Numbers]) -> list[Value]:
        main = self._graphs[0]
        return self._invoke(0, [self._value(main.operands[index], feed[index]) for index in main.inputs])

    def _value(self, operand: GraphOperand, numbers: Numbers) -> Value | None:
        """None for an operand that is omitted."""
        if not numbers and all(operand.shape):
            return None
        dtype, reals = operand.codec.dtype, np.array(numbers, np.float64).reshape(operand.shape)
        if dtype.is_integer:
            limits = np.iinfo(dtype.numpy_name)
            fits = ((limits.min <= reals) & (reals <= limits.max)).all()
            require(fits, f"{operand.name} lists a number that {operand.type} cannot hold")
        return Value(self._backend, reals.astype(dtype.numpy_name), operand.codec, operand.channels)

    def _invoke(self, number: int, inputs: Sequence[Value | None]) -> list[Value]:
        if not 0 <= number < len(self._graphs) or self._depth >= _DEEPEST:
            raise Invalid("a model is missing, or calls itself")
        graph = self._graphs[number]
        if len(inputs) != len(graph.inputs):
            raise Invalid(f"a model of {len(graph.inputs)} inputs is given {len(inputs)}")
        values = dict(zip(graph.inputs, inputs, strict=True))
        for index, operand in enumerate(graph.operands):
            if operand.life in (Lifetime.CONSTANT, Lifetime.GRAPH, Lifetime.OMITTED):
                values[index] = self._value(operand, operand.value or [])
        self._depth += 1
        for node in graph.nodes:
            codecs = [graph.operands[index].codec for index in node.outputs]
            call = Call(self._backend, [values[index] for index in node.inputs], codecs, self._invoke)
            try:
                values |= zip(node.outputs, _results(node.operation, call), strict=True)
            except Invalid as error:
                raise Invalid(f"{node.operation}: {error}") from None
        self._depth -= 1
        return [value for index in graph.outputs if (value := values[index])]


def _results(operation: str, call: Call) -> list[Value]:
    lowered = LOWERINGS[operation](call)
    results = [lowered] if isinstance(lowered, Value) else lowered
    require(len(call.outputs) <= len(results), f"it has {len(results)} outputs, not {len(call.outputs)}")
    return [result.convert(codec) for result, codec in zip(results, call.outputs, strict=False)]
