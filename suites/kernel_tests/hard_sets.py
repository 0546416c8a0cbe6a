"""The hard data sets that a Python test gets, as far as its tensors and its expressions define them."""

from collections.abc import Collection, Iterator, Set

import numpy as np

from kernels.descriptors.tensor import Role
from suites.checking.accuracy import on_hard_set
from suites.checking.checker import Arrays, DryRun
from suites.checking.hard_data import FINITE, OF_ROWS
from suites.kernel_tests.recording import Recording
from suites.kernel_tests.reference import TracedReference
from suites.kernel_tests.tensors import TestTensor
from suites.model.data_sets import HardSet
from suites.tracing.numbers import Untraceable

# Arithmetic in half precision has no room for the others.
_IN_HALF = {HardSet.ZEROS, HardSet.MASKED, HardSet.NAN, HardSet.INFINITE}
_EXPONENTIALS, _SUMS = {"np.exp", "np.exp2"}, {"np.sum", "np.add.reduce"}
_OF_ELEMENTS = {
    *(f"np.{f.__name__}" for f in vars(np).values() if isinstance(f, np.ufunc) and not f.signature),
    *(f"np.{name}" for name in ("where", "select", "clip", "polyval", "round", "nan_to_num")),
    "astype",
}
# These have no value for some numbers: an index must be in range and certain, and a view's bits exact.
_PARTIAL = {"indexing", "assignment", "view", "np.take", "np.take_along_axis", "np.add.at", "np.bincount"}


def _defined(recording: Recording) -> Set[HardSet]:
    statements = [each for expectation in recording.expectations.values() for each in expectation.statements]
    if recording.trace.depends_on_data or any(statement.tolerance for statement in statements):
        return set()
    sets = set(FINITE)
    if any(_EXPONENTIALS & each.expression.calls and _SUMS & each.expression.calls for each in statements):
        sets.add(HardSet.MASKED)  # It is a softmax, or of that family.
    if all(statement.defines_nan for statement in statements):
        sets |= {HardSet.NAN, HardSet.INFINITE}
    is_half = any("f16" in (each.assumptions.sums, each.assumptions.math) for each in statements)
    return sets & _IN_HALF if is_half else sets


def _calls(recording: Recording) -> set[str]:
    statements = (each for expectation in recording.expectations.values() for each in expectation.statements)
    return {name for each in statements for name in each.expression.calls}


def _has_values(recording: Recording, hard_set: HardSet, inputs: Arrays) -> bool:
    """It is known ahead of the launch, since the kernel too would use an index that is out of range."""
    tensors = {tensor.name: tensor.stored for tensor in recording.tensors.values()}
    try:
        with on_hard_set(hard_set):
            TracedReference(recording, inputs)(DryRun(tensors, inputs))
    except (IndexError, ValueError, Untraceable):
        return False
    return True


def _replaced(recording: Recording, hard_set: HardSet) -> list[TestTensor]:
    """The largest inputs that can hold the set. Integers with a domain are most often indices, and stay."""
    inputs = (
        tensor for tensor in recording.tensors.values() if tensor.role in (Role.INPUT, Role.ACCUMULATOR)
    )
    able = [t for t in inputs if hard_set in t.hard_sets and not (t.domain and t.stored.dtype.is_integer)]
    if hard_set in (HardSet.MASKED, HardSet.NAN, HardSet.INFINITE):
        able = [
            t for t in able if not t.domain or (hard_set is not HardSet.NAN and t.domain[0] == -float("inf"))
        ]
    largest = max((tensor.size for tensor in able), default=0)
    return [tensor for tensor in able if hard_set is HardSet.ENDS or tensor.size == largest]


def hard_sets(
    recording: Recording, usual: Arrays, wanted: Collection[HardSet]
) -> Iterator[tuple[HardSet, Arrays]]:
    calls = _calls(recording)
    for hard_set in filter(_defined(recording).__contains__, wanted):
        # With rows of one element, even a tensor of one axis gets all that a set holds.
        has_rows = hard_set in OF_ROWS or not calls <= _OF_ELEMENTS
        hard = {
            tensor.name: tensor.hard_values(hard_set, has_rows) for tensor in _replaced(recording, hard_set)
        }
        if hard and (calls.isdisjoint(_PARTIAL) or _has_values(recording, hard_set, {**usual, **hard})):
            yield hard_set, {**usual, **hard}
