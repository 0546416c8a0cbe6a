"""The two integer LSTMs. Each intermediate result is stored in the fixed-point format that they define."""

from kernels.descriptors.coded import Codec
from kernels.descriptors.elementwise import Function
from kernels.descriptors.tensor import DataType
from suites.nnapi.lowering.call import Call, Lowering
from suites.nnapi.lowering.images import scaled_bias
from suites.nnapi.lowering.recurrent import normalized, symmetric
from suites.nnapi.lowering.values import Value

_GATE_SUM = Codec(DataType.S16, 2.0**-12)
_GATE = Codec(DataType.S16, 2.0**-15)
_NORM_BIAS_SCALE = 2.0**-10  # Times that of the layer norm's weights.


def _curve(call: Call, number: int, z: Value) -> Value:
    """The gates are input, forget, cell and output."""
    return call.map(Function.TANH if number == 2 else Function.LOGISTIC, z, to=_GATE)


def _new_cell(call: Call, gates: list[Value], c: Value, clip: float = 0.0) -> Value:
    admitted = call.map(Function.MULTIPLY, gates[0], gates[2], to=c.codec)
    kept = call.map(Function.MULTIPLY, gates[1], c, to=c.codec)
    return call.map(Function.ADD, kept, admitted, to=c.codec, limits=symmetric(clip))


def _sixteen_bit(call: Call) -> list[Value]:
    """x, four input weights, four recurrent weights, four biases, the cell state, the output before."""
    call.takes(15)
    # Upstream's implementation, and so its goldens, put the recurrent weights first but the input first.
    both, gates = call.join([call[0], call.recoded(call[14], call[0].codec)], 1), []
    for number in range(4):
        weights = call.join([call[5 + number], call[1 + number]], 1)
        sums = call.dense(both, weights, scaled_bias(call, both, weights, call[9 + number]))
        gates.append(_curve(call, number, call.recoded(sums, _GATE_SUM)))
    c = _new_cell(call, gates, call[13])
    return [c, call.map(Function.MULTIPLY, gates[3], call.map(Function.TANH, c, to=_GATE), to=call.out(1))]


def _eight_bit(call: Call) -> list[Value]:
    """LSTM's first twenty inputs; layer norms; two clips; the gates' scales; h's zero point and scale."""
    call.takes(32)
    x, h, c, is_normed = call[0], call[18], call[19], call.optional(21) is not None

    def gate(number: int, cell: Value) -> Value:
        weights, bias = call[1 + number], call[12 + number]
        inner = Codec(DataType.S16, call.real(26 + number)) if is_normed else _GATE_SUM
        z = call.recoded(
            call.dense(x, weights, None if is_normed else scaled_bias(call, x, weights, bias)), inner
        )
        z = call.map(Function.ADD, z, call.recoded(call.dense(h, call[5 + number]), inner), to=inner)
        if number != 2 and (peephole := call.optional(9 + min(number, 2))):
            z = call.map(Function.ADD, z, call.map(Function.MULTIPLY, peephole, cell, to=inner), to=inner)
        if is_normed:
            norm = call[20 + number]
            z = call.map(Function.MULTIPLY, normalized(call, z), norm)
            z = call.map(Function.ADD, z, bias.read_as(norm.codec.scale * _NORM_BIAS_SCALE), to=_GATE_SUM)
        return _curve(call, number, z)

    forget = gate(1, c)
    entering = gate(0, c) if call.optional(1) else call.map(Function.SUBTRACT, 1.0, forget, to=_GATE)
    c = _new_cell(call, [entering, forget, gate(2, c)], c, call.real(24))
    hidden = Codec(DataType.S8, call.real(31), call.integer(30))
    h = call.map(Function.MULTIPLY, gate(3, c), call.map(Function.TANH, c, to=_GATE), to=hidden)
    if projection := call.optional(16):
        sums = call.dense(h, projection, scaled_bias(call, h, projection, call.optional(17)))
        h = call.map(Function.COPY, sums, to=call.out(0), limits=symmetric(call.real(25)))
    h = Value(h.data, call.out(0))
    return [h, c, h]


LOWERINGS: dict[str, Lowering] = {"QUANTIZED_16BIT_LSTM": _sixteen_bit, "QUANTIZED_LSTM": _eight_bit}
