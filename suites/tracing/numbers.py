"""The numbers of a traced expression, and the conversions between their types.

Each is an `Approx`. Floats have float64 values. Integers and bools keep numpy's own types, and have an error
only where they came of a rounding or a comparison that may go either way.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from suites.checking.accuracy import required
from suites.checking.approx import Approx, Array, Mask, derived, if_any, is_zero, rounded, undefined
from suites.checking.functions import compared, stepped
from suites.tracing.assumptions import assumed

# A kernel may compute a constant, as it does 1 / sqrt(d), or a table of them, as it does RoPE's frequencies.
# These are the accuracies of `sqrt` and `pow`.
_SCALAR_ULP, _ARRAY_ULP = 3.0, 16.0
_SHORT_BITS = 12  # f32 holds the product of two such numbers.
_SAMPLE = 8  # So many elements tell whether a test of them all is worth making.


class Untraceable(Exception):
    """A function cannot be traced with these arguments. The message says with which."""


def is_real(x: Approx) -> bool:
    return x.value.dtype.kind == "f"


def exactly(values: NDArray[Any], is_strict: bool = False) -> Approx:
    """The content of a tensor."""
    return Approx(values if values.dtype.kind in "iub" else values.astype(np.float64), 0.0, None, is_strict)


def number(operand: Any) -> Approx:
    """An operand, which may be a constant of the test."""
    if isinstance(operand, Approx):
        return operand
    if (values := np.asarray(operand)).dtype.kind in "iub":
        return Approx(values)
    if values.dtype.kind in "cOSU":
        raise Untraceable(f"of {type(operand).__name__ if values.dtype.kind == 'O' else values.dtype.name}")
    values = values.astype(np.float64)
    if holds(values) and not is_table(values):
        return Approx(values)
    ulp = _ARRAY_ULP if is_table(values) else _SCALAR_ULP
    return Approx(values, 2 * required().unit * ulp * np.abs(np.nan_to_num(values, posinf=0, neginf=0)))


def is_table(values: NDArray[Any]) -> bool:
    """Whether they are several floats that look like the results of a calculation, with all their digits."""
    if values.dtype.kind != "f" or not values.size:
        return False
    fractions = values[np.isfinite(values) & (values != np.rint(values))]
    return bool((values != values.flat[0]).any()) and not is_short(fractions)


def holds(values: Array) -> bool:
    """Whether the type of the kernel's arithmetic holds them all."""
    narrowed = values.astype(np.float16 if assumed().math == "f16" else np.float32)
    return np.array_equal(narrowed, values, equal_nan=True)


def is_short(values: Array) -> bool:
    """Whether all have so few digits that no grouping of a sum or a product of them rounds."""
    digits = (np.frexp(part)[0] * 2**_SHORT_BITS for part in (values.flat[:_SAMPLE], values))
    return all((part == np.rint(part)).all() for part in digits)


def real(operand: Any) -> Approx:
    """As a kernel has it for floating-point arithmetic."""
    if is_real(x := number(operand)):
        return x
    values = x.value.astype(np.float64)
    return derived(values, x.error, x) if holds(values) else rounded(values, x.error, x)


def promoted(values: NDArray[Any]) -> NDArray[Any]:
    """As in C, integers narrower than an `int` are computed as one."""
    return values.astype(np.int32) if values.dtype.kind in "iu" and values.itemsize < 4 else values


def truth(operand: Any) -> Approx:
    """Whether it is not zero."""
    if (x := number(operand)).value.dtype.kind == "b":
        return x
    return whole(compared(np.not_equal, x, Approx(np.zeros(()))), np.bool_)


def whole(x: Approx, dtype: DTypeLike) -> Approx:
    """Whole numbers in an integer type. Those beyond its range wrap around."""
    values = x.value.astype(np.int64) if is_real(x) else x.value
    return derived(values.astype(dtype), x.error, x)


def overflowing(exact: Array, dtype: DTypeLike) -> Mask | None:
    """Where hard data takes a number beyond an integer type. C defines that only for unsigned sums."""
    limits = np.iinfo(np.dtype(dtype).name)
    return if_any(~((limits.min <= exact) & (exact <= limits.max))) if required().hard_set else None


def unsure(x: Approx) -> Mask | None:
    """Where a kernel may have another integer or bool."""
    mask = np.broadcast_to((np.asarray(x.error) > 0) | (x.doubt is not None and x.doubt), x.value.shape)
    return mask if mask.any() else None


def converted(x: Approx, dtype: DTypeLike) -> Approx:
    """As `astype`. The kernel has to round there too."""
    if (target := np.dtype(dtype)).kind == "b":
        return truth(x)
    if target.kind in "iu":
        if is_real(x):
            x = stepped(np.trunc, x)
            x = derived(x.value, x.error, x, doubt=overflowing(x.value, target))
        return whole(x, target)
    if target.kind in "cOSU":
        raise Untraceable(f"to {target.name}")
    if target.itemsize >= 8:
        return x if is_real(x) else derived(x.value.astype(np.float64), x.error, x)
    if target.itemsize == 4 and assumed().math != "f64":
        return x if is_real(x) and (not is_zero(x.error) or holds(x.value)) else real(x).as_f32()
    x = stepped(lambda values: np.asarray(values).astype(target).astype(np.float64), real(x))
    return derived(x.value, x.error, x, doubt=undefined(x.value, x.error))


def reinterpreted(x: Approx, own: DTypeLike, dtype: DTypeLike) -> Approx:
    """As `view`, of a number whose type is `own`."""
    if unsure(x) is not None:
        raise Untraceable("of a number that is not exact")
    return exactly(np.ascontiguousarray(x.value, own).view(dtype))
