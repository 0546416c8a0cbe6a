"""References and data for matrix products and convolutions. They go through BLAS, a block at a time."""

import math
from collections.abc import Iterator

import numpy as np

from kernels.descriptors.primitives.base import Port, Primitive
from kernels.descriptors.primitives.products import Convolution, FusedMatmul, Pass, Product
from kernels.descriptors.tensor import DataType
from suites.checking.approx import Array, Factor, Sum, U
from suites.checking.exacting import Real, real, rounded, total
from suites.checking.tape import Tape
from suites.references.primitives.data import Filling, aim, natural_size
from suites.references.primitives.edges import (
    CACHED,
    Block,
    blocks,
    decoded,
    expect,
    finish,
    mean_term,
    stored,
)
from suites.references.primitives.windows import taps_of_windows, windows_of_taps, with_outside

_HELD = 1 << 21  # Elements of a factor that are held in float64 at once.
_FEWEST_ROWS = 64  # With fewer, BLAS only waits for the other factor.
# Beyond these depths the smallest random term nears the bound, the spacing of the type, or a tie.
_DEEP = {DataType.F32: 4096, DataType.F64: 2**24, DataType.F16: 4096, DataType.BF16: 256}
_DEEP_FOR_FEW_BITS = 64


def is_deep(op: Primitive, depth: int) -> bool:
    return _DEEP.get(op.result.dtype, _DEEP_FOR_FEW_BITS) < depth < 2**24


def fill(op: Product, filling: Filling, given: float = 0.0) -> None:
    """To reach the aim, drawn scales give way first, then floats, and the integers' range last.

    `given` is the size of a first factor that another operation computes.
    """
    ports = [op.second] if given else [op.first, op.second]
    depth = max(1, op.depth)
    one_signed = not any(port.dtype.limits[0] for port in (op.first, op.second))
    known = (given or 1.0) * (0.75 * depth if one_signed else math.sqrt(depth))
    drawn = [port.scale for port in ports if port.scale and port.scale.value is None]
    known *= math.prod(filling.scales(port.scale) for port in ports if port.scale not in drawn)
    natural = known * math.prod(map(natural_size, ports)) / 8 ** len(drawn)
    is_whole = op.is_whole and not (op.factored()[2] or (op.bias and not op.bias.dtype.is_integer))
    size = aim(op, natural, is_whole)

    change = size / natural
    for left, scale in zip(range(len(drawn), 0, -1), drawn, strict=True):
        change /= 8 * filling.scales(scale, change ** (1 / left) / 8)
    floats = [port for port in ports if not port.dtype.is_integer]
    for port in ports:
        yielding = floats or ports
        share = change ** (1 / len(yielding)) if port in yielding else 1.0
        filling.numbers(port, natural_size(port) * share, filling.zeros(port.zero))
    _fill_rest(op, filling, size / change if change > 1 and not floats else size)


def _fill_rest(op: Product, filling: Filling, size: float) -> None:
    if op.bias:
        filling.numbers(op.bias, max(size / 2, op.bias.dtype.is_integer), main=False)
    filling.attributes(op, size)
    if isinstance(op, Convolution) and op.then:
        fill(op.then, filling, size)


def exact_fill(op: Product, filling: Filling) -> bool:
    """Factors of ±1 and drawn scales that are powers of two, so that no order rounds a sum."""
    if op.is_whole or not is_deep(op, op.depth):
        return False
    size = math.sqrt(op.depth)
    for port in (op.first, op.second):
        signs = filling.draw.signs(port.shape)
        filling.put(port, signs if port.dtype.limits[0] else signs + 1)
        if port.zero:
            filling.put(port.zero, np.full(port.zero.shape, not port.dtype.limits[0], int))
    scales = [port.scale for port in (op.first, op.second) if port.scale]
    size *= math.prod(filling.scales(scale) for scale in scales if scale.value is not None)
    for scale in (scale for scale in scales if scale.value is None):
        power = 2.0 ** min(max(round(math.log2(aim(op, size) / size)), -6), 6)
        filling.put(scale, np.full(scale.shape, power))
        size *= power
    _fill_rest(op, filling, size)
    return True


class _Factor:
    """Numbers for BLAS, with their sizes where the sums are not exact."""

    def __init__(self, value: Array, is_exact: bool) -> None:
        self.value = value
        self.sized = None if is_exact else Factor(value)


class _Sums:
    """Sums of products, and what becomes of them."""

    def __init__(self, op: Product, tape: Tape) -> None:
        self._op, self._tape = op, tape
        self.first, self.second, self._scales = op.factored()
        self.is_exact = op.is_whole or tape.exact
        early = [
            port.scale for port in (self.first, self.second) if port.scale and port.scale.tensor.elements
        ]
        self._exact_term = (
            math.prod(float(tape.read(scale.name).max()) for scale in early) if tape.exact else 0.0
        )
        # A factor that is shifted or scaled ahead of the sum is rounded there.
        self._early = sum(
            bool(port.scale) + bool(port.zero and not port.dtype.is_integer)
            for port in (self.first, self.second)
        )

    def values(self, port: Port, block: Block) -> Array:
        x = stored(self._tape, port, block)
        own = tuple(part if size != 1 else slice(None) for part, size in zip(block, port.shape, strict=True))
        if port.zero:
            x -= stored(self._tape, port.zero, own, port.shape)
        if port.scale:
            x *= stored(self._tape, port.scale, own, port.shape)
        return x

    def factor(self, value: Array) -> _Factor:
        return _Factor(value, self.is_exact)

    def finish(self, block: Block, value: Array, magnitude: Array | None) -> None:
        """Both arrays have the shape of that block of the result."""
        for part in blocks(value.shape):
            starts = (
                (outer.start or 0, range(size)[inner])
                for outer, size, inner in zip(block, value.shape, part, strict=True)
            )
            where = tuple(slice(start + along.start, start + along.stop) for start, along in starts)
            self._finish(where, value[part], None if magnitude is None else magnitude[part])

    def _finish(self, block: Block, value: Array, magnitude: Array | None) -> None:
        op, tape = self._op, self._tape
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
            y *= (scale := stored(tape, port, block, op.result.shape))
            term *= float(scale.mean()) if scale.size else 0.0
        finish(tape, op, block, y + decoded(tape, op.bias, block) if op.bias else y, term)


def _product(a: _Factor, b: _Factor) -> tuple[Array, Array | None]:
    if a.sized and b.sized:
        return b.sized.times(a.value, a.sized.magnitude)
    return a.value @ b.value, None


def matmul(op: FusedMatmul, tape: Tape) -> None:
    if not op.result.tensor.elements:
        return
    sums, everything = _Sums(op, tape), slice(None)
    *batches, rows, columns = op.result.shape
    width = min(columns, max(_FEWEST_ROWS, 4 * _HELD // max(1, op.depth)))
    height = max(_FEWEST_ROWS, 4 * CACHED // max(width, op.depth))
    each = max(rows * max(columns, op.depth), op.depth * columns)
    for matrices in blocks(batches, most=4 * CACHED // each):
        for (across,) in blocks([columns], most=width):
            wei = sums.factor(sums.values(sums.second, (*matrices, everything, across)))
            for (down,) in blocks([rows], most=height):
                src = sums.factor(sums.values(sums.first, (*matrices, down, everything)))
                sums.finish((*matrices, down, across), *_product(src, wei))


def _patches(op: Convolution, sums: _Sums, backward: bool) -> Iterator[tuple[Block, _Factor]]:
    """Blocks, each with what its windows meet of the first factor: [group, window, tap and channel]."""
    port, channels = sums.first, op.outputs if backward else op.inputs
    space = [slide.size if backward else slide.windows for slide in op.slides]
    windows = max(_FEWEST_ROWS, _HELD // (op.groups * channels * op.taps))
    pixels = math.prod(slide.windows if backward else slide.size for slide in op.slides)
    for (images,) in blocks([op.batch], most=windows // max(math.prod(space), pixels // op.taps)):
        x = sums.values(port, (images, *[slice(None)] * (len(port.shape) - 1)))
        x = with_outside(x.reshape(len(x), op.groups, channels, pixels).transpose(1, 0, 3, 2), 2)
        x = np.ascontiguousarray(x)
        for part in blocks(space, most=windows):
            places = (windows_of_taps if backward else taps_of_windows)(op.slides, part)
            met = x.take(places, 2).reshape(op.groups, x.shape[1] * len(places), op.taps * channels)
            yield (images, slice(None), *part), sums.factor(met)


def _shape_of(block: Block, shape: tuple[int, ...]) -> list[int]:
    return [len(range(size)[part]) for size, part in zip(shape, block, strict=True)]


def convolution(op: Convolution, tape: Tape) -> None:
    sums = _Sums(op, tape)
    if op.direction is Pass.WEIGHTS:
        _weight_gradients(op, tape, sums)
        return
    backward, shape = op.direction is Pass.DATA, op.result.shape
    weights = sums.values(sums.second, (slice(None),) * len(op.second.shape))
    weights = weights.reshape(op.groups, op.outputs, op.inputs, op.taps)
    weights = weights.transpose((0, 3, 1, 2) if backward else (0, 3, 2, 1))
    wei = sums.factor(weights.reshape(op.groups, op.depth, weights.shape[-1]))
    for part, met in _patches(op, sums, backward) if op.batch else ():
        block = (*part, *[slice(None)] * (len(shape) - len(part)))
        sizes = _shape_of(block, shape)
        value, magnitude = (
            None
            if one is None
            else one.reshape(op.groups, sizes[0], -1, one.shape[-1]).transpose(1, 0, 3, 2).reshape(sizes)
            for one in _product(met, wei)
        )
        assert value is not None
        sums.finish(block, value, magnitude)
    if op.then:
        tape.exact, was_exact = False, tape.exact
        convolution(op.then, tape)
        tape.exact = was_exact


def _weight_gradients(op: Convolution, tape: Tape, sums: _Sums) -> None:
    value = np.zeros((op.groups, op.outputs, op.taps * op.inputs))
    magnitude = None if sums.is_exact else np.zeros(value.shape)
    for block, met in _patches(op, sums, backward=False) if op.batch else ():
        diff = sums.values(sums.second, block)
        diff = diff.reshape(len(diff), op.groups, op.outputs, -1).transpose(1, 2, 0, 3)
        more, larger = _product(sums.factor(diff.reshape(op.groups, op.outputs, -1)), met)
        value += more
        if magnitude is not None and larger is not None:
            magnitude += larger

    def as_weights(array: Array) -> Array:
        return array.reshape(-1, op.taps, op.inputs).transpose(0, 2, 1).reshape(op.result.shape)

    everything = (slice(None),) * len(op.result.shape)
    sums.finish(everything, as_weights(value), None if magnitude is None else as_weights(magnitude))
    if op.diff_bias:
        axes = (0, *range(2, len(op.second.shape)))
        for block in blocks(op.second.shape, axes):
            y = total(Real(sums.values(sums.second, block)), axes)
            expect(tape, op, op.diff_bias, block, y, mean_term(y))
