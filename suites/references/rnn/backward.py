"""The backward pass, from the forward state that has just been checked."""

from collections.abc import Callable
from functools import partial

import numpy as np

from kernels.descriptors.rnn import Activation, Cell, Direction, Rnn
from suites.checking.approx import Approx, Array
from suites.checking.checker import Checker
from suites.checking.functions import tanh
from suites.checking.generated import Index
from suites.checking.sums import Factor, Sum
from suites.references.rnn.layer import ALL, CELL_STATE, RnnLayer

# Rows of a long sequence that are held in float64 at once.
_CHUNK_ROWS = 4096


def backward(rnn: Rnn, checker: Checker) -> None:
    for direction in range(rnn.directions):
        for level in reversed(range(rnn.layers)):
            _Backward(rnn, checker, level, direction).run()
    for t in range(rnn.steps):
        total = Approx(checker.read("diff_x", 0, 0, t))
        if rnn.directions == 2:
            total = total + checker.read("diff_x", 0, 1, t)
        checker.expect("diff_src_layer", (t,), total)


def _logistic_slope(y: Array) -> Approx:
    return (1.0 - Approx(y)) * y


def _tanh_slope(y: Approx) -> Approx:
    return 1.0 - y * y


def _total(first: Approx, *others: Approx | None) -> Approx:
    return sum((term for term in others if term is not None), first)


def _through(diffs: list[Array], transposed: list[Factor]) -> Sum:
    """Gradients of gates, carried back through their weights."""
    total = Sum()
    for diff, weights in zip(diffs, transposed, strict=True):
        total.product(diff, weights)
    return total


class _Backward(RnnLayer):
    def run(self) -> None:
        rnn, gates = self.rnn, range(self.rnn.gates)
        w = [Factor(self.read("weights_layer", ALL, gate).T) for gate in gates]
        self.u = [Factor(self.read("weights_iter", ALL, gate).T) for gate in gates]
        if rnn.projection:
            self.projection = Factor(self.read("weights_projection").T)
        step = {Cell.VANILLA: self._vanilla, Cell.LSTM: self._lstm}.get(rnn.cell, self._gru)
        for t in reversed(self.times):
            diffs = step(t, Approx(self._from_above(t)) + self.after("diff_h", t, "diff_dst_iter"))
            self.expect("diff_x", _through(diffs, w).total(), t)
        self.expect("diff_src_iter", Approx(self.read("diff_h", self.times[0])))
        if rnn.cell is Cell.LSTM:
            self.expect("diff_src_iter_c", Approx(self.read("diff_c", self.times[0])))
        self._parameters()
        self._optional_parameters()

    def _from_above(self, t: int) -> Array:
        rnn = self.rnn
        if self.level + 1 < rnn.layers:
            return self.checker.read("diff_x", self.level + 1, self.direction, t)
        diff = self.checker.read("diff_dst_layer", t)
        return np.split(diff, 2, axis=1)[self.direction] if rnn.direction is Direction.CONCAT else diff

    def _h_before(self, t: int) -> Array:
        return self.before("h", t, "src_iter")

    def _vanilla(self, t: int, dh: Approx) -> list[Array]:
        h = self.read("h", t)
        match self.rnn.activation:
            case _ if self.rnn.linear:
                slope = Approx(h) * self.rnn.linear_step
            case Activation.RELU:
                # The device's own h says on which side of the jump it was.
                slope = Approx(np.where(h > 0, 1.0, self.rnn.relu_slope))
            case Activation.TANH:
                slope = _tanh_slope(Approx(h))
            case Activation.LOGISTIC:
                slope = _logistic_slope(h)
        diffs = [self.expect_gate("diff_gates", dh * slope, t, 0)]
        self.expect("diff_h", _through(diffs, self.u).total(), t)
        return diffs

    def _lstm(self, t: int, dh: Approx) -> list[Array]:
        if self.rnn.projection:
            projected = self.expect("diff_projected", dh, t)
            dh = Approx(self.expect("diff_unprojected", _through([projected], [self.projection]).total(), t))
        i, f, g, o = self.read("gates", t).swapaxes(0, 1)
        c_before, c = self.before("c", t, "src_iter_c"), self.read("c", t)
        squashed = self.function(CELL_STATE, tanh, Approx(c))
        do = self.expect_gate("diff_gates", dh * squashed * _logistic_slope(o), t, 3)
        dc = dh * o * _tanh_slope(squashed) + self.after("diff_c", t, "diff_dst_iter_c")
        dc = _total(dc, self.peek(2, do))
        di = self.expect_gate("diff_gates", dc * g * _logistic_slope(i), t, 0)
        df = self.expect_gate("diff_gates", dc * c_before * _logistic_slope(f), t, 1)
        dg = self.expect_gate("diff_gates", dc * i * _tanh_slope(Approx(g)), t, 2)
        self.expect("diff_c", _total(dc * f, self.peek(0, di), self.peek(1, df)), t)
        if self.rnn.peephole:
            for number, (diff, state) in enumerate(((di, c_before), (df, c_before), (do, c))):
                self.expect_gate("peephole_terms", Approx(diff) * state, t, number)
        self.expect("diff_h", _through([di, df, dg, do], self.u).total(), t)
        return [di, df, dg, do]

    def _gru(self, t: int, dh: Approx) -> list[Array]:
        u, r, g = self.read("gates", t).swapaxes(0, 1)
        h, hidden = self._h_before(t), self.rnn.hidden
        share, diff_share = self.unattended(Approx(u), t), dh * (Approx(h[:, :hidden]) - g)
        du = self.expect_gate("diff_gates", self.unattended(diff_share, t) * _logistic_slope(u), t, 0)
        dg = self.expect_gate("diff_gates", dh * (1.0 - share) * _tanh_slope(Approx(g)), t, 2)
        if self.rnn.attention:
            terms = self.expect("attention_terms", diff_share * -u, t)
            by_row = Sum().product(terms, Factor(np.ones((hidden, 1))))
            self.checker.expect("diff_attention", (t,), by_row.total())
        kept = dh * share
        if self.rnn.cell is Cell.GRU:
            through_reset = Approx(self.expect("diff_reset_h", _through([dg], self.u[2:]).total(), t))
            dr = self.expect_gate("diff_gates", through_reset * h * _logistic_slope(r), t, 1)
            total = _through([du, dr], self.u[:2]).add(through_reset * r)
        else:
            diff_reset = Approx(dg) * self.read("recurrent", t)
            dr = self.expect_gate("diff_gates", diff_reset * _logistic_slope(r), t, 1)
            parts = enumerate((Approx(du), Approx(dr), Approx(dg) * r))
            total = _through([self.expect_gate("diff_recurrent", part, t, k) for k, part in parts], self.u)
            if extra := h.shape[1] - hidden:
                padding = ((0, 0), (0, extra))
                kept = Approx(np.pad(kept.value, padding), np.pad(kept.error, padding))
        self.expect("diff_h", total.add(kept).total(), t)
        return [du, dr, dg]

    def _parameters(self) -> None:
        rnn = self.rnn
        iter_diffs = "diff_recurrent" if rnn.cell is Cell.LBR_GRU else "diff_gates"
        ones = np.ones((rnn.batch, 1))
        for gate in range(rnn.gates):
            after_reset = rnn.cell is Cell.GRU and gate == 2
            state = (lambda t: self.read("reset_h", t)) if after_reset else self._h_before
            self._over_time("diff_weights_layer", (ALL, gate), self.x, "diff_gates", gate)
            self._over_time("diff_weights_iter", (ALL, gate), state, iter_diffs, gate)
            self._over_time("diff_bias", (slice(gate, gate + 1),), lambda _: ones, "diff_gates", gate)
        if rnn.cell is Cell.LBR_GRU:
            self._over_time("diff_bias", (slice(3, 4),), lambda _: ones, iter_diffs, 2)

    def _optional_parameters(self) -> None:
        ones = np.ones((self.rnn.batch, 1))
        for gate in range(3 if self.rnn.peephole else 0):
            row = (slice(gate, gate + 1),)
            self._over_time("diff_weights_peephole", row, lambda _: ones, "peephole_terms", gate)
        if self.rnn.projection:
            unprojected = partial(self.read, "unprojected")
            self._over_time("diff_weights_projection", (), unprojected, "diff_projected")

    def _over_time(
        self, name: str, index: Index, left: Callable[[int], Array], diffs: str, *gate: int
    ) -> None:
        """Expect the sum, over steps and batch rows, of `left` x `diffs`, or one gate of it."""
        total = Sum().add(self.read(name, *index)) if self.rnn.accumulate else Sum()
        chunk = max(1, _CHUNK_ROWS // self.rnn.batch)
        for first in range(0, self.rnn.steps, chunk):
            last = min(first + chunk, self.rnn.steps)
            operands = np.concatenate([left(t) for t in range(first, last)])
            gradients = self.read(diffs, slice(first, last), ALL, *gate).reshape(len(operands), -1)
            total.product(operands.T, Factor(gradients))
        self.expect(name, total.total(), *index)
