"""What fused references share: reading operands a block at a time, and finishing a block of the result."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from kernels.descriptors.fused import FusedOperation
from kernels.descriptors.operation import Operand
from kernels.descriptors.post_ops import Function, Operator, SumPostOp, Unary
from kernels.descriptors.tensor import DataType, Rounding
from suites.checking.accuracy import required
from suites.checking.approx import Approx, Array, derived, extreme, if_any, strict, undefined, where
from suites.checking.checker import Checker
from suites.checking.functions import compared
from suites.checking.quantized import Quantized
from suites.checking.storage import as_loaded, codes_of, numbers_of
from suites.checking.sums import started_from
from suites.references.common.computed_scales import block_shape, wanted_scales
from suites.references.common.dropout import dropped, kept_in
from suites.references.common.post_ops import OPERATORS, applied

Block = tuple[slice, ...]  # A slice for each axis.

CACHED = 1 << 15  # So many elements, with their bounds and temporaries, stay in a core's cache.
# Bounds are derived for f32. In f64 they shrink by 2^-29, and double for the reference's own rounding.
_IN_F64 = 2.0**-28
_JUMPING = {Function.ROUND, *(operator for operator in Operator if operator.is_comparison)}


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


def all_of(operand: Operand, *leading: slice) -> Block:
    """The block with those parts of its leading axes, and the whole of the others."""
    return (*leading, *[slice(None)] * (len(operand.shape) - len(leading)))


def shape_of(block: Block, operand: Operand) -> tuple[int, ...]:
    return tuple(len(range(size)[part]) for size, part in zip(operand.shape, block, strict=True))


def narrowed_to(operand: Operand, block: Block) -> Block:
    """The part of an operand that broadcasts to the block."""
    return tuple(part if size != 1 else slice(None) for part, size in zip(block, operand.shape, strict=True))


def stored(checker: Checker, operand: Operand, block: Block, shape: Sequence[int] | None = None) -> Array:
    """The operand's numbers for a block of `shape`, to which they broadcast."""
    own, places = list(narrowed_to(operand, block)), {}
    for axis, (size, full) in enumerate(zip(operand.shape, shape or operand.shape, strict=True)):
        if size > 1 and (group := full // size) > 1:
            span = range(size * group)[block[axis]]
            own[axis] = slice(span.start // group, -(-span.stop // group))
            places[axis] = np.arange(span.start, span.stop) // group - span.start // group
    if operand.shape == checker.tensors[operand.name].shape:
        numbers = checker.read(operand.name, *own)
    else:
        numbers = checker.read(operand.name).reshape(operand.shape)[tuple(own)]
    for axis, indices in places.items():
        numbers = numbers.take(indices, axis)
    return np.minimum(numbers, 1.0) if operand.dtype is DataType.BOOL else numbers


def decoded(checker: Checker, operand: Operand, block: Block | None = None) -> Approx:
    """What the operand stands for, by default as a whole."""
    block = all_of(operand) if block is None else block
    x, own = as_loaded(strict(stored(checker, operand, block)), operand.dtype), narrowed_to(operand, block)
    if operand.zero:
        x -= stored(checker, operand.zero, own, operand.shape)
    return x * stored(checker, operand.scale, own, operand.shape) if operand.scale else x


def combined(
    checker: Checker, operator: Operator, a: Approx, b: Approx, condition: Operand | None, block: Block
) -> Approx:
    if condition:
        return where(decoded(checker, condition, block).value != 0, a, b)
    return OPERATORS[operator](a, b)


def _before(checker: Checker, result: Operand, step: SumPostOp, block: Block) -> Approx:
    before = stored(checker, result, block)
    if step.dtype is not result.dtype:
        before = numbers_of(codes_of(before, result.dtype), step.dtype).astype(np.float64)
    return (strict(before) - float(step.zero)) * float(step.scale)


def _added(x: Approx, addend: Approx) -> Approx:
    y = x + addend
    if required().hard_set and x.terms:
        y = derived(y.value, y.error + started_from(x.terms, addend, required().unit), y)
        y.terms = x.terms
    return y


def _mean_size(numbers: Array) -> float:
    return float(np.abs(numbers).mean()) if numbers.size else 0.0


def finish(
    checker: Checker,
    op: FusedOperation,
    block: Block,
    x: Approx,
    term: float = 0.0,
    given: Mapping[str, Approx] = {},
) -> Array:
    """States a block of the result, from what the operation computed.

    `term` is a sum's mean term. `given` has the numbers of post-ops' operands that do not broadcast to it.
    """
    result = op.result
    if op.dropout:
        x, terms = dropped(x, kept_in(checker, op.dropout, result.shape, block), op.dropout), x.terms
        x.terms = terms
    for step in op.post_ops:
        if isinstance(step, SumPostOp):
            x = _added(x, _before(checker, result, step, block))
        elif isinstance(step, Unary):
            x = applied(step, x)
            term *= abs(step.alpha) if step.function is Function.LINEAR else step.function is Function.RELU
        else:
            operand = given.get(step.operand.name) or decoded(checker, step.operand, block)
            is_added = step.operator is Operator.ADD
            x = (
                _added(x, operand)
                if is_added
                else combined(checker, step.operator, x, operand, step.condition, block)
            )
            shifts = step.operator in (Operator.ADD, Operator.SUB)
            term *= _mean_size(operand.value) if term and step.operator is Operator.MUL else shifts
        if op.is_double and step.kind in _JUMPING:  # The height of a jump does not shrink with the bounds.
            x = derived(x.value, x.error, x, doubt=if_any(np.broadcast_to(x.error, x.value.shape) > 0))
    if op.scaling and result.scale:
        x, term = _over_computed_scales(checker, op, result.scale, block, x, term)
        result = result.unscaled()
    return encode(checker, op, result, block, x, term)


def _over_computed_scales(
    checker: Checker, op: FusedOperation, scales: Operand, block: Block, x: Approx, term: float
) -> tuple[Approx, float]:
    """It states the scales, and goes on with those that the device wrote."""
    shape = shape_of(block, op.result)
    wanted = wanted_scales(op, scales, derived(np.broadcast_to(x.value, shape), x.error, x))
    spans = (range(size)[part] for size, part in zip(op.result.shape, block, strict=True))
    own = (slice(span.start // n, span.stop // n) for span, n in zip(spans, block_shape(op), strict=True))
    checker.expect(scales.name, tuple(own), wanted)
    written, (low, high) = stored(checker, scales, block, op.result.shape), op.result.dtype.limits
    x = extreme(np.fmin, extreme(np.fmax, x / written, low), high)
    if wanted.doubt is not None:
        unknown = wanted.doubt
        for axis, size in enumerate(block_shape(op)):
            unknown = unknown.repeat(size, axis)
        x = derived(x.value, x.error, x, doubt=unknown)
    return x, term / (_mean_size(written) or np.inf)


def encode(
    checker: Checker, op: FusedOperation, output: Operand, block: Block, x: Approx, term: float = 0.0
) -> Array:
    """States a block of any output, from the real numbers that it stands for. Returns what it holds."""
    zero: Array | float = 0.0
    if output.scale:
        x /= (scale := stored(checker, output.scale, block, output.shape))
        term /= _mean_size(scale) or np.inf
    if output.zero and op.rounding is Rounding.NEAREST_AWAY and output.dtype.is_integer:
        zero = stored(checker, output.zero, block, output.shape)
    elif output.zero:
        x += stored(checker, output.zero, block, output.shape)
    if output.dtype is DataType.BOOL:
        x = compared(np.not_equal, x, strict(0.0))
    elif op.is_double:
        x = _in_f64(op, output, x)
    shape = shape_of(block, output)
    x = derived(x.value if x.value.shape == shape else np.broadcast_to(x.value, shape), x.error, x)
    if output.dtype.is_rounded:
        x = derived(x.value, x.error, x, doubt=undefined(x.value, x.error))
        return checker.expect(output.name, block, Quantized(x, op.rounding, output.dtype, zero))
    x.term = np.asarray(term) if term else None
    return checker.expect(output.name, block, x)


def _in_f64(op: FusedOperation, output: Operand, x: Approx) -> Approx:
    if any(operand.dtype is not DataType.F64 for operand in (output, op.own_operands()[0])):
        return x.as_f32()
    # Where f32 would overflow, the bounds say nothing of f64.
    doubt = if_any(np.isinf(x.value))
    return derived(x.value, x.error * _IN_F64 + np.abs(x.value) * 2.0**-52, x, doubt=doubt)
