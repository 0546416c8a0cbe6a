"""The two integer LSTMs. Each intermediate result is stored in the fixed-point format that they define."""

import math

from kernels.descriptors.fixed_point import Squash
from kernels.descriptors.post_ops import Function, Operator
from kernels.descriptors.tensor import DataType
from suites.graph.builder import Value
from suites.graph.tensors import S32, Codec
from suites.nnapi.lowering.arithmetic import moments
from suites.nnapi.lowering.call import Call, Lowering
from suites.nnapi.lowering.images import scaled_bias
from suites.nnapi.lowering.recurrent import symmetric

_UNIT = Codec(DataType.S16, 2.0**-15)  # Of what `Squash` gives.
_GATE_SUM = Codec(DataType.S16, 2.0**-12)
_NORMALIZED = Codec(DataType.S32, 2.0**-10)
_CELL = 2  # The gates are input, forget, cell and output.


def _squashed(call: Call, z: Value, is_tanh: bool) -> Value:
    squash = Squash(z.type.stored("src"), 15 + round(math.log2(z.codec.scale)), is_tanh)
    return Value(call.run(squash, z)[0].data, _UNIT)


def _rescaled(call: Call, value: Value, unit: float, to: Codec) -> Value:
    """From whole numbers of `unit`. It rounds twice: after the factor's mantissa, and after its shift."""
    shift = 2.0 ** min(0, math.frexp(unit / to.scale)[1])
    between = call.recoded(value, Codec(DataType.S32, to.scale * shift))
    return Value(call.recoded(between.read_as(shift), Codec(to.dtype, 1.0, to.zero)).data, to)


def _product(call: Call, x: Value, weights: Value, bias: Value | None, to: Codec) -> Value:
    sums = call.dense(x, weights, scaled_bias(call, x, weights, bias))
    return _rescaled(call, sums, x.codec.scale * weights.codec.scale, to)


def _normalized(call: Call, z: Value, weights: Value, bias: Value) -> Value:
    """The variance is a whole number of squared steps, and the result is in 1,024ths before its weight."""
    mean, variance = moments(call, z.read_as(), [-1])
    variance = call.map(Function.FLOOR, variance, limits=(1.0, math.inf))
    centred = call.map(Operator.SUB, z.read_as(), mean)
    # The factor 1 / sqrt(variance) rounds twice too. Its shift is floor(log4(2 variance)) - 3, or 0.
    log = call.map(
        Operator.MUL, call.map(Function.LOG, call.map(Operator.ADD, variance, 0.5)), 1 / math.log(4)
    )
    shift = call.map(Function.FLOOR, call.map(Operator.SUB, log, 2.5), limits=(0.0, math.inf))
    power = call.map(Operator.POWER, 2.0, shift, to=S32)
    ratio = call.map(Operator.DIV, centred, call.map(Function.SQRT, variance))
    between = call.map(Operator.MUL, ratio, power, to=_NORMALIZED)
    unit = call.map(Operator.DIV, between, power, to=_NORMALIZED)
    weighted = call.map(Operator.MUL, unit, weights.read_as())
    steps = call.map(Operator.ADD, weighted, bias.read_as(_NORMALIZED.scale), to=S32)
    return _rescaled(call, steps.read_as(weights.codec.scale), weights.codec.scale, _GATE_SUM)


def _new_cell(call: Call, gates: list[Value], c: Value, clip: float = 0.0) -> Value:
    admitted = call.map(Operator.MUL, gates[0], gates[2], to=c.codec)
    kept = call.map(Operator.MUL, gates[1], c, to=c.codec)
    return call.map(Operator.ADD, kept, admitted, to=c.codec, limits=symmetric(clip))


def _sixteen_bit(call: Call) -> list[Value]:
    """x, four input weights, four recurrent weights, four biases, the cell state, the output before."""
    call.takes(15)
    # Upstream's implementation, and so its goldens, put the recurrent weights first but the input first.
    both, gates = call.join([call[0], call.recoded(call[14], call[0].codec)], 1), []
    for number in range(4):
        weights = call.join([call[5 + number], call[1 + number]], 1)
        gates.append(
            _squashed(call, _product(call, both, weights, call[9 + number], _GATE_SUM), number == _CELL)
        )
    c = _new_cell(call, gates, call[13])
    return [c, call.map(Operator.MUL, gates[3], _squashed(call, c, is_tanh=True), to=call.out(1))]


def _eight_bit(call: Call) -> list[Value]:
    """LSTM's first twenty inputs; layer norms; two clips; the gates' scales; h's zero point and scale."""
    call.takes(32)
    x, h, c, is_normed = call[0], call[18], call[19], call.optional(21) is not None

    def gate(number: int, cell: Value) -> Value:
        weights, bias = call[1 + number], call[12 + number]
        inner = Codec(DataType.S16, call.real(26 + number)) if is_normed else _GATE_SUM
        z = _product(call, x, weights, None if is_normed else bias, inner)
        z = call.map(Operator.ADD, z, _product(call, h, call[5 + number], None, inner), to=inner)
        if number != _CELL and (peephole := call.optional(9 + min(number, 2))):
            z = call.map(Operator.ADD, z, call.map(Operator.MUL, peephole, cell, to=inner), to=inner)
        return _squashed(
            call, _normalized(call, z, call[20 + number], bias) if is_normed else z, number == _CELL
        )

    forget = gate(1, c)
    entering = gate(0, c) if call.optional(1) else call.map(Operator.SUB, 1 - _UNIT.scale, forget, to=_UNIT)
    c = _new_cell(call, [entering, forget, gate(2, c)], c, call.real(24))
    hidden = Codec(DataType.S8, call.real(31), call.integer(30))
    h = call.map(Operator.MUL, gate(3, c), _squashed(call, c, is_tanh=True), to=hidden)
    if projection := call.optional(16):
        sums = _product(call, h, projection, call.optional(17), call.out(0))
        h = call.map(None, sums, to=call.out(0), limits=symmetric(call.real(25)))
    h = Value(h.data, call.out(0))
    return [h, c, h]


LOWERINGS: dict[str, Lowering] = {"QUANTIZED_16BIT_LSTM": _sixteen_bit, "QUANTIZED_LSTM": _eight_bit}
