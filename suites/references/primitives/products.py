"""References and data for matrix products and convolutions. They go through BLAS, a block at a time."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from kernels.descriptors.primitives.base import Port, Primitive
from kernels.descriptors.primitives.products import Convolution, FusedMatmul, Pass, Product
from kernels.descriptors.tensor import DataType
from suites.checking.approx import THIN, Array, Factor, Sum, U
from suites.checking.checker import Checker
from suites.checking.exacting import Real, real, rounded, total
from suites.checking.pieces import PIECE, multiplied, summed
from suites.references.primitives.data import Filler, aim, natural_size
from suites.references.primitives.edges import (
    CACHED,
    Block,
    blocks,
    decoded,
    expect,
    finish,
    mean_term,
    narrowed_to,
    shape_of,
    stored,
)
from suites.references.primitives.windows import met_by, taps_of_windows, with_outside

_HELD = 1 << 21  # Elements of a factor that are held in float64 at once.
_FEWEST_ROWS = 64  # With fewer, BLAS only waits for the other factor.
_LONG_SIDE = 1024  # Of a block of a thin product.
# Beyond these depths the smallest random term nears the bound, the spacing of the type, or a tie.
_DEEP = {DataType.F32: 4096, DataType.F64: 2**24, DataType.F16: 4096, DataType.BF16: 256}
_DEEP_FOR_FEW_BITS = 64


def is_deep(op: Primitive, depth: int) -> bool:
    return _DEEP.get(op.result.dtype, _DEEP_FOR_FEW_BITS) < depth <= 2**24


def fill(op: Product, filler: Filler, given: float = 0.0) -> None:
    """To reach the aim, drawn scales give way first, then floats, and the integers' range last.

    `given` is the size of a first factor that another operation computes.
    """
    ports = [op.second] if given else [op.first, op.second]
    depth = max(1, op.depth)
    one_signed = not any(port.dtype.limits[0] for port in (op.first, op.second))
    known = (given or 1.0) * (0.75 * depth if one_signed else math.sqrt(depth))
    drawn = [port.scale for port in ports if port.scale and port.scale.value is None]
    known *= math.prod(filler.scales(port.scale) for port in ports if port.scale not in drawn)
    natural = known * math.prod(map(natural_size, ports)) / 8 ** len(drawn)
    is_whole = op.is_whole and not (op.factored()[2] or (op.bias and not op.bias.dtype.is_integer))
    size = aim(op, natural, is_whole)

    change = size / natural
    for left, scale in zip(range(len(drawn), 0, -1), drawn, strict=True):
        change /= 8 * filler.scales(scale, change ** (1 / left) / 8)
    floats = [port for port in ports if not port.dtype.is_integer]
    for port in ports:
        yielding = floats or ports
        share = change ** (1 / len(yielding)) if port in yielding else 1.0
        filler.numbers(port, natural_size(port) * share, filler.zeros(port.zero))
    _fill_rest(op, filler, size / change if change > 1 and not floats else size)


def _fill_rest(op: Product, filler: Filler, size: float) -> None:
    if op.bias:
        filler.numbers(op.bias, max(size / 2, op.bias.dtype.is_integer), main=False)
    filler.attributes(op, size)
    if isinstance(op, Convolution) and op.then:
        fill(op.then, filler, size)


def exact_fill(op: Product, filler: Filler) -> bool:
    """Factors of ±1 and drawn scales that are powers of two, so that no order rounds a sum."""
    if op.is_whole or not is_deep(op, op.depth):
        return False
    size = math.sqrt(op.depth)
    for port in (op.first, op.second):
        signs = filler.draw.signs(port.shape)
        filler.put(port, signs if port.dtype.limits[0] else signs + 1)
        if port.zero:
            filler.put(port.zero, np.full(port.zero.shape, not port.dtype.limits[0], int))
    scales = [port.scale for port in (op.first, op.second) if port.scale]
    size *= math.prod(filler.scales(scale) for scale in scales if scale.value is not None)
    for scale in (scale for scale in scales if scale.value is None):
        power = 2.0 ** min(max(round(math.log2(aim(op, size) / size)), -6), 6)
        filler.put(scale, np.full(scale.shape, power))
        size *= power
    _fill_rest(op, filler, size)
    return True


class _Factor:
    """Numbers for BLAS, with their sizes where the sums are not exact."""

    def __init__(self, value: Array, is_exact: bool) -> None:
        self.value = value
        self.sized = None if is_exact else Factor(value)


class _Sums:
    """Sums of products, and what becomes of them."""

    def __init__(self, op: Product, checker: Checker, has_exact_data: bool) -> None:
        self._op, self._checker = op, checker
        self.first, self.second, self._scales = op.factored()
        self.is_exact = op.is_whole or has_exact_data
        factors = (self.first, self.second)
        inner = (float(checker.read(port.scale.name).max(initial=0.0)) for port in factors if port.scale)
        self._exact_term = math.prod(inner) if has_exact_data else 0.0
        # A factor that is shifted or scaled ahead of the sum is rounded there.
        self._early = sum(
            bool(port.scale) + bool(port.zero and not port.dtype.is_integer) for port in factors
        )

    def values(self, port: Port, block: Block) -> Array:
        x, own = stored(self._checker, port, block), narrowed_to(port, block)
        if port.zero:
            x -= stored(self._checker, port.zero, own, port.shape)
        if port.scale:
            x *= stored(self._checker, port.scale, own, port.shape)
        return x

    def factor(self, value: Array) -> _Factor:
        return _Factor(value, self.is_exact)

    def finish(self, block: Block, product: Sequence[Array]) -> None:
        """What `_product` gave, in the shape of that block of the result."""
        shape = product[0].shape
        for part in blocks(shape):
            spans = (
                range(size)[outer][inner]
                for size, outer, inner in zip(self._op.result.shape, block, part, strict=True)
            )
            self._finish(
                tuple(slice(span.start, span.stop) for span in spans), *(one[part] for one in product)
            )

    def _finish(self, block: Block, value: Array, magnitude: Array | None = None) -> None:
        op, checker = self._op, self._checker
        if magnitude is None:
            y, term = rounded(value, 0.0), self._exact_term
        else:
            bounded = Sum.of(
                value, magnitude, op.depth, 2 * U * self._early * magnitude if self._early else 0.0
            ).total()
            y, term = real(bounded), mean_term(bounded)
            if not magnitude.all():  # A window of padding alone gives exactly 0.
                y.error = np.where(magnitude, y.error, 0.0)
        for port in self._scales:
            y *= (scale := stored(checker, port, block, op.result.shape))
            term *= float(scale.mean()) if scale.size else 0.0
        finish(checker, op, block, y + decoded(checker, op.bias, block) if op.bias else y, term)


def _product(a: _Factor, b: _Factor) -> Sequence[Array]:
    """And that of the sizes, if they have any."""
    if a.sized and b.sized:
        return b.sized.times(a.value, a.sized.magnitude)
    return [multiplied(a.value, b.value)]


def matmul(op: FusedMatmul, checker: Checker) -> None:
    if not op.result.tensor.elements:
        return
    sums, everything = _Sums(op, checker, checker.exact), slice(None)
    *batches, rows, columns = op.result.shape
    if min(rows, columns) <= THIN and max(rows, columns) * op.depth > PIECE:
        _thin_matmul(op, sums)
        return
    width = min(columns, max(_FEWEST_ROWS, 4 * _HELD // max(1, op.depth)))
    height = max(_FEWEST_ROWS, 4 * CACHED // max(width, op.depth))
    each = max(rows * max(columns, op.depth), op.depth * columns)
    for matrices in blocks(batches, most=4 * CACHED // each):
        for (across,) in blocks([columns], most=width):
            wei = sums.factor(sums.values(sums.second, (*matrices, everything, across)))
            for (down,) in blocks([rows], most=height):
                src = sums.factor(sums.values(sums.first, (*matrices, down, everything)))
                sums.finish((*matrices, down, across), _product(src, wei))


def _thin_matmul(op: FusedMatmul, sums: _Sums) -> None:
    """Each number of the larger factor is used only a few times, so reading it is all the cost."""

    def terms(block: Block, span: slice) -> Sequence[Array]:
        *matrices, down, across = block
        src = sums.values(sums.first, (*matrices, down, span))
        return _product(sums.factor(src), sums.factor(sums.values(sums.second, (*matrices, span, across))))

    *batches, rows, columns = op.result.shape
    most = max(_LONG_SIDE, PIECE // op.depth)
    for parts in itertools.product(
        blocks(batches, most=1), *(blocks([n], most=most) for n in (rows, columns))
    ):
        block = tuple(itertools.chain(*parts))
        sums.finish(block, summed(partial(terms, block), op.depth, max(shape_of(block, op.result))))


def _patches(op: Convolution, sums: _Sums) -> Iterator[tuple[Block, _Factor]]:
    """Blocks of dst, each with what its windows meet of src: [group, window, tap and channel]."""
    space, pixels = [slide.windows for slide in op.slides], math.prod(slide.size for slide in op.slides)
    windows = max(_FEWEST_ROWS, _HELD // (op.groups * op.inputs * op.taps))
    for images, x in _images(op, sums, windows // max(op.windows, pixels // op.taps)):
        flat = x.reshape(len(x), op.groups, op.inputs, pixels).transpose(1, 0, 3, 2)
        flat = np.ascontiguousarray(with_outside(flat, 2))
        for part in blocks(space, most=windows):
            met = flat.take(taps_of_windows(op.slides, part), 2).reshape(op.groups, -1, op.taps * op.inputs)
            yield (images, slice(None), *part), sums.factor(met)


def _images(op: Convolution, sums: _Sums, most: int) -> Iterator[tuple[slice, Array]]:
    """The first factor, so many images at a time."""
    for (images,) in blocks([op.batch], most=most) if op.batch else ():
        yield images, sums.values(sums.first, _filled_up((images,), sums.first))


def _filled_up(block: Block, port: Port) -> Block:
    return (*block, *[slice(None)] * (len(port.shape) - len(block)))


def _weights(op: Convolution, sums: _Sums) -> Array:
    """[group, tap, input, output]."""
    weights = sums.values(sums.second, _filled_up((), sums.second))
    return weights.reshape(op.groups, op.outputs, op.inputs, op.taps).transpose(0, 3, 2, 1)


def convolution(op: Convolution, checker: Checker, is_fused: bool = False) -> None:
    sums = _Sums(op, checker, checker.exact and not is_fused)
    if op.direction is Pass.WEIGHTS:
        _weight_gradients(op, checker, sums)
    elif op.direction is Pass.DATA:
        _data_gradients(op, sums)
    else:
        _forward(op, sums)
    if op.then:
        convolution(op.then, checker, is_fused=True)


def _forward(op: Convolution, sums: _Sums) -> None:
    wei = sums.factor(_weights(op, sums).reshape(op.groups, op.depth, op.outputs))
    for part, met in _patches(op, sums):
        block = _filled_up(part, op.result)
        shape = shape_of(block, op.result)
        by_image = (op.groups, shape[0], -1, op.outputs)
        sums.finish(
            block, [one.reshape(by_image).transpose(1, 0, 3, 2).reshape(shape) for one in _product(met, wei)]
        )


def _data_gradients(op: Convolution, sums: _Sums) -> None:
    """Each tap hands diff_dst back to the positions that it met."""
    weights, taps = _weights(op, sums), list(np.ndindex(*(slide.taps for slide in op.slides)))
    windows, space = [slide.windows for slide in op.slides], [slide.size for slide in op.slides]
    widest = op.groups * max(op.inputs * math.prod(space), op.outputs * op.windows)
    for images, x in _images(op, sums, max(_HELD // widest, _FEWEST_ROWS // op.windows)):
        by_group = x.reshape(len(x), op.groups, op.outputs, op.windows).transpose(1, 2, 0, 3)
        diff = sums.factor(by_group.reshape(op.groups, op.outputs, -1))
        totals = np.zeros((1 if sums.is_exact else 2, op.groups, op.inputs, len(x), *space))
        for (some,) in blocks([op.taps], most=_HELD // (op.groups * op.inputs * len(x) * op.windows)):
            wei = sums.factor(weights[:, some].reshape(op.groups, -1, op.outputs))
            for into, handed in zip(totals, _product(wei, diff), strict=True):
                by_tap = handed.reshape(op.groups, -1, op.inputs, len(x), *windows).swapaxes(0, 1)
                for tap, terms in zip(taps[some], by_tap, strict=True):
                    inside, positions = met_by(op.slides, tap)
                    into[(..., *positions)] += terms[(..., *inside)]
        shape = (len(x), *op.result.shape[1:])
        sums.finish(
            _filled_up((images,), op.result), [np.moveaxis(one, 2, 0).reshape(shape) for one in totals]
        )


def _weight_gradients(op: Convolution, checker: Checker, sums: _Sums) -> None:
    totals = np.zeros((1 if sums.is_exact else 2, op.groups, op.outputs, op.taps * op.inputs))
    for block, met in _patches(op, sums):
        diff = sums.values(sums.second, block)
        diff = diff.reshape(len(diff), op.groups, op.outputs, -1).transpose(1, 2, 0, 3)
        for into, more in zip(
            totals, _product(sums.factor(diff.reshape(op.groups, op.outputs, -1)), met), strict=True
        ):
            into += more
    turned = [one.reshape(-1, op.taps, op.inputs).swapaxes(1, 2).reshape(op.result.shape) for one in totals]
    sums.finish(_filled_up((), op.result), turned)
    if op.diff_bias:
        axes = (0, *range(2, len(op.second.shape)))
        for block in blocks(op.second.shape, axes):
            y = total(Real(sums.values(sums.second, block)), axes)
            expect(checker, op, op.diff_bias, block, y, mean_term(y))
