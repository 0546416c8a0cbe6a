"""One layer in one direction, as both passes of the reference see it."""

from collections.abc import Callable

from kernels.descriptors.rnn import Direction, Rnn
from suites.checking.approx import Approx, Array
from suites.checking.checker import Checker
from suites.checking.quantized import Quantized

ALL = slice(None)
CELL_STATE = 4  # A cell's functions are numbered by their gates, and an LSTM's cell state comes after those.


def real(rnn: Rnn, stored: Array) -> Approx:
    q = rnn.quantization
    return Approx(stored - q.zero) / q.scale if q else Approx(stored)


class RnnLayer:
    def __init__(self, rnn: Rnn, checker: Checker, level: int, direction: int) -> None:
        self.rnn, self.checker, self.level, self.direction = rnn, checker, level, direction
        forwards = direction == 0 and rnn.direction is not Direction.RIGHT_TO_LEFT
        self.times = list(range(rnn.steps) if forwards else reversed(range(rnn.steps)))
        self._tick = 1 if forwards else -1

    def read(self, name: str, *index: int | slice) -> Array:
        return self.checker.read(name, self.level, self.direction, *index)

    def expect(self, name: str, expected: Approx | Quantized, *index: int | slice) -> Array:
        return self.checker.expect(name, (self.level, self.direction, *index), expected)

    def expect_gate(self, name: str, expected: Approx, t: int, gate: int) -> Array:
        return self.expect(name, expected, t, ALL, gate)

    def function(self, number: int, usual: Callable[[Approx], Approx], z: Approx) -> Approx:
        return z * ((number + 1) * self.rnn.linear_step) if self.rnn.linear else usual(z)

    def peek(self, number: int, at: Array) -> Approx | None:
        """A product with one row of the peephole weights, if there are any."""
        return Approx(at) * self.read("weights_peephole", number) if self.rnn.peephole else None

    def unattended(self, value: Approx, t: int) -> Approx:
        if not self.rnn.attention:
            return value
        return value * (1.0 - real(self.rnn, self.checker.read("attention", t)))

    def x(self, t: int) -> Array:
        if self.level == 0:
            return self.checker.read("src_layer", t)
        return self.checker.read("h", self.level - 1, self.direction, t)

    def before(self, name: str, t: int, initial: str) -> Array:
        """`name` at the step that runs before t, or else the tensor `initial`."""
        return self.read(initial) if t == self.times[0] else self.read(name, t - self._tick)

    def after(self, name: str, t: int, final: str) -> Array:
        return self.read(final) if t == self.times[-1] else self.read(name, t + self._tick)
