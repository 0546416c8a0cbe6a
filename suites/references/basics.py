"""Zeroing, the mean squared error, a copy, and bare arithmetic."""

import numpy as np

from kernels.descriptors.basics import Arithmetic, Copy, MeanSquaredError, Zero
from suites.checking.approx import Approx, Array, Factor, Sum
from suites.checking.fill import Draw
from suites.checking.tape import Arrays, Tape


def fill(operation: Zero | MeanSquaredError | Copy, draw: Draw) -> Arrays:
    """Never zero, so that a missing zero shows, and a stray one."""
    return {name: draw.reals(tensor.shape) for name, tensor in operation.tensors().items() if name != "dst"}


def fill_arithmetic(arithmetic: Arithmetic, draw: Draw) -> Arrays:
    return {"src": draw.integers(arithmetic.tensors()["src"].shape, 1, 1 << 20).astype(np.float32)}


def run_zero(zero: Zero, tape: Tape) -> None:
    for row in range(zero.rows):
        values = tape.read("values", row)
        values[zero.margin :][: zero.first + row] = 0.0
        tape.expect("values", (row,), Approx(values))


def mean_squared_errors(desired: Array, actual: Array) -> Approx:
    """One for each row."""
    halves = (Approx(desired) - actual) * 0.5
    squares, count = halves * halves, actual.shape[1]
    total = Sum().product(squares.value, Factor(np.ones(count))).total()
    return Approx(total.value, total.error + np.sum(squares.error, axis=1)) / float(count)


def run_mean_squared_error(mse: MeanSquaredError, tape: Tape) -> None:
    for others in (slice(0, mse.slot), slice(mse.slot + 1, None)):
        tape.expect("slots", (others,), Approx(tape.read("slots", others)))
    mean = mean_squared_errors(*(tape.read(name).reshape(1, -1) for name in ("desired", "actual")))
    mean.term = mean.value / (mse.entries * mse.width)
    tape.expect("slots", (slice(mse.slot, mse.slot + 1),), mean)


def run_stream(stream: Copy | Arithmetic, tape: Tape) -> None:
    gain = stream.rounds if isinstance(stream, Arithmetic) else 0
    for row in range(stream.rows):
        tape.expect("dst", (row,), Approx(tape.read("src", row) + gain))
