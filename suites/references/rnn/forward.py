"""The forward pass. docs/reference/rnn.md gives the formulas."""

import numpy as np

from kernels.descriptors.rnn import Activation, Cell, Direction, Quantization, Rnn
from kernels.descriptors.tensor import DataType
from suites.checking.approx import Approx, Array, strict
from suites.checking.checker import Checker, DryRun
from suites.checking.functions import logistic, rectified, tanh
from suites.checking.quantized import Quantized
from suites.checking.sums import Factor, Sum
from suites.references.rnn.layer import ALL, CELL_STATE, RnnLayer, real

_Product = tuple[Array, Factor]


def forward(rnn: Rnn, checker: Checker) -> None:
    for direction in range(rnn.directions):
        for level in range(rnn.layers):
            _Forward(rnn, checker, level, direction).run()

    for t in range(rnn.steps):
        tops = [checker.read("h", rnn.layers - 1, direction, t) for direction in range(rnn.directions)]
        if rnn.direction is not Direction.SUM:
            output = _converted(rnn, checker, np.concatenate(tops, axis=1), "h", "dst_layer")
        elif q := rnn.quantization:
            limits = np.iinfo(q.data.numpy_name)
            total = np.clip(tops[0] + tops[1], limits.min, limits.max)
            output = _converted(rnn, checker, total, "h", "dst_layer", addends=2)
        else:
            output = Approx(tops[0]) + tops[1]
            if rnn.dtype is not DataType.F32:
                is_left = np.abs(output.value) > np.abs(tops[0]) / 16
                checker.want("the two directions do not cancel once they are rounded", is_left.any())
        checker.expect("dst_layer", (t,), output)


def _converted(
    rnn: Rnn, checker: Checker, stored: Array, src: str, dst: str, addends: int = 1
) -> Approx | Quantized:
    """Numbers as tensor `src` stores them, as tensor `dst` must."""
    q, dtype = rnn.quantization, checker.tensors[dst].dtype
    if q is None or checker.tensors[src].dtype is dtype:
        return Approx(stored)
    if dtype is DataType.F32:
        return Approx(stored - addends * q.zero) / q.scale
    return _quantized(checker, dst, strict(stored) * q.scale, q)


def _quantized(checker: Checker, name: str, steps: Approx, q: Quantization) -> Quantized:
    """`steps` are real numbers in units of the data's scale."""
    result = Quantized(steps, q.rounding, checker.tensors[name].dtype, q.zero)
    if isinstance(checker, DryRun):
        fractions = (result.real % 1)[result.is_unsaturated & (result.low == result.high)]
        checker.want(f"{name} tells rounding down from nearest", (fractions > 0.5).any())
        checker.want(f"{name} tells rounding up from nearest", (fractions < 0.5).any())
    return result


class _Forward(RnnLayer):
    def run(self) -> None:
        rnn, gates = self.rnn, range(self.rnn.gates)
        self.w = [Factor(self.read("weights_layer", ALL, gate)) for gate in gates]
        self.u = [Factor(self.read("weights_iter", ALL, gate)) for gate in gates]
        self.bias = self.read("bias")
        if rnn.projection:
            self.projection = Factor(self.read("weights_projection"))
        self.h0, self.c0 = ("h0", "c0") if rnn.quantization else ("src_iter", "src_iter_c")
        if rnn.quantization:
            self._enter_int8(rnn.quantization)
        step = {Cell.VANILLA: self._vanilla, Cell.LSTM: self._lstm}.get(rnn.cell, self._gru)
        for t in self.times:
            step(t, self.x(t), self.before("h", t, self.h0))
        self._move(self.read("h", self.times[-1]), "h", "dst_iter")
        if rnn.cell is Cell.LSTM:
            self._move(self.read("c", self.times[-1]), "c", "dst_iter_c")

    def _move(self, stored: Array, src: str, dst: str) -> None:
        self.expect(dst, _converted(self.rnn, self.checker, stored, src, dst))

    def _store(self, name: str, value: Approx, t: int) -> Array:
        if q := self.rnn.quantization:
            return self.expect(name, _quantized(self.checker, name, strict(value) * q.scale, q), t)
        return self.expect(name, value, t)

    def _enter_int8(self, q: Quantization) -> None:
        state, sequence = self.read("src_iter"), self.checker.read("src_layer")
        self._move(state, "src_iter", "h0")
        if self.rnn.cell is Cell.LSTM:
            self._move(self.read("src_iter_c"), "src_iter_c", "c0")
        if q.data is DataType.U8:
            self.checker.want("src_layer exceeds s8", sequence.max() > 127)
        else:
            self.checker.want("src_layer is negative", sequence.min() < 0)
        if q.src_iter is DataType.F32:
            scaled, limits = state * q.scale, np.iinfo(q.data.numpy_name)
            self.checker.want("src_iter has a tie just above an even number", (scaled % 2 == 0.5).any())
            self.checker.want("src_iter saturates above", (scaled + q.zero > limits.max + 1).any())
            self.checker.want("src_iter saturates below", (scaled + q.zero < limits.min - 1).any())

    def _sum(self, gate: int, bias: Array, *products: _Product, more: Approx | None = None) -> Approx:
        """Products with one gate's weights, and what is added to them."""
        total = Sum()
        if q := self.rnn.quantization:
            scales = self.checker.read("weights_scales")
            divisor = Approx(scales.reshape(self.rnn.gates, -1)[gate] if q.per_channel else scales) * q.scale
            exact = [(data - q.zero) @ weights.value for data, weights in products]
            # An LBR_GRU keeps h U apart from x W, so each becomes a real number by itself.
            for part in exact if self.rnn.cell is Cell.LBR_GRU else [np.sum(exact, axis=0)]:
                total.add(Approx(part).as_f32() / divisor)
        else:
            for data, weights in products:
                total.product(data, weights)
        total.add(bias)
        return (total if more is None else total.add(more)).total()

    def _z(self, gate: int, x: Array, h: Array, more: Approx | None = None) -> Approx:
        return self._sum(gate, self.bias[gate], (x, self.w[gate]), (h, self.u[gate]), more=more)

    def _gate(self, gate: int, z: Approx, t: int) -> Array:
        """Every cell's candidate is its gate 2."""
        return self.expect_gate("gates", self.function(gate, tanh if gate == 2 else logistic, z), t, gate)

    def _vanilla(self, t: int, x: Array, h: Array) -> None:
        rnn, z = self.rnn, self._z(0, x, h)
        if rnn.activation is Activation.RELU and not rnn.linear:
            self.checker.want(("ReLU meets a negative sum", self.level, self.direction), (z.value < 0).any())
            self.checker.want(("ReLU meets a positive sum", self.level, self.direction), (z.value > 0).any())
            self._store("h", rectified(z, z * rnn.relu_slope), t)
        else:
            self._store("h", self.function(0, tanh if rnn.activation is Activation.TANH else logistic, z), t)

    def _lstm(self, t: int, x: Array, h: Array) -> None:
        c = self.before("c", t, self.c0)
        i, f = (self._gate(gate, self._z(gate, x, h, self.peek(gate, c)), t) for gate in (0, 1))
        g = self._gate(2, self._z(2, x, h), t)
        c = self.expect("c", Approx(f) * c + Approx(i) * g, t)
        o = self._gate(3, self._z(3, x, h, self.peek(2, c)), t)
        output = self.function(CELL_STATE, tanh, Approx(c)) * o
        if self.rnn.projection:
            self.expect("h", self._projected(self._store("unprojected", output, t)), t)
        else:
            self._store("h", output, t)

    def _projected(self, stored: Array) -> Approx | Quantized:
        if not (q := self.rnn.quantization):
            return Sum().product(stored, self.projection).total()
        # The data's scale cancels, so that many quotients are exact ties, which must round as defined.
        exact = (stored - q.zero) @ self.projection.value
        quotient = Approx(exact).as_f32() / self.checker.read("projection_scales")
        is_tie = (quotient.value % 1 == 0.5) & (exact.astype(np.float32) == exact)
        sure = Approx(quotient.value, np.where(is_tie, 0.0, quotient.error))
        return _quantized(self.checker, "h", sure, q)

    def _gru(self, t: int, x: Array, h: Array) -> None:
        u, r = (self._gate(gate, self._z(gate, x, h), t) for gate in (0, 1))
        state = real(self.rnn, h[:, : self.rnn.hidden])
        if self.rnn.cell is Cell.GRU:
            z = self._z(2, x, self._store("reset_h", state * r, t))
        else:
            recurrent = self.expect("recurrent", self._sum(2, self.bias[3], (h, self.u[2])), t)
            z = self._sum(2, self.bias[2], (x, self.w[2]), more=Approx(r) * recurrent)
        g, kept = self._gate(2, z, t), self.unattended(Approx(u), t)
        self._store("h", kept * state + (1.0 - kept) * g, t)
