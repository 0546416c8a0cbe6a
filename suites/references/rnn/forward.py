"""The forward pass. docs/benchdnn.md gives the formulas."""

import numpy as np

from kernels.descriptors.rnn import Activation, Cell, Direction, Quantization, Rnn
from kernels.descriptors.tensor import DataType
from suites.checking.approx import Approx, Array, Factor, Sum, logistic, relu, tanh
from suites.checking.quantized import Quantized
from suites.checking.tape import Tape
from suites.references.rnn.layer import ALL, Layer


def forward(rnn: Rnn, tape: Tape) -> None:
    for direction in range(rnn.directions):
        for level in range(rnn.layers):
            _Forward(rnn, tape, level, direction).run()

    for t in range(rnn.steps):
        tops = [tape.read("h", rnn.layers - 1, direction, t) for direction in range(rnn.directions)]
        if rnn.direction is not Direction.SUM:
            output = _converted(rnn, tape, np.concatenate(tops, axis=1), "h", "dst_layer")
        elif rnn.quantization:
            output = _converted(rnn, tape, np.minimum(tops[0] + tops[1], 255), "h", "dst_layer", addends=2)
        else:
            output = Approx(tops[0]) + tops[1]
        tape.expect("dst_layer", (t,), output)


def _converted(
    rnn: Rnn, tape: Tape, stored: Array, src: str, dst: str, addends: int = 1
) -> Approx | Quantized:
    """Numbers as tensor `src` stores them, as tensor `dst` must."""
    q, dtype = rnn.quantization, tape.tensors[dst].dtype
    if q is None or tape.tensors[src].dtype is dtype:
        return Approx(stored)
    if dtype is DataType.F32:
        return Approx(stored - addends * q.zero) / q.scale
    return Quantized(Approx(stored), q.scale, q.zero, q.rounding, dtype)


class _Forward(Layer):
    def run(self) -> None:
        rnn, gates = self.rnn, range(self.rnn.gates)
        self.w = [Factor(self.read("weights_layer", ALL, gate)) for gate in gates]
        self.u = [Factor(self.read("weights_iter", ALL, gate)) for gate in gates]
        self.bias = self.read("bias")
        self.h0, self.c0 = ("h0", "c0") if rnn.quantization else ("src_iter", "src_iter_c")
        if rnn.quantization:
            self._enter_int8()
        step = {Cell.VANILLA: self._vanilla, Cell.LSTM: self._lstm}.get(rnn.cell, self._gru)
        for t in self.times:
            step(t, self.x(t), self.before("h", t, self.h0))
        self._move(self.read("h", self.times[-1]), "h", "dst_iter")
        if rnn.cell is Cell.LSTM:
            self._move(self.read("c", self.times[-1]), "c", "dst_iter_c")

    def _move(self, stored: Array, src: str, dst: str) -> None:
        self.expect(dst, _converted(self.rnn, self.tape, stored, src, dst))

    def _enter_int8(self) -> None:
        state = self.read("src_iter")
        self._move(state, "src_iter", "h0")
        self._move(self.read("src_iter_c"), "src_iter_c", "c0")
        self.tape.want("src_layer exceeds s8", self.tape.read("src_layer").max() > 127)
        if (q := self.rnn.quantization) and q.src_iter is DataType.F32:
            scaled = state * q.scale
            self.tape.want("src_iter has a tie just above an even number", (scaled % 2 == 0.5).any())
            self.tape.want("src_iter saturates above", (scaled + q.zero > 256).any())
            self.tape.want("src_iter saturates below", (scaled + q.zero < -1).any())

    def _z(self, gate: int, x: Array, h: Array) -> Approx:
        if q := self.rnn.quantization:
            return self._z_int8(q, gate, x, h)
        return Sum().product(x, self.w[gate]).product(h, self.u[gate]).add(self.bias[gate]).total()

    def _z_int8(self, q: Quantization, gate: int, x: Array, h: Array) -> Approx:
        exact = (x - q.zero) @ self.w[gate].value + (h - q.zero) @ self.u[gate].value
        scales = self.tape.read("weights_scales")
        if q.per_channel:
            scales = scales.reshape(self.rnn.gates, -1)[gate]
        bias: Array = self.bias[gate]
        return Approx(exact).as_f32() / (Approx(scales) * q.scale) + bias

    def _vanilla(self, t: int, x: Array, h: Array) -> None:
        z = self._z(0, x, h)
        if self.rnn.activation is Activation.RELU:
            self.tape.want(("ReLU meets a negative sum", self.level, self.direction), (z.value < 0).any())
            self.tape.want(("ReLU meets a positive sum", self.level, self.direction), (z.value > 0).any())
            self.expect("h", relu(z, self.rnn.relu_slope), t)
        else:
            self.expect("h", tanh(z) if self.rnn.activation is Activation.TANH else logistic(z), t)

    def _lstm(self, t: int, x: Array, h: Array) -> None:
        i, f, g, o = (
            self.expect_gate("gates", function(self._z(gate, x, h)), t, gate)
            for gate, function in enumerate((logistic, logistic, tanh, logistic))
        )
        c = self.expect("c", Approx(f) * self.before("c", t, self.c0) + Approx(i) * g, t)
        new_h, q = tanh(Approx(c)) * o, self.rnn.quantization
        self.expect("h", Quantized(new_h, q.scale, q.zero, q.rounding, DataType.U8) if q else new_h, t)

    def _gru(self, t: int, x: Array, h: Array) -> None:
        u, r = (self.expect_gate("gates", logistic(self._z(gate, x, h)), t, gate) for gate in (0, 1))
        if self.rnn.cell is Cell.GRU:
            z = self._z(2, x, self.expect("reset_h", Approx(r) * h, t))
        else:
            recurrent = self.expect("recurrent", Sum().product(h, self.u[2]).add(self.bias[3]).total(), t)
            z = Sum().product(x, self.w[2]).add(self.bias[2]).add(Approx(r) * recurrent).total()
        g = self.expect_gate("gates", tanh(z), t, 2)
        self.expect("h", Approx(u) * h[:, : self.rnn.hidden] + (1.0 - Approx(u)) * g, t)
