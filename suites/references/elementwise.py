"""The references of the operations that work element by element."""

from collections.abc import Callable, Iterator, Sequence, Set
from typing import Any

import numpy as np

from kernels.descriptors.elementwise import Binary, Count, Eltwise, Prelu, Reorder, WeightedSum
from kernels.descriptors.fused import FusedOperation
from kernels.descriptors.operation import Operand
from kernels.descriptors.post_ops import Function, Operator
from kernels.descriptors.tensor import DataType
from suites.checking.approx import Approx, extreme, strict, where
from suites.checking.checker import Checker
from suites.checking.hard_data import FINITE, OF_ROWS
from suites.checking.quantized import integers_of, wrapped
from suites.checking.random_data import RandomStream
from suites.checking.storage import FORMATS, spacing
from suites.checking.sums import total
from suites.model.data_sets import HardSet
from suites.references.common.blocks import blocks, combined, decoded, encode, finish, narrowed_to
from suites.references.common.edge_cases import HALVES, SMALL_INTEGERS, UNUSUAL, among
from suites.references.common.filler import Filler
from suites.references.common.post_ops import OPERATORS, applied, slope
from suites.references.common.reference import EdgeCase, ElementwiseReference, Reference
from suites.references.common.sizing import ROOMY, aim, ceiling, natural_size

_PIECEWISE_LINEAR = (Function.RELU, Function.ABS, Function.LINEAR)
_SCALING = (Operator.MUL, Operator.DIV)
_OF_POSITIVES = (Function.LOG, Function.LOG1P, Function.SQRT, Function.RSQRT)
# Their equivalent formulas differ at infinity.
_PIECEWISE = (Operator.PRELU, Function.ELU, Function.HARDSWISH)
# Those that can leave the range of int32, or that differ there.
_IN_INT32: dict[Operator, Callable[..., Any]] = {
    Operator.ADD: np.add,
    Operator.SUB: np.subtract,
    Operator.MUL: np.multiply,
    Operator.DIV: np.floor_divide,
    Operator.SQUARED_DIFFERENCE: lambda a, b: np.square(a - b),
}
# Ties of f16 and of bf16 with an odd and an even neighbour below, and what lies just beside one.
_NARROW_TIES = [1 + odd / 2**bits + by / 2**23 for bits in (8, 11) for odd in (1, 3) for by in (-1, 0, 1)]
# Beyond each integer type, below f16's normal numbers, and ties of the quantised types.
_FAR = [70.0, 300.0, 6e4, 3e9, 3e-6, *(odd / steps for odd in (1, 3, 5) for steps in (2, 16, 1024))]


def _special_numbers(
    op: FusedOperation, step: Function | Operator | None, draw: RandomStream
) -> Iterator[EdgeCase]:
    """Ties, equal operands and zero; and where the types hold them, infinities and NaN."""
    sources = [operand for operand in op.own_operands() if operand.is_read]
    domains: list[Sequence[float]] = [SMALL_INTEGERS if "int32" in op.features else HALVES] * len(sources)
    if step in (*_OF_POSITIVES, Operator.POWER):
        domains[0] = [x for x in HALVES if x > 0]
    if step is Operator.DIV and "int32" not in op.features:
        domains[1] = [x for x in HALVES if x]
    yield {source: among(source, draw, reals) for source, reals in zip(sources, domains, strict=True)}
    converts = step is None and not op.result.zero  # In an integer type they then saturate, or give 0.
    types = [operand.dtype for operand in (sources if converts else (*sources, op.result))]
    if step not in _PIECEWISE and all(dtype is DataType.BOOL or not dtype.is_integer for dtype in types):
        yield {source: among(source, draw, UNUSUAL) for source in sources}


class EltwiseReference(ElementwiseReference[Eltwise]):
    @property
    def hard_inputs(self) -> Sequence[Operand]:
        op = self.op
        return [op.diff_dst if op.diff_dst and op.from_dst else op.data]

    @property
    def hard_sets(self) -> Set[HardSet]:
        """A slope jumps at 0, so it would depend on whether the device flushes a subnormal."""
        if self.op.diff_dst:
            return FINITE - OF_ROWS - {HardSet.SUBNORMAL}
        return (FINITE - OF_ROWS) | self.non_finite(self.op.step.function)

    @property
    def terms(self) -> Sequence[Operand]:
        return [self.op.diff_dst or self.op.data]

    @property
    def own_factors(self) -> Sequence[float]:
        return self.op.step.alpha, self.op.step.beta

    def fill(self, filler: Filler) -> None:
        """Numbers of several sizes, and those at which the function has a corner."""
        op = self.op
        step, operand, draw = op.step, op.data, filler.draw
        if op.int32:
            filler.int32(operand)
            size = 1.0
        elif operand.dtype.is_integer and step.function in _PIECEWISE_LINEAR:
            size = filler.source(op, operand, max(1, abs(step.alpha)), not (step.alpha % 1 or step.beta % 1))
        else:
            is_whole = operand.dtype.is_integer and not operand.scale
            size = max(4.0, abs(step.alpha), abs(step.beta)) if step.function.startswith("clip") else 4.0
            drawn = draw.reals(operand.shape, 1.5 * size)
            x = drawn * 0.5 ** draw.integers(operand.shape, 0, 0 if is_whole else 3)
            fractional = step.function is Function.POW and step.beta % 1
            if step.function in _OF_POSITIVES or fractional:
                x = np.abs(x) + is_whole
            elif step.function is not Function.POW or step.beta >= 1:
                draw.plant(x, (0.0, step.alpha, step.beta, 0.5, 1.5, -2.5))
            filler.store(operand, applied(step, strict(x)).value if op.from_dst else x)
        if op.diff_dst:
            filler.operand(op.diff_dst, 1.0)
        filler.attributes(op, size)

    def edge_cases(self, draw: RandomStream) -> Iterator[EdgeCase]:
        return _special_numbers(self.op, self.op.step.function, draw)

    def compute(self, checker: Checker) -> None:
        op = self.op
        for block in blocks(op.result.shape):
            x = decoded(checker, op.data, block)
            if op.diff_dst:
                y = decoded(checker, op.diff_dst, block) * slope(op.step, x, op.from_dst)
            else:
                y = applied(op.step, x)
            finish(checker, op, block, wrapped(integers_of(y)) if op.int32 else y)


class BinaryReference(ElementwiseReference[Binary]):
    @property
    def hard_inputs(self) -> Sequence[Operand]:
        return self.op.first, self.op.second

    @property
    def hard_sets(self) -> Set[HardSet]:
        return (FINITE - OF_ROWS) | self.non_finite(self.op.operator)

    @property
    def terms(self) -> Sequence[Operand]:
        return [self.op.first, *([] if self.op.operator in _SCALING else [self.op.second])]

    def fill(self, filler: Filler) -> None:
        op = self.op
        first, second, draw = op.first, op.second, filler.draw
        is_whole = all(operand.dtype.is_integer and not operand.scale for operand in (first, second))
        if op.int32:
            filler.int32(first)
            filler.int32(second)
            size = 1.0
        elif op.operator is Operator.POWER:
            filler.reals(first, np.abs(draw.reals(first.shape, 2.0)))
            size = filler.operand(second, 1.0)
        elif op.operator in _SCALING:
            # The second's typical effect, which the first makes up for.
            effect = filler.scales(second.scale) * (3.0 if second.dtype.is_integer else 1.0)
            filler.factors(second)
            if zero := filler.zeros(second.zero):
                filler.put(second, filler[second.name] + zero)
            is_product = op.operator is Operator.MUL
            size = filler.source(op, first, effect if is_product else 1 / effect, is_whole and is_product)
        else:
            scales = {side: (side.scale and side.scale.value) or 1.0 for side in (first, second)}
            natural = min(natural_size(side) * scale for side, scale in scales.items())
            size = natural if op.operator.is_comparison else aim(op, natural, is_whole)
            if first.dtype.is_integer or second.dtype.is_integer:
                size = max(size, min(ceiling(op), 8.0))
            for side in (first, second):
                filler.operand(side, size)
                if op.operator.is_comparison:  # Some must be equal.
                    few = draw.integers(side.shape, 1, 2) / scales[side]
                    filler.put(side, np.where(draw.signs(side.shape) > 0, few, filler[side.name]))
        filler.conditions(op.condition)
        filler.attributes(op, 1.0 if op.operator.is_comparison else size)

    def edge_cases(self, draw: RandomStream) -> Iterator[EdgeCase]:
        return _special_numbers(self.op, self.op.operator, draw)

    def compute(self, checker: Checker) -> None:
        op = self.op
        for block in blocks(op.result.shape):
            first, second = decoded(checker, op.first, block), decoded(checker, op.second, block)
            if op.int32 and op.operator in _IN_INT32:
                y = wrapped(_IN_INT32[op.operator](integers_of(first), integers_of(second)))
            else:
                y = combined(checker, op.operator, first, second, op.condition, block)
            finish(checker, op, block, y)


class PreluReference(ElementwiseReference[Prelu]):
    @property
    def hard_inputs(self) -> Sequence[Operand]:
        return [self.op.src]

    @property
    def hard_sets(self) -> Set[HardSet]:
        """The slope jumps at 0, so it would depend on whether the device flushes a subnormal."""
        return FINITE - OF_ROWS - ({HardSet.SUBNORMAL} if self.op.diff_dst else set())

    def fill(self, filler: Filler) -> None:
        op = self.op
        filler.factors(op.weights)
        size = filler.source(op, op.src, 3.0 if op.weights.dtype.is_integer else 1.0)
        if op.diff_dst:
            filler.draw.plant(x := filler[op.src.name].copy(), (0.0,))
            filler.put(op.src, x)
            filler.operand(op.diff_dst, 1.0)
        filler.attributes(op, size)

    def compute(self, checker: Checker) -> None:
        op = self.op
        for block in blocks(op.src.shape):
            x, slopes = decoded(checker, op.src, block), decoded(checker, op.weights, block)
            if op.diff_dst:
                diff = decoded(checker, op.diff_dst, block)
                finish(checker, op, block, where(x.value > 0, diff, diff * slopes))
            else:
                finish(checker, op, block, OPERATORS[Operator.PRELU](x, slopes))
            checker.want("src is below 0", (x.value < 0).any() or not op.src.dtype.limits[0])
        if op.diff_dst and op.diff_weights:
            axes = tuple(axis for axis, size in enumerate(op.weights.shape) if size == 1)
            for block in blocks(op.src.shape, axes):
                below = extreme(np.fmin, decoded(checker, op.src, block), 0.0)
                sums = total(below * decoded(checker, op.diff_dst, block), axes)
                encode(checker, op, op.diff_weights, narrowed_to(op.weights, block), sums, sums.mean_term)


class ReorderReference(ElementwiseReference[Reorder]):
    @property
    def terms(self) -> Sequence[Operand]:
        return [self.op.src]

    def fill(self, filler: Filler) -> None:
        op = self.op
        if op.int32:
            filler.int32(op.src)
            return
        size = filler.source(op, op.src, is_whole=True)
        if not (op.src.scale or op.result.scale or op.post_ops) and op.result.elements >= 32:
            _plant_hard_numbers(filler, op.src, op.result.dtype, size)
        filler.attributes(op, size)

    def edge_cases(self, draw: RandomStream) -> Iterator[EdgeCase]:
        src = self.op.src
        if src.dtype is DataType.S32:  # Beyond these it would be rounded on its way through f32.
            yield {src: among(src, draw, [*SMALL_INTEGERS, -(2**24), 2**24 - 1, 70001, -301])}
        else:
            largest = 6e4 if src.dtype in FORMATS else np.inf
            reals = [sign * x for x in (*_NARROW_TIES, *_FAR) for sign in (1, -1) if x <= largest]
            yield {src: among(src, draw, [0.0, *reals])}
        yield from _special_numbers(self.op, None, draw)

    def compute(self, checker: Checker) -> None:
        op = self.op
        for block in blocks(op.result.shape):
            finish(checker, op, block, decoded(checker, op.src, block))
        for operand, factor in op.compensations:
            axes = tuple(axis for axis, size in enumerate(operand.shape) if size == 1)
            for block in blocks(op.result.shape, axes):
                sums = total(decoded(checker, op.result.unscaled(), block), axes)
                encode(checker, op, operand, narrowed_to(operand, block), sums * float(factor))


def _plant_hard_numbers(filler: Filler, source: Operand, dtype: DataType, size: float) -> None:
    """Ties of the result's type, numbers that it saturates or overflows at, and its smallest."""
    if dtype.is_integer:
        hard = [0.5, 1.5, 2.5, -0.5, -1.5, *(2 * limit + 1 for limit in dtype.limits)]
    elif dtype is DataType.F4_E2M1:
        hard = [0.25, -0.75, 1.25, -1.75, 2.5, -3.5, 5.0, -7.0, 100.0]
    elif dtype in FORMATS and dtype is not DataType.BF16:
        step = float(spacing(np.array(1.0), dtype))
        tiny = FORMATS[dtype].smallest_normal * step
        hard = [1 + step / 2, -1 - 1.5 * step, tiny, 2.5 * tiny, dtype.limits[0], 2 * dtype.limits[1]]
    else:
        hard = [1 + 2.0**-8, -1 - 3 * 2.0**-8, 0.0, size * ROOMY]
    if source.dtype in (DataType.F8_E5M2, DataType.F8_E4M3):  # Each has its own codes for it.
        hard.append(np.nan)
    values = filler[source.name].astype(np.float64)
    filler.draw.plant(values, hard)
    filler.put(source, values)


class WeightedSumReference(ElementwiseReference[WeightedSum]):
    @property
    def terms(self) -> Sequence[Operand]:
        return self.op.sources

    @property
    def own_factors(self) -> Sequence[float]:
        return self.op.weights

    def fill(self, filler: Filler) -> None:
        op = self.op
        pairs = list(zip(op.sources, op.weights, strict=True))
        is_whole = all(operand.dtype.is_integer and not weight % 1 for operand, weight in pairs)
        natural = min(natural_size(operand) * (abs(weight) or 1.0) for operand, weight in pairs)
        size = aim(op, max(natural, 8.0), is_whole) / len(pairs) ** 0.5
        for operand, weight in pairs:
            filler.operand(operand, size / (abs(weight) or 1.0))
        filler.attributes(op, size)

    def compute(self, checker: Checker) -> None:
        op = self.op
        for block in blocks(op.result.shape):
            pairs = zip(op.sources, op.weights, strict=True)
            terms = [decoded(checker, operand, block) * float(weight) for operand, weight in pairs]
            finish(checker, op, block, sum(terms[1:], terms[0]))


class CountReference(Reference[Count]):
    def compute(self, checker: Checker) -> None:
        checker.expect("dst", (), Approx(np.arange(self.op.length, dtype=np.float64)))


REFERENCES = {
    Eltwise: EltwiseReference,
    Binary: BinaryReference,
    Prelu: PreluReference,
    Reorder: ReorderReference,
    WeightedSum: WeightedSumReference,
    Count: CountReference,
}
