"""References and data for the primitives that work element by element."""

import numpy as np

from kernels.descriptors.primitives.base import COMPARISONS, Function, Operator, Port
from kernels.descriptors.primitives.maps import Binary, Concat, Eltwise, Reorder, WeightedSum
from kernels.descriptors.tensor import DataType
from suites.checking.checker import Checker
from suites.checking.exacting import Real, total
from suites.checking.storage import FORMATS, spacing
from suites.references.primitives.data import ROOMY, Filler, aim, ceiling, natural_size
from suites.references.primitives.edges import blocks, combined, decoded, expect, finish, narrowed_to
from suites.references.primitives.functions import applied, slope

_PIECEWISE_LINEAR = (Function.RELU, Function.ABS, Function.LINEAR)


def fill_eltwise(op: Eltwise, filler: Filler) -> None:
    """Numbers of several sizes, and those at which the function has a corner."""
    step, port, draw = op.step, op.data, filler.draw
    if port.dtype.is_integer and step.function in _PIECEWISE_LINEAR:
        size = filler.source(
            op, port, max(1.0, abs(step.alpha)), is_whole=not (step.alpha % 1 or step.beta % 1)
        )
    else:
        size = max(4.0, abs(step.alpha), abs(step.beta)) if step.function.startswith("clip") else 4.0
        x = draw.reals(port.shape, 1.5 * size) * 0.5 ** draw.integers(
            port.shape, 0, 3 * (not port.dtype.is_integer)
        )
        fractional = step.function is Function.POW and step.beta % 1
        if step.function in (Function.LOG, Function.SQRT) or fractional:
            x = np.abs(x) + port.dtype.is_integer
        elif step.function is not Function.POW or step.beta >= 1:
            draw.plant(x, (0.0, step.alpha, step.beta, 0.5, 1.5, -2.5))
        filler.put(port, applied(step, Real(x)).value if op.from_dst else x)
    if op.diff_dst:
        filler.operand(op.diff_dst, 1.0)
    filler.attributes(op, size)


def eltwise(op: Eltwise, checker: Checker) -> None:
    for block in blocks(op.result.shape):
        x = decoded(checker, op.data, block)
        if op.diff_dst:
            y = decoded(checker, op.diff_dst, block) * slope(op.step, x, op.from_dst)
        else:
            y = applied(op.step, x)
        finish(checker, op, block, y)


def fill_binary(op: Binary, filler: Filler) -> None:
    first, second, draw = op.first, op.second, filler.draw
    is_whole = all(port.dtype.is_integer and not port.scale for port in (first, second))
    if op.operator in (Operator.MUL, Operator.DIV):
        # The second's typical effect, which the first makes up for.
        effect = filler.scales(second.scale) * (3.0 if second.dtype.is_integer else 1.0)
        filler.factors(second)
        filler.zeros(second.zero)
        is_product = op.operator is Operator.MUL
        size = filler.source(op, first, effect if is_product else 1 / effect, is_whole and is_product)
    else:
        natural = min(
            natural_size(port) * ((port.scale and port.scale.value) or 1.0) for port in (first, second)
        )
        size = natural if op.operator in COMPARISONS else aim(op, natural, is_whole)
        size = max(size, min(ceiling(op), 8.0)) if first.dtype.is_integer or second.dtype.is_integer else size
        for port in (first, second):
            filler.operand(port, size)
            if op.operator in COMPARISONS:  # Some must be equal.
                few = draw.integers(port.shape, 1, 2) / ((port.scale and port.scale.value) or 1.0)
                filler.put(port, np.where(draw.signs(port.shape) > 0, few, filler.inputs[port.name]))
    filler.conditions(op.condition)
    filler.attributes(op, 1.0 if op.operator in COMPARISONS else size)


def binary(op: Binary, checker: Checker) -> None:
    for block in blocks(op.result.shape):
        first, second = decoded(checker, op.first, block), decoded(checker, op.second, block)
        finish(checker, op, block, combined(checker, op.operator, first, second, op.condition, block))


def _plant_hard_numbers(filler: Filler, source: Port, dtype: DataType, size: float) -> None:
    """Ties of the result's type, numbers that it saturates or overflows at, and its smallest."""
    if dtype.is_integer:
        hard = [0.5, 1.5, 2.5, -0.5, -1.5, *(2 * limit + 1 for limit in dtype.limits)]
    elif dtype in FORMATS and dtype is not DataType.BF16:
        step = float(spacing(np.array(1.0), dtype))
        tiny = FORMATS[dtype].smallest_normal * step
        hard = [1 + step / 2, -1 - 1.5 * step, tiny, 2.5 * tiny, dtype.limits[0], 2 * dtype.limits[1]]
    else:
        hard = [1 + 2.0**-8, -1 - 3 * 2.0**-8, 0.0, size * ROOMY]
    values = filler.inputs[source.name].astype(np.float64)
    filler.draw.plant(values, hard)
    filler.put(source, values)


def fill_reorder(op: Reorder, filler: Filler) -> None:
    size = filler.source(op, op.src, is_whole=True)
    if not (op.src.scale or op.result.scale or op.post_ops) and op.result.tensor.elements >= 32:
        _plant_hard_numbers(filler, op.src, op.result.dtype, size)
    filler.attributes(op, size)


def reorder(op: Reorder, checker: Checker) -> None:
    for block in blocks(op.result.shape):
        finish(checker, op, block, decoded(checker, op.src, block))
    for port, factor in op.compensations:
        axes = tuple(axis for axis, size in enumerate(port.shape) if size == 1)
        for block in blocks(op.result.shape, axes):
            sums = total(decoded(checker, op.result.unscaled(), block), axes)
            expect(checker, op, port, narrowed_to(port, block), sums * float(factor))


def fill_sum(op: WeightedSum, filler: Filler) -> None:
    pairs = list(zip(op.sources, op.weights, strict=True))
    is_whole = all(port.dtype.is_integer and not weight % 1 for port, weight in pairs)
    natural = min(natural_size(port) * (abs(weight) or 1.0) for port, weight in pairs)
    size = aim(op, max(natural, 8.0), is_whole) / len(pairs) ** 0.5
    for port, weight in pairs:
        filler.operand(port, size / (abs(weight) or 1.0))
    filler.attributes(op, size)


def weighted_sum(op: WeightedSum, checker: Checker) -> None:
    for block in blocks(op.result.shape):
        terms = [
            decoded(checker, port, block) * float(w) for port, w in zip(op.sources, op.weights, strict=True)
        ]
        finish(checker, op, block, sum(terms[1:], terms[0]))


def fill_concat(op: Concat, filler: Filler) -> None:
    filler.attributes(op, max(filler.source(op, port, is_whole=True) for port in op.sources))


def concat(op: Concat, checker: Checker) -> None:
    start = 0
    for port in op.sources:
        for block in blocks(port.shape):
            along = range(start, start + port.shape[op.axis])[block[op.axis]]
            shifted = (*block[: op.axis], slice(along.start, along.stop), *block[op.axis + 1 :])
            finish(checker, op, shifted, decoded(checker, port, block))
        start += port.shape[op.axis]
