"""The arithmetic of bounds: float64 values that know how far a correct f32 kernel may be from them.

A reference is written once in this arithmetic, and so derives the bound of every element as it goes.
Infinities and NaN are followed as a kernel would give them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suites.checking.accuracy import required
from suites.model.data_sets import HardSet

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Bound = Array | float

# Half the spacing of f32 numbers, relative to their size. An error of n ulp is at most 2n of these.
U = 2.0**-24
# OpenCL lets a device flush anything below this to zero.
TINY = 2.0**-126
_OVERFLOW = 2.0**128


class Approx:
    """Values with their bounds. `error` and `doubt` broadcast to the shape of `value`."""

    __slots__ = ("doubt", "error", "is_strict", "term", "terms", "value")
    __array_ufunc__ = None  # So that `array * approx` comes here.

    def __init__(
        self, value: Array, error: Bound = 0.0, doubt: Mask | None = None, is_strict: bool = False
    ) -> None:
        self.value, self.error = value, error
        self.doubt = doubt  # Where a kernel may give a number or none, so that anything is right.
        self.is_strict = is_strict  # See `strict`.
        self.term: Array | None = None  # For a sum: the size of its mean term.
        self.terms = 0  # For a sum: how many it has.

    def __getitem__(self, index: Any) -> "Approx":
        def part(array: Any) -> Any:
            return np.broadcast_to(array, self.value.shape)[index] if np.ndim(array) else array

        result = Approx(self.value[index], part(self.error), part(self.doubt), self.is_strict)
        result.term = part(self.term)
        return result

    def __neg__(self) -> "Approx":
        return derived(-self.value, self.error, self)

    def __abs__(self) -> "Approx":
        return derived(np.abs(self.value), self.error, self)

    def __add__(self, other: "Number") -> "Approx":
        if isinstance(other, float) and not other:
            return self
        other = _approx(other)
        return rounded(self.value + other.value, _plus(self.error, other.error), self, other)

    def __sub__(self, other: "Number") -> "Approx":
        if isinstance(other, float) and not other:
            return self
        other = _approx(other)
        return rounded(self.value - other.value, _plus(self.error, other.error), self, other)

    def __rsub__(self, other: "Number") -> "Approx":
        return _approx(other) - self

    def __mul__(self, other: "Number") -> "Approx":
        if isinstance(other, float) and other == 1:
            return self
        other = _approx(other)
        carried: Bound = 0.0
        if not is_zero(self.error):
            carried = self.error * _plus(np.abs(other.value), other.error)
        if not is_zero(other.error):
            carried = _plus(np.abs(self.value) * other.error, carried)
        return rounded(self.value * other.value, carried, self, other)

    def __truediv__(self, other: "Number") -> "Approx":
        other = _approx(other)
        quotient, least, carried, pole = self.value / other.value, np.abs(other.value), self.error, None
        if not is_zero(other.error):
            carried, least = _plus(np.abs(quotient) * other.error, carried), least - other.error
            pole = if_any((least <= 0) & (other.error > 0))
        carried = carried if is_zero(carried) else carried / least
        return rounded(quotient, carried, self, other, ulp=required().divide, doubt=pole)

    def __rtruediv__(self, other: "Number") -> "Approx":
        return _approx(other) / self

    __radd__ = __add__
    __rmul__ = __mul__

    @property
    def mean_term(self) -> float:
        """For sums: the size of the mean term of them all."""
        return 0.0 if self.term is None or not self.term.size else float(np.abs(self.term).mean())

    def reshaped(self, *shape: int) -> "Approx":
        return self.rearranged(lambda array: array.reshape(shape))

    def rearranged(self, move: Callable[[NDArray[Any]], NDArray[Any]]) -> "Approx":
        def whole(array: Any) -> Any:
            return move(np.broadcast_to(array, self.value.shape)) if np.ndim(array) else array

        return Approx(move(self.value), whole(self.error), whole(self.doubt), self.is_strict)

    def as_f32(self) -> "Approx":
        """After a conversion, as from a large integer."""
        return rounded(self.value, self.error, self)


Number = Approx | Array | float


def _approx(number: Number) -> Approx:
    return number if isinstance(number, Approx) else Approx(np.asarray(number, np.float64))


def strict(number: Number) -> Approx:
    """The number, for a kernel that must not round where it need not.

    Integers and short scales make ties common, and a tie must round as defined. So in all that is computed
    from this number, a step whose operands are exact, and whose result f32 holds, keeps a bound of 0.
    """
    if isinstance(number, Approx):
        return Approx(number.value, number.error, number.doubt, True)
    return Approx(np.asarray(number, np.float64), 0.0, None, True)


def constant(number: float) -> Approx:
    """A number that a kernel has to round to f32."""
    return Approx(np.asarray(number), U * abs(number))


def within(value: Array, ulp: Bound, of: Bound | None = None) -> Approx:
    """A value whose bound was derived by hand: so many ulp of its own size, or `of` another."""
    error = 2 * U * ulp * np.abs(value if of is None else of) + TINY
    return Approx(value, np.where(np.isfinite(value), error, 0.0))


def is_zero(error: Bound) -> bool:
    """Whether all elements are known to be exact, without a look at them."""
    return isinstance(error, float) and not error


def if_any(mask: Mask) -> Mask | None:
    return mask if mask.any() else None


def _plus(first: Bound, second: Bound) -> Bound:
    return first if is_zero(second) else second if is_zero(first) else first + second


def derived(value: Array, error: Bound, *operands: Approx, doubt: Mask | None = None) -> Approx:
    """A result with the given bound. It inherits the doubt and the strictness of its operands."""
    is_strict = False
    for operand in operands:
        is_strict |= operand.is_strict
        if operand.doubt is not None:
            doubt = operand.doubt if doubt is None else doubt | operand.doubt
    return Approx(value, error, doubt, is_strict)


def rounded(
    value: Array,
    carried: Bound,
    *operands: Approx,
    ulp: Bound = 1.0,
    exact: Mask | None = None,
    doubt: Mask | None = None,
) -> Approx:
    """The result of one step of that accuracy. `carried` is the error that its operands pass on.

    A sum or a product needs half an ulp, but gets a whole one, since `mad` may truncate and a compiler may
    regroup a formula.

    A strict step is exact where f32 holds the value. For a library function, `exact` says where instead.
    """
    result = derived(np.asarray(value), 0.0, *operands, doubt=doubt)
    value = result.value
    is_strict = result.is_strict and not required().hard_set
    if is_strict and (is_zero(carried) or not np.minimum.reduce(carried, None, initial=1.0) > 0):
        exact = value.astype(np.float32) == value if exact is None else exact
        exact = exact if is_zero(carried) else exact & (carried == 0)
        if exact.all():
            return result
    else:
        exact = None
    error = np.asarray(np.abs(value))
    if not is_zero(carried):
        error += carried
    is_ordinary = np.maximum.reduce(error, None, initial=0.0) < _OVERFLOW / 2
    error *= 2 * required().unit * ulp
    error += TINY
    if exact is not None:
        error *= ~exact
    if not is_zero(carried):
        error += carried
    result.error = error
    return result if is_ordinary else _with_overflow(result)


def _with_overflow(x: Approx) -> Approx:
    """What overflows is infinite. That and NaN have no error, nor has a number that came of them."""
    size = np.abs(x.value)
    edge = if_any(np.isfinite(x.value) & (np.abs(size - _OVERFLOW) <= x.error))
    value = np.where(size >= _OVERFLOW, np.copysign(np.inf, x.value), x.value)
    result = derived(value, np.where(np.isfinite(value) & np.isfinite(x.error), x.error, 0.0), x, doubt=edge)
    return derived(value, result.error, result, doubt=undefined(value, x.error))


def undefined(value: Array, error: Bound) -> Mask | None:
    """Where a hard data set leaves f32's range, so that sound methods may differ.

    A set that holds NaN or infinities on purpose defines those.
    """
    if not (hard_set := required().hard_set):
        return None
    mask = np.isfinite(value) & ~np.isfinite(error)
    mask = mask if hard_set is HardSet.NAN else mask | np.isnan(value)
    return if_any(mask if hard_set in (HardSet.MASKED, HardSet.INFINITE) else mask | np.isinf(value))


def where(condition: Mask, first: Number, second: Number, unsure: Mask | None = None) -> Approx:
    """As numpy's. Where the condition is `unsure`, either number is right."""
    first, second = _approx(first), _approx(second)
    error: Bound = 0.0
    if not (is_zero(first.error) and is_zero(second.error)):
        error = np.where(condition, first.error, second.error)
    if unsure is not None:
        either = np.abs(first.value - second.value) + np.maximum(first.error, second.error)
        error = np.where(unsure, either, error)
    return derived(np.where(condition, first.value, second.value), error, first, second)


def near(x: Approx, other: Number) -> Mask | None:
    """Where a kernel may put the two in the other order."""
    other = _approx(other)
    if is_zero(error := _plus(x.error, other.error)):
        return None
    return if_any((np.abs(x.value - other.value) <= error) & (error > 0))


def extreme(pick: Callable[[Array, Array], Array], x: Approx, other: Number) -> Approx:
    """`pick` is np.fmin or np.fmax, which pass over NaN."""
    other = _approx(other)
    value, error = pick(x.value, other.value), _plus(x.error, other.error)
    if not is_zero(error):
        apart = ~(np.abs(x.value - other.value) <= error)
        own = np.where(value == x.value, x.error, other.error)
        error = np.where(apart, own, np.maximum(x.error, other.error))
    return derived(value, error, x, other)
