"""IF and WHILE. The device computes each condition, and the host only follows it."""

from kernels.descriptors.operation import require
from kernels.errors import Invalid
from suites.graph.value import Value
from suites.nnapi.lowering.call import Call, Lowering

# Upstream stops a loop by the clock, which would make a result depend on the device's speed.
_MOST_ITERATIONS = 1000


def _operands(call: Call, first: int) -> list[Value]:
    """None may be omitted, even if the model that gets it does not read it."""
    return [call[index] for index in range(first, len(call))]


def _while(call: Call) -> list[Value]:
    """The condition's graph, the body's, and their inputs. The body's outputs replace the first of those."""
    state = _operands(call, 2)
    for _ in range(_MOST_ITERATIONS + 1):
        answers = call.invoke(call.integer(0), state)
        require(len(answers) == 1 and answers[0].data.size == 1, "the condition must give one value")
        if not answers[0].data.any():
            return [value.copy() for value in state[: len(call.outputs)]]
        results = call.invoke(call.integer(1), state)
        state[: len(results)] = results
    raise Invalid(f"the loop has not ended after {_MOST_ITERATIONS:,} turns")


LOWERINGS: dict[str, Lowering] = {
    "IF": lambda call: call.invoke(call.integer(1 if call.flag(0) else 2), _operands(call, 3)),
    "WHILE": _while,
}
