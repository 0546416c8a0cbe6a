"""The two integer LSTMs. Each intermediate result is stored in the fixed-point format that they define."""

import math

from kernels.descriptors.fixed_point import Squash
from kernels.descriptors.post_ops import Function, Operator
from kernels.descriptors.tensor import DataType
from suites.graph.tensors import S32, Codec
from suites.graph.value import Value, concatenate
from suites.nnapi.lowering.call import Call, Lowering
from suites.nnapi.lowering.images import scaled_bias
from suites.nnapi.lowering.recurrent import symmetric

_UNIT = Codec(DataType.S16, 2.0**-15)  # Of what `Squash` gives.
_GATE_SUM = Codec(DataType.S16, 2.0**-12)
_NORMALIZED = Codec(DataType.S32, 2.0**-10)
_CELL = 2  # The gates are input, forget, cell and output.


def _activated(z: Value, is_tanh: bool) -> Value:
    squash = Squash(z.type.stored("src"), 15 + round(math.log2(z.codec.scale)), is_tanh)
    return z.run(squash)[0].reinterpret(_UNIT)


def _rescaled(value: Value, unit: float, to: Codec) -> Value:
    """From whole numbers of `unit`. It rounds twice: after the factor's mantissa, and after its shift."""
    shift = 2.0 ** min(0, math.frexp(unit / to.scale)[1])
    unshifted = value.convert(Codec(DataType.S32, to.scale * shift))
    return unshifted.with_scale(shift).convert(Codec(to.dtype, 1.0, to.zero)).reinterpret(to)


def _product(x: Value, weights: Value, bias: Value | None, to: Codec) -> Value:
    return _rescaled(x.dense(weights, scaled_bias(x, weights, bias)), x.codec.scale * weights.codec.scale, to)


def _layer_norm(z: Value, weights: Value, bias: Value) -> Value:
    """The variance is a whole number of squared steps, and the result is in 1,024ths before its weight."""
    z = z.with_scale(1.0)
    mean, variance = z.moments(-1)
    variance = variance.map(Function.FLOOR, limits=(1.0, math.inf))
    # The factor 1 / sqrt(variance) rounds twice too. Its shift is floor(log4(2 variance)) - 3, or 0.
    log4 = (variance + 0.5).map(Function.LOG) * (1 / math.log(4))
    shift = (log4 - 2.5).map(Function.FLOOR, limits=(0.0, math.inf))
    power = Value.of(z.backend, 2.0).map(Operator.POWER, shift, to=S32)
    unshifted = ((z - mean) / variance.map(Function.SQRT)).map(Operator.MUL, power, to=_NORMALIZED)
    weighted = unshifted.map(Operator.DIV, power, to=_NORMALIZED) * weights.with_scale(1.0)
    steps = weighted.map(Operator.ADD, bias.with_scale(_NORMALIZED.scale), to=S32)
    return _rescaled(steps.with_scale(weights.codec.scale), weights.codec.scale, _GATE_SUM)


def _new_cell(gates: list[Value], c: Value, clip: float = 0.0) -> Value:
    added = gates[0].map(Operator.MUL, gates[2], to=c.codec)
    kept = gates[1].map(Operator.MUL, c, to=c.codec)
    return kept.map(Operator.ADD, added, to=c.codec, limits=symmetric(clip))


def _sixteen_bit(call: Call) -> list[Value]:
    """x, four input weights, four recurrent weights, four biases, the cell state, the previous output."""
    call.takes(15)
    # Upstream's implementation, and so its goldens, put the recurrent weights first but the input first.
    both, gates = concatenate([call[0], call[14].convert(call[0].codec)], 1), []
    for number in range(4):
        weights = concatenate([call[5 + number], call[1 + number]], 1)
        gates.append(_activated(_product(both, weights, call[9 + number], _GATE_SUM), number == _CELL))
    c = _new_cell(gates, call[13])
    return [c, gates[3].map(Operator.MUL, _activated(c, is_tanh=True), to=call.out(1))]


def _eight_bit(call: Call) -> list[Value]:
    """LSTM's first twenty inputs; layer norms; two clips; the gates' scales; h's zero point and scale."""
    call.takes(32)
    x, h, c, is_normed = call[0], call[18], call[19], call.optional(21) is not None

    def gate(number: int, cell: Value) -> Value:
        weights, bias = call[1 + number], call[12 + number]
        inner = Codec(DataType.S16, call.real(26 + number)) if is_normed else _GATE_SUM
        z = _product(x, weights, None if is_normed else bias, inner)
        z = z.map(Operator.ADD, _product(h, call[5 + number], None, inner), to=inner)
        if number != _CELL and (peephole := call.optional(9 + min(number, 2))):
            z = z.map(Operator.ADD, peephole.map(Operator.MUL, cell, to=inner), to=inner)
        return _activated(_layer_norm(z, call[20 + number], bias) if is_normed else z, number == _CELL)

    forget, largest = gate(1, c), call.constant(1 - _UNIT.scale)
    input_gate = gate(0, c) if call.optional(1) else largest.map(Operator.SUB, forget, to=_UNIT)
    c = _new_cell([input_gate, forget, gate(2, c)], c, call.real(24))
    hidden = Codec(DataType.S8, call.real(31), call.integer(30))
    h = gate(3, c).map(Operator.MUL, _activated(c, is_tanh=True), to=hidden)
    if projection := call.optional(16):
        projected = _product(h, projection, call.optional(17), call.out(0))
        h = projected.clip(symmetric(call.real(25)), call.out(0))
    h = h.reinterpret(call.out(0))
    return [h, c, h]


LOWERINGS: dict[str, Lowering] = {"QUANTIZED_16BIT_LSTM": _sixteen_bit, "QUANTIZED_LSTM": _eight_bit}
