"""Runs a test's graphs on a backend, working out each shape from the values before it."""

from collections.abc import Sequence

import numpy as np

from kernels.descriptors.operation import require
from kernels.errors import Invalid, Unimplemented
from suites.graph.backends import Backend
from suites.graph.builder import Value
from suites.nnapi.lowering import (
    arithmetic,
    control,
    detection,
    images,
    movement,
    products,
    quantized_lstm,
    recurrent,
)
from suites.nnapi.lowering.call import Call, codec_of
from suites.nnapi.model import Life, Numbers, Operand, Test

_FAMILIES = (arithmetic, control, detection, images, movement, products, quantized_lstm, recurrent)
LOWERINGS = {name: lower for family in _FAMILIES for name, lower in family.LOWERINGS.items()}

_DEEPEST = 16


def value_of(operand: Operand, numbers: Numbers) -> Value | None:
    """Nothing, for an operand that is omitted."""
    if not numbers and all(operand.shape):
        return None
    codec, reals = codec_of(operand), np.array(numbers, np.float64)
    if codec.dtype.is_integer:
        limits = np.iinfo(codec.dtype.numpy_name)
        require(
            ((limits.min <= reals) & (reals <= limits.max)).all(),
            f"{operand.name} lists a number that {operand.type} cannot hold",
        )
    return Value(reals.astype(codec.dtype.numpy_name).reshape(operand.shape), codec, operand.channels)


class Execution:
    def __init__(self, test: Test, backend: Backend) -> None:
        self._test, self._backend, self._depth = test, backend, 0
        names = {node.operation for graph in test.graphs for node in graph.nodes}
        if missing := sorted(names - LOWERINGS.keys()):
            raise Unimplemented(f"clfarm has no operation {', '.join(missing)}")

    def outputs(self, feed: dict[int, Numbers]) -> list[Value]:
        main = self._test.graphs[0]
        return self._invoke(
            0, [value_of(main.operands[position], feed[position]) for position in main.inputs]
        )

    def _invoke(self, number: int, inputs: Sequence[Value | None]) -> list[Value]:
        require(
            0 <= number < len(self._test.graphs) and self._depth < _DEEPEST,
            "a model is missing, or calls itself",
        )
        graph = self._test.graphs[number]
        require(
            len(inputs) == len(graph.inputs), f"a model of {len(graph.inputs)} inputs is given {len(inputs)}"
        )
        values = dict(zip(graph.inputs, inputs, strict=True))
        for position, operand in enumerate(graph.operands):
            if operand.life in (Life.CONSTANT, Life.GRAPH, Life.OMITTED):
                values[position] = value_of(operand, operand.value or [])
        self._depth += 1
        for node in graph.nodes:
            declared = [graph.operands[position] for position in node.outputs]
            call = Call(self._backend, [values[position] for position in node.inputs], declared, self._invoke)
            try:
                values |= zip(node.outputs, _results(node.operation, call), strict=False)
            except Invalid as error:
                raise Invalid(f"{node.operation}: {error}") from None
        self._depth -= 1
        return [value for position in graph.outputs if (value := values[position])]


def _results(operation: str, call: Call) -> list[Value]:
    made = LOWERINGS[operation](call)
    results = [made] if isinstance(made, Value) else made
    require(len(call.outputs) <= len(results), f"it has {len(results)} outputs, not {len(call.outputs)}")
    return [call.recoded(results[index], call.out(index)) for index in range(len(call.outputs))]
