"""The two ends that all primitives share: reading ports a block at a time, and finishing a result."""

import itertools
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from kernels.descriptors.primitives.base import Accumulate, Apply, Function, Operator, Port, Primitive
from kernels.descriptors.tensor import DataType
from suites.checking.approx import Approx, Array
from suites.checking.checker import Checker
from suites.checking.exacting import Real, chosen, rounded
from suites.checking.quantized import Whole
from suites.checking.storage import codes_of, numbers_of
from suites.references.primitives.functions import OPERATORS, applied

Block = tuple[slice, ...]  # A slice for each axis.

CACHED = 1 << 15  # So many elements, with their bounds and temporaries, stay in a core's cache.
# Bounds are derived for f32. In f64 they shrink by 2^-29, and double for the reference's own rounding.
_IN_F64 = 2.0**-28


def blocks(shape: Sequence[int], whole: Collection[int] = (), most: int = CACHED) -> Iterator[Block]:
    """They cover the shape, with about `most` elements each. None cuts an axis that is to stay `whole`."""
    room = most
    for axis in whole:
        room //= max(1, shape[axis])
    cuts = []
    for axis, size in reversed(list(enumerate(shape))):
        step = size if axis in whole else min(size, max(1, room))
        room //= 1 if axis in whole else max(1, size)
        cuts.append([slice(None)] if step == size else [slice(i, i + step) for i in range(0, size, step)])
    return itertools.product(*reversed(cuts))


def shape_of(block: Block, port: Port) -> tuple[int, ...]:
    return tuple(len(range(size)[part]) for size, part in zip(port.shape, block, strict=True))


def narrowed_to(port: Port, block: Block) -> Block:
    """The part of a port that broadcasts to the block."""
    return tuple(part if size != 1 else slice(None) for part, size in zip(block, port.shape, strict=True))


def stored(checker: Checker, port: Port, block: Block, shape: Sequence[int] | None = None) -> Array:
    """The port's numbers for a block of `shape`, to which they broadcast."""
    groups = [
        full // size if size > 1 else 1 for size, full in zip(port.shape, shape or port.shape, strict=True)
    ]
    own, places = list(narrowed_to(port, block)), {}
    for axis, group in enumerate(groups):
        if group > 1:
            span = range(port.shape[axis] * group)[block[axis]]
            own[axis] = slice(span.start // group, -(-span.stop // group))
            places[axis] = np.arange(span.start, span.stop) // group - span.start // group
    if port.shape == checker.tensors[port.name].shape:
        numbers = checker.read(port.name, *own)
    else:
        numbers = checker.read(port.name).reshape(port.shape)[tuple(own)]
    for axis, indices in places.items():
        numbers = numbers.take(indices, axis)
    return numbers


def decoded(checker: Checker, port: Port, block: Block) -> Real:
    """What the port stands for."""
    x, own = Real(stored(checker, port, block)), narrowed_to(port, block)
    if port.zero:
        x -= stored(checker, port.zero, own, port.shape)
    return x * stored(checker, port.scale, own, port.shape) if port.scale else x


def combined(
    checker: Checker, operator: Operator, a: Real, b: Real, condition: Port | None, block: Block
) -> Real:
    return chosen(stored(checker, condition, block) != 0, a, b) if condition else OPERATORS[operator](a, b)


def _before(checker: Checker, result: Port, step: Accumulate, block: Block) -> Real:
    before = stored(checker, result, block)
    if step.dtype is not result.dtype:
        before = numbers_of(codes_of(before, result.dtype), step.dtype).astype(np.float64)
    return (Real(before) - float(step.zero)) * float(step.scale)


def _mean_size(numbers: Array) -> float:
    return float(np.abs(numbers).mean()) if numbers.size else 0.0


def finish(checker: Checker, op: Primitive, block: Block, x: Real, term: float = 0.0) -> Array:
    """States a block of the result, from what the primitive computed. `term` is a sum's mean term."""
    result = op.result
    for step in op.post_ops:
        if isinstance(step, Accumulate):
            x += _before(checker, result, step, block)
        elif isinstance(step, Apply):
            x = applied(step, x)
            term *= abs(step.alpha) if step.function is Function.LINEAR else step.function is Function.RELU
        else:
            operand = decoded(checker, step.operand, block)
            x = combined(checker, step.operator, x, operand, step.condition, block)
            shifts = step.operator in (Operator.ADD, Operator.SUB)
            term *= _mean_size(operand.value) if term and step.operator is Operator.MUL else shifts
    if result.scale:
        x /= (scale := stored(checker, result.scale, block, result.shape))
        term /= _mean_size(scale) or np.inf
    if result.zero:
        x += stored(checker, result.zero, block, result.shape)
    return expect(checker, op, result, block, x, term)


def expect(checker: Checker, op: Primitive, port: Port, block: Block, x: Real, term: float = 0.0) -> Array:
    """States a block of any output, and returns what it holds."""
    if op.is_double and any(one and one.dtype is not DataType.F64 for one in (port, op.operands()[0])):
        x = rounded(x.value, x.error, x.doubt)
    elif op.is_double:  # Where f32 would overflow, the bounds say nothing of f64.
        overflown = np.isinf(x.value)
        x = Real(
            x.value,
            x.error * _IN_F64 + np.abs(x.value) * 2.0**-52,
            x.doubt,
            overflown if overflown.any() else None,
        )
    shape = shape_of(block, port)
    x = Real(x.value if x.value.shape == shape else np.broadcast_to(x.value, shape), x.error, x.doubt)
    if port.dtype.is_integer:
        return checker.expect(port.name, block, Whole(x, op.rounding, port.dtype))
    x.term = np.asarray(term) if term else None
    return checker.expect(port.name, block, x)


def mean_term(x: Approx) -> float:
    return 0.0 if x.term is None else _mean_size(x.term)
