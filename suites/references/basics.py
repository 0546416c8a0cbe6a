"""Zeroing, the mean squared error, a copy, and bare arithmetic."""

import numpy as np

from kernels.descriptors.basics import Arithmetic, Copy, MeanSquaredError, Zero
from suites.checking.approx import Approx, Array, Factor, Sum
from suites.checking.checker import Arrays, Checker
from suites.checking.random_data import RandomStream


def fill(operation: Zero | MeanSquaredError | Copy, draw: RandomStream) -> Arrays:
    """Never zero, so that a missing zero shows, and a stray one."""
    return {name: draw.reals(tensor.shape) for name, tensor in operation.tensors().items() if name != "dst"}


def fill_arithmetic(arithmetic: Arithmetic, draw: RandomStream) -> Arrays:
    return {"src": draw.integers(arithmetic.tensors()["src"].shape, 1, 1 << 20).astype(np.float32)}


def run_zero(zero: Zero, checker: Checker) -> None:
    for row in range(zero.rows):
        values = checker.read("values", row)
        values[zero.margin :][: zero.first + row] = 0.0
        checker.expect("values", (row,), Approx(values))


def mean_squared_errors(desired: Array, actual: Array) -> Approx:
    """One for each row."""
    halves = (Approx(desired) - actual) * 0.5
    squares, count = halves * halves, actual.shape[1]
    total = Sum().product(squares.value, Factor(np.ones(count))).total()
    return Approx(total.value, total.error + np.sum(squares.error, axis=1)) / float(count)


def run_mean_squared_error(mse: MeanSquaredError, checker: Checker) -> None:
    for others in (slice(0, mse.slot), slice(mse.slot + 1, None)):
        checker.expect("slots", (others,), Approx(checker.read("slots", others)))
    mean = mean_squared_errors(*(checker.read(name).reshape(1, -1) for name in ("desired", "actual")))
    mean.term = mean.value / (mse.entries * mse.width)
    checker.expect("slots", (slice(mse.slot, mse.slot + 1),), mean)


def run_stream(stream: Copy | Arithmetic, checker: Checker) -> None:
    gain = stream.rounds if isinstance(stream, Arithmetic) else 0
    for row in range(stream.rows):
        checker.expect("dst", (row,), Approx(checker.read("src", row) + gain))
