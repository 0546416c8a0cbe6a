"""RNNs, LSTMs and SVDF, in floating point."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kernels.descriptors.movement import AxisMap
from kernels.descriptors.operation import require
from kernels.descriptors.post_ops import Function, Operator
from kernels.descriptors.reduction import Statistic
from suites.graph.builder import Value
from suites.graph.lowering import UNLIMITED, Limits
from suites.nnapi.lowering.arithmetic import moments
from suites.nnapi.lowering.call import LIMITS, Call, Lowering

_CURVES = {4: Function.TANH, 6: Function.LOGISTIC}
_LEAST_VARIANCE = 1e-8

# Takes x W for one step, and the states. Gives the new states, of which the first is the output.
_Cell = Callable[[list[Value], list[Value]], list[Value]]


def _activated(call: Call, value: Value, code: int) -> Value:
    require(code in _CURVES or 0 <= code < len(LIMITS), f"there is no activation {code}")
    return call.map(_CURVES.get(code), value, limits=UNLIMITED if code in _CURVES else LIMITS[code])


def symmetric(clip: float) -> Limits:
    return (-clip, clip) if clip > 0 else UNLIMITED


def _normalized(call: Call, z: Value) -> Value:
    mean, variance = moments(call, z, [-1])
    return call.map(
        Operator.MUL,
        call.map(Operator.SUB, z, mean),
        call.map(Function.RSQRT, variance, limits=(0.0, _LEAST_VARIANCE**-0.5)),
    )


@dataclass(frozen=True, slots=True)
class _Layer:
    """One direction of a recurrent operation."""

    sums: list[Value]  # x W and what else is known ahead, for all steps, for each gate.
    cell: _Cell
    states: list[Value]

    def over(self, call: Call, time_major: bool, backwards: bool = False) -> list[Value]:
        """The outputs of all steps, and then the last states."""
        axis, states, outputs = 1 - time_major, self.states, {}
        length = self.sums[0].sizes(3, "a sequence")[axis]
        for t in range(length)[:: -1 if backwards else 1]:
            now = [call.part(one, axis, t, 1).viewed(-1, one.shape[2]) for one in self.sums]
            states = self.cell(now, states)
            rows, width = states[0].shape
            outputs[t] = states[0].viewed(1, rows, width) if time_major else states[0].viewed(rows, 1, width)
        return [call.join([outputs[t] for t in range(length)], axis), *states]


def _input_sums(
    call: Call, x: Value, weights: Value, bias: Value | None, aux: tuple[Value | None, Value | None]
) -> Value:
    sums = call.dense(x, weights, bias)
    return call.dense(aux[0], aux[1], sums) if aux[0] and aux[1] else sums


def _rnn(
    call: Call, x: Value, first: int, activation: int, aux: tuple[Value | None, Value | None] = (None, None)
) -> _Layer:
    """From input `first` on: weights, recurrent weights, bias, state."""

    def cell(sums: list[Value], states: list[Value]) -> list[Value]:
        return [_activated(call, call.dense(states[0], call[first + 1], sums[0]), activation)]

    return _Layer([_input_sums(call, x, call[first], call.optional(first + 2), aux)], cell, [call[first + 3]])


def _lstm(
    call: Call,
    x: Value,
    first: int,
    states: int,
    options: int,
    norms: int,
    aux: tuple[Value | None, int] = (None, 0),
) -> _Layer:
    """Each number is where a group of inputs starts.

    From `first`: input and recurrent weights of the gates (input, forget, cell, output), peepholes of all but
    the cell's, biases, and the projection's weights and bias. The options are the activation and two clips.
    """
    gates = range(0 if call.optional(first) else 1, 4)  # Without its weights, the input gate is 1 - forget.
    peepholes = [call.optional(first + 8), call.optional(first + 9), None, call.optional(first + 10)]
    activation, is_normed = call.integer(options), call.optional(norms + 1) is not None

    def gate(number: int, sums: Value, h: Value, c: Value) -> Value:
        z = call.dense(h, call[first + 4 + number], sums)
        if peephole := peepholes[number]:
            z = call.map(Operator.ADD, z, call.map(Operator.MUL, peephole, c))
        if is_normed:
            z = call.map(
                Operator.ADD,
                call.map(Operator.MUL, _normalized(call, z), call[norms + number]),
                call[first + 11 + number],
            )
        return _activated(call, z, activation) if number == 2 else call.map(Function.LOGISTIC, z)

    def cell(sums: list[Value], before: list[Value]) -> list[Value]:
        h, c = before
        *early, forget, candidate = (
            gate(number, one, h, c) for number, one in zip(gates[:-1], sums, strict=False)
        )
        admitted = call.map(
            Operator.MUL, early[0] if early else call.map(Operator.SUB, 1.0, forget), candidate
        )
        c = call.map(
            Operator.ADD,
            call.map(Operator.MUL, forget, c),
            admitted,
            limits=symmetric(call.real(options + 1)),
        )
        h = call.map(Operator.MUL, gate(3, sums[-1], h, c), _activated(call, c, activation))
        if projection := call.optional(first + 15):
            h = call.map(
                None,
                call.dense(h, projection, call.optional(first + 16)),
                limits=symmetric(call.real(options + 2)),
            )
        return [h, c]

    biases = [None if is_normed else call.optional(first + 11 + number) for number in range(4)]
    sums = [
        _input_sums(call, x, call[first + n], biases[n], (aux[0], aux[0] and call.optional(aux[1] + n)))
        for n in gates
    ]
    return _Layer(sums, cell, [call[states], call[states + 1]])


def _rnn_step(call: Call) -> list[Value]:
    call.takes(6)
    layer = _rnn(call, call[0], 1, call.integer(5))
    return layer.cell(layer.sums, layer.states) * 2


def _lstm_step(call: Call) -> list[Value]:
    """The first output is room for a runtime's own use, so any content is right."""
    call.takes(23, 27)
    layer = _lstm(call, call[0], 1, states=18, options=20, norms=23)
    h, c = layer.cell(layer.sums, layer.states)
    return [call.spread(Value.of(0.0), (c.shape[0], len(layer.sums) * c.shape[1])), h, c, h]


def _both_ways(call: Call, layers: Sequence[_Layer], time_major: bool, merge: bool) -> list[Value]:
    (forward, *first), (backward, *last) = (
        one.over(call, time_major, bool(back)) for back, one in enumerate(layers)
    )
    return [*([call.join([forward, backward], 2)] if merge else [forward, backward]), *first, *last]


def _linking(call: Call, aux: int, weights: int) -> tuple[list[Value], Value | None]:
    """Each direction's input, and the auxiliary one. Without weights, that is the backward input itself."""
    if call.optional(weights):
        return [call[0], call[0]], call[aux]
    return [call[0], call.optional(aux) or call[0]], None


def _bidirectional_rnn(call: Call) -> list[Value]:
    call.takes(15)
    inputs, aux = _linking(call, 9, 10)
    layers = [
        _rnn(call, x, 1 + 4 * n, call.integer(12), (aux, call.optional(10 + n))) for n, x in enumerate(inputs)
    ]
    return _both_ways(call, layers, call.flag(13), call.flag(14))


def _bidirectional_lstm(call: Call) -> list[Value]:
    call.takes(53, 61)
    inputs, aux = _linking(call, 39, 41)
    layers = [
        _lstm(call, x, 1 + 17 * n, 35 + 2 * n, 48, 53 + 4 * n, (aux, 40 + 4 * n))
        for n, x in enumerate(inputs)
    ]
    return _both_ways(call, layers, call.flag(52), call.flag(51))


def _svdf(call: Call) -> list[Value]:
    """x, feature weights, time weights, bias, state, rank, activation. The new step goes last."""
    batch, (filters, memory), rank = (
        call[0].sizes(2, "the input")[0],
        call[2].sizes(2, "the time weights"),
        call.integer(5),
    )
    require(rank > 0 and filters % rank == 0, f"{filters} filters do not make units of rank {rank}")
    past = call.part(call[4].viewed(batch, filters, memory), 2, 0, memory - 1)
    state = call.join([call.recoded(past), call.dense(call[0], call[1]).viewed(batch, filters, 1)], 2)
    terms = call.map(Operator.MUL, state, call[2]).viewed(batch, filters // rank, rank * memory)
    y = call.map(
        Operator.ADD,
        call.reduce(Statistic.SUM, terms, [2]).viewed(batch, filters // rank),
        call.optional(3) or 0.0,
    )
    shifted = call.move(
        state, (AxisMap(size, axis) for axis, size in enumerate(state.shape)), (0, 0, 1), Value.of(0.0)
    )
    return [shifted.viewed(batch, math.prod(state.shape[1:])), _activated(call, y, call.integer(6))]


LOWERINGS: dict[str, Lowering] = {
    "RNN": _rnn_step,
    "UNIDIRECTIONAL_SEQUENCE_RNN": lambda call: _rnn(call, call[0], 1, call.integer(5)).over(
        call, call.flag(6)
    ),
    "BIDIRECTIONAL_SEQUENCE_RNN": _bidirectional_rnn,
    "LSTM": _lstm_step,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": lambda call: _lstm(call, call[0], 1, 18, 20, 24).over(
        call, call.flag(23)
    ),
    "BIDIRECTIONAL_SEQUENCE_LSTM": _bidirectional_lstm,
    "SVDF": _svdf,
}
