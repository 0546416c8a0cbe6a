"""Keeps whole numbers away from ties that no kernel can be held to.

A tenth of all integers times 0.1 lie on a tie, give or take the rounding of the product. Even integers never
do. So where many elements may round either way, the data moves to multiples of a number that avoids that.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.fused import FusedOperation
from kernels.descriptors.operation import Operand
from kernels.descriptors.post_ops import BinaryPostOp, Function, Operator, SumPostOp, Unary
from suites.checking.approx import Approx, Array
from suites.checking.checker import Checker, DryRun
from suites.checking.generated import Index
from suites.checking.quantized import Quantized
from suites.references.common.filler import Filler

# Powers of two avoid the ties of decimal factors, and odd numbers those of roots.
_MULTIPLES = (2, 3, 4, 6, 8, 7, 16, 20, 32)
_MOST_DOUBTFUL = 0.015  # Less than the checker allows, since only a sample is counted.
_SAMPLE = 4096
_EXACT = (Function.RELU, Function.ABS, Function.CLIP, Function.CLIP_V2, Function.LINEAR, Function.SQUARE)


class _SampleTaken(Exception):
    pass


class _Doubts(DryRun):
    """Counts the elements that may round either way, among the first few."""

    elements = doubtful = 0

    def expect(self, name: str, index: Index, expected: Approx | Quantized) -> Array:
        self.elements += expected.value.size
        if isinstance(expected, Quantized):
            self.doubtful += expected.doubtful
        elif expected.doubt is not None:
            self.doubtful += int(np.broadcast_to(expected.doubt, expected.value.shape).sum())
        if self.elements >= _SAMPLE:
            raise _SampleTaken
        return super().expect(name, index, expected)


def _given_numbers(op: FusedOperation) -> Iterator[float | None]:
    yield from (operand.scale.value for operand in op.operands() if operand and operand.scale)
    for step in op.post_ops:
        if isinstance(step, Unary):
            yield from (step.alpha, step.beta)
        else:
            yield step.scale if isinstance(step, SumPostOp) else step.operand.value


def may_have_ties(op: FusedOperation, *numbers: float) -> bool:
    """Whether it rounds to integers, after a step that is not exact. `numbers` are its own factors."""
    functions = {step.function for step in op.post_ops if isinstance(step, Unary)}
    if not (op.result.dtype.is_integer or Function.ROUND in functions):
        return False
    has_long_number = any(number and number * 256 % 1 for number in (*numbers, *_given_numbers(op)))
    return has_long_number or not functions <= {*_EXACT, Function.ROUND}


def _centres(op: FusedOperation, terms: Sequence[Operand], filler: Filler) -> Iterator[tuple[Operand, Any]]:
    """The terms, and the integers that post-ops add, each with the numbers that stand for zero."""
    for operand in terms:
        zeros = filler[operand.zero.name] if operand.zero else np.zeros(())
        for axis, (groups, size) in enumerate(zip(zeros.shape, operand.shape, strict=False)):
            zeros = zeros.repeat(size // groups, axis) if groups > 1 else zeros
        yield operand, zeros
    for step in op.post_ops:
        if isinstance(step, SumPostOp) and step.dtype is op.result.dtype and step.dtype.is_integer:
            yield op.result, step.zero
        elif isinstance(step, BinaryPostOp) and step.operand.dtype.is_integer:
            yield from [(step.operand, 0)] if step.operator in (Operator.ADD, Operator.SUB) else []


def _put_multiples(filler: Filler, operand: Operand, values: NDArray[Any], zeros: Any, multiple: int) -> None:
    """Numbers below the multiple keep their size by becoming rare."""
    counts = (values.astype(np.float64) - zeros) / multiple
    is_kept = filler.draw.integers(values.shape, 0, 2**16 - 1) < 2**16 * counts**2
    moved = np.where(np.abs(counts) < 1, np.sign(counts) * is_kept, np.rint(counts)) * multiple + zeros
    low, high = operand.dtype.limits
    filler.put(operand, moved + multiple * (moved < low) - multiple * (moved > high))


def avoid_ties(
    op: FusedOperation, terms: Sequence[Operand], filler: Filler, run: Callable[[Checker], None], exact: bool
) -> None:
    """Moves the `terms`, which hold whole numbers, if need be. `run` is the operation's reference."""

    def is_clear() -> bool:
        doubts = _Doubts(op.tensors, filler.inputs)
        doubts.exact = exact
        with suppress(_SampleTaken):
            run(doubts)
        return doubts.doubtful <= 1 + _MOST_DOUBTFUL * doubts.elements

    if not terms or is_clear():
        return
    drawn = dict(filler.inputs)
    for multiple in _MULTIPLES:
        for operand, zeros in _centres(op, terms, filler):
            _put_multiples(filler, operand, np.asarray(drawn[operand.name]), zeros, multiple)
        if is_clear():
            filler.narrowed = True  # Another set then has the low bits that this one lacks.
            return
    filler.inputs.update(drawn)
