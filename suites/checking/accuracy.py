"""The accuracy that OpenCL C requires of f32 functions, where it differs between the two profiles."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from suites.model.data_sets import HardSet


class Accuracy(NamedTuple):
    """Those of functions are in ulp."""

    divide: float
    exp: float  # And expm1.
    log: float
    log1p: float
    sqrt: float
    rsqrt: float
    flushed_f16: float  # A smaller f16 may become 0 as it is loaded or stored.
    unit: float = 2.0**-24  # The relative error of one rounding.
    hard_set: HardSet | None = None  # On such data, bounds allow for every sound method.
    on_matrix_units: bool = False  # The kernel has declared that its sums are truncated.


FULL = Accuracy(divide=2.5, exp=3, log=3, log1p=2, sqrt=3, rsqrt=2, flushed_f16=0.0)
EMBEDDED = Accuracy(divide=3, exp=4, log=4, log1p=4, sqrt=4, rsqrt=4, flushed_f16=2.0**-14)

_profiles = [FULL]  # For the whole process, since it has one device, and a reference uses several threads.


def required() -> Accuracy:
    return _profiles[-1]


@contextmanager
def _requiring(accuracy: Accuracy) -> Iterator[None]:
    _profiles.append(accuracy)
    try:
        yield
    finally:
        _profiles.pop()


@contextmanager
def of_profile(is_embedded: bool) -> Iterator[None]:
    """Bounds that are derived inside the block are those of that profile."""
    with _requiring(EMBEDDED if is_embedded else FULL):
        yield


def in_precision(unit: float) -> AbstractContextManager[None]:
    """The same, for a kernel that computes in another type than f32."""
    return _requiring(required()._replace(unit=unit))


def on_matrix_units(is_declared: bool = True) -> AbstractContextManager[None]:
    return _requiring(required()._replace(on_matrix_units=is_declared))


def on_hard_set(hard_set: HardSet | None) -> AbstractContextManager[None]:
    return _requiring(required()._replace(hard_set=hard_set))
