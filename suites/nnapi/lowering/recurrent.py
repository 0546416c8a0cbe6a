"""RNNs, LSTMs and SVDF, in floating point."""

from collections.abc import Callable
from dataclasses import dataclass

from kernels.descriptors.operation import require
from kernels.descriptors.post_ops import Function, Operator
from kernels.descriptors.reduction import Statistic
from suites.graph.lowering import UNLIMITED, Limits
from suites.graph.value import Value, concatenate
from suites.nnapi.lowering.call import LIMITS, Call, Lowering

_SMOOTH_ACTIVATIONS = {4: Function.TANH, 6: Function.LOGISTIC}
_LEAST_VARIANCE = 1e-8

_Aux = tuple[Value | None, int]  # The auxiliary input, if any, and where its weights start.


def _activated(x: Value, code: int) -> Value:
    if code in _SMOOTH_ACTIVATIONS:
        return x.map(_SMOOTH_ACTIVATIONS[code])
    require(0 <= code < len(LIMITS), f"there is no activation {code}")
    return x.clip(LIMITS[code])


def symmetric(clip: float) -> Limits:
    return (-clip, clip) if clip > 0 else UNLIMITED


def _layer_norm(z: Value) -> Value:
    mean, variance = z.moments(-1)
    return (z - mean) * variance.map(Function.RSQRT, limits=(0.0, _LEAST_VARIANCE**-0.5))


@dataclass(frozen=True, slots=True)
class _Direction:
    """One direction of a recurrent operation."""

    sums: list[Value]  # For each gate and all steps: x W, and whatever else is known ahead.
    states: list[Value]
    # From one step's sums and the states to the new states, of which the first is the output.
    cell: Callable[[list[Value], list[Value]], list[Value]]

    def step(self) -> list[Value]:
        return self.cell(self.sums, self.states)

    def unroll(self, time_major: bool, backwards: bool = False) -> list[Value]:
        """The outputs of all steps, and then the last states."""
        axis, states, outputs = 0 if time_major else 1, self.states, {}
        steps = range(self.sums[0].sizes(3, "a sequence")[axis])
        for t in reversed(steps) if backwards else steps:
            states = self.cell([sums.at(t, axis) for sums in self.sums], states)
            outputs[t] = states[0].unsqueeze(axis)
        return [concatenate([outputs[t] for t in steps], axis), *states]


def _input_sums(call: Call, x: Value, weights: int, bias: Value | None, aux: _Aux, gate: int = 0) -> Value:
    sums = x.dense(call[weights + gate], bias)
    aux_input, aux_weights = aux[0], call.optional(aux[1] + gate)
    return aux_input.dense(aux_weights, sums) if aux_input and aux_weights else sums


def _rnn(call: Call, x: Value, first: int, activation: int, aux: _Aux = (None, 0)) -> _Direction:
    """From input `first` on: weights, recurrent weights, bias, state."""

    def cell(sums: list[Value], states: list[Value]) -> list[Value]:
        return [_activated(states[0].dense(call[first + 1], sums[0]), activation)]

    return _Direction(
        [_input_sums(call, x, first, call.unless_empty(first + 2), aux)], [call[first + 3]], cell
    )


def _lstm(
    call: Call, x: Value, first: int, states: int, options: int, norms: int, aux: _Aux = (None, 0)
) -> _Direction:
    """Each number is where a group of inputs starts.

    From `first`: input and recurrent weights of the gates (input, forget, cell, output), peepholes of all but
    the cell's, biases, and the projection's weights and bias. The options are the activation and two clips.
    """
    gates = range(0 if call.optional(first) else 1, 4)  # Without its weights, the input gate is 1 - forget.
    peepholes = [call.optional(first + 8), call.optional(first + 9), None, call.optional(first + 10)]
    activation, is_normed = call.integer(options), call.optional(norms + 1) is not None

    def gate(number: int, sums: Value, h: Value, c: Value) -> Value:
        z = h.dense(call[first + 4 + number], sums)
        if peephole := peepholes[number]:
            z = z + peephole * c
        if is_normed:
            z = _layer_norm(z) * call[norms + number] + call[first + 11 + number]
        return _activated(z, activation) if number == 2 else z.map(Function.LOGISTIC)

    def cell(sums: list[Value], before: list[Value]) -> list[Value]:
        h, c = before
        *own_gate, forget, candidate = (gate(n, z, h, c) for n, z in zip(gates[:-1], sums, strict=False))
        added = (own_gate[0] if own_gate else call.constant(1.0) - forget) * candidate
        c = (forget * c).map(Operator.ADD, added, limits=symmetric(call.real(options + 1)))
        h = gate(3, sums[-1], h, c) * _activated(c, activation)
        if projection := call.optional(first + 15):
            h = h.dense(projection, call.optional(first + 16)).clip(symmetric(call.real(options + 2)))
        return [h, c]

    biases = {number: None if is_normed else call.unless_empty(first + 11 + number) for number in gates}
    input_sums = [_input_sums(call, x, first, biases[number], aux, number) for number in gates]
    return _Direction(input_sums, [call[states], call[states + 1]], cell)


def _rnn_step(call: Call) -> list[Value]:
    call.takes(6)
    return _rnn(call, call[0], 1, call.integer(5)).step() * 2


def _lstm_step(call: Call) -> list[Value]:
    """The first output is scratch space for a runtime, so any content is right."""
    call.takes(23, 27)
    lstm = _lstm(call, call[0], 1, states=18, options=20, norms=23)
    h, c = lstm.step()
    return [call.constant(0.0).broadcast((c.shape[0], len(lstm.sums) * c.shape[1])), h, c, h]


def _both_ways(forward: _Direction, backward: _Direction, time_major: bool, merge: bool) -> list[Value]:
    forward_output, *forward_states = forward.unroll(time_major)
    backward_output, *backward_states = backward.unroll(time_major, backwards=True)
    outputs = [forward_output, backward_output]
    return ([concatenate(outputs, 2)] if merge else outputs) + forward_states + backward_states


def _bidirectional_inputs(call: Call, aux: int, weights: int) -> tuple[list[Value], Value | None]:
    """Each direction's input, and the auxiliary one. Without weights, that is the backward input itself."""
    if call.optional(weights):
        return [call[0], call[0]], call[aux]
    return [call[0], call.optional(aux) or call[0]], None


def _bidirectional_rnn(call: Call) -> list[Value]:
    call.takes(15)
    inputs, aux = _bidirectional_inputs(call, 9, 10)
    forward = _rnn(call, inputs[0], 1, call.integer(12), aux=(aux, 10))
    backward = _rnn(call, inputs[1], 5, call.integer(12), aux=(aux, 11))
    return _both_ways(forward, backward, call.flag(13), call.flag(14))


def _bidirectional_lstm(call: Call) -> list[Value]:
    call.takes(53, 61)
    inputs, aux = _bidirectional_inputs(call, 39, 41)
    forward = _lstm(call, inputs[0], 1, states=35, options=48, norms=53, aux=(aux, 40))
    backward = _lstm(call, inputs[1], 18, states=37, options=48, norms=57, aux=(aux, 44))
    return _both_ways(forward, backward, call.flag(52), call.flag(51))


def _svdf(call: Call) -> list[Value]:
    """x, feature weights, time weights, bias, state, rank, activation. The new step goes last."""
    batch, _ = call[0].sizes(2, "the input")
    filters, memory = call[2].sizes(2, "the time weights")
    rank = call.integer(5)
    require(rank > 0 and filters % rank == 0, f"{filters} filters do not make units of rank {rank}")
    past = call[4].reshape(batch, filters, memory).narrow(2, 0, memory - 1).convert()
    state = concatenate([past, call[0].dense(call[1]).reshape(batch, filters, 1)], 2)
    terms = (state * call[2]).reshape(batch, filters // rank, rank * memory)
    y = terms.reduce(Statistic.SUM, 2).squeeze(2) + (call.optional(3) or 0.0)
    shifted = state.slice((0, 0, 1), state.shape, fill=call.constant(0.0))
    return [shifted.reshape(batch, filters * memory), _activated(y, call.integer(6))]


LOWERINGS: dict[str, Lowering] = {
    "RNN": _rnn_step,
    "UNIDIRECTIONAL_SEQUENCE_RNN": lambda call: _rnn(call, call[0], 1, call.integer(5)).unroll(call.flag(6)),
    "BIDIRECTIONAL_SEQUENCE_RNN": _bidirectional_rnn,
    "LSTM": _lstm_step,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": lambda call: _lstm(call, call[0], 1, 18, 20, 24).unroll(call.flag(23)),
    "BIDIRECTIONAL_SEQUENCE_LSTM": _bidirectional_lstm,
    "SVDF": _svdf,
}
