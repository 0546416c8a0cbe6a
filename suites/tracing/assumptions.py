"""What a test declares about its kernel's arithmetic. Bounds are derived under it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from suites.checking.accuracy import in_precision, on_matrix_units

SUMS = ("f32", "f16", "matrix")
MATH = ("f32", "native", "f16")
NATIVE = tuple("divide reciprocal sqrt power exp exp2 expit tanh log log2 log10 sin cos tan".split())
# The relative error of one rounding. Half of f64's allows for the reference's own.
UNITS = {"f64": 2.0**-52, "f32": 2.0**-24, "native": 2.0**-24, "matrix": 2.0**-24, "f16": 2.0**-11}
HALF_TINY = 2.0**-24  # The spacing of the smallest f16 numbers.


class Assumptions(NamedTuple):
    sums: str = "f32"  # The type of the accumulators. "matrix" is f32 in matrix units, which truncate.
    math: str = "f32"  # That of every other step. "native" is f32 with the `native_` functions.
    native: tuple[str, ...] = ()  # Single ones of NATIVE, where `math` does not say that all are.

    def is_native(self, function: str) -> bool:
        return function in (NATIVE if self.math == "native" else self.native)


_stack = [Assumptions()]


def assumed() -> Assumptions:
    return _stack[-1]


@contextmanager
def assuming(assumptions: Assumptions) -> Iterator[None]:
    _stack.append(assumptions)
    try:
        with in_precision(UNITS[assumptions.math]), on_matrix_units(assumptions.sums == "matrix"):
            yield
    finally:
        _stack.pop()
