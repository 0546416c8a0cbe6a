"""Plans for matrix products and convolutions, each as one contraction of two arrays."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from kernels.descriptors.primitives.base import Operator, Port
from kernels.descriptors.primitives.products import Convolution, FusedMatmul, Pass, Product
from kernels.descriptors.tensor import DataType, dense_strides
from kernels.primitives.steps import TABLE, Steps
from kernels.primitives.walks import plain

_TILE_ROWS, _TILE_COLUMNS = 4, 16  # As in contract.cl.

_Axes = Sequence[tuple[int, int]]  # Each with its size and stride.


class _Left(NamedTuple):
    array: Port
    batches: _Axes
    rows: _Axes
    terms: _Axes
    start: int = 0


class _Right(NamedTuple):
    """Dense, as [batch..., term..., column] with the columns filled up to whole tiles."""

    array: Port
    batches: _Axes
    columns: int


def _packed(steps: Steps, op: Product, array: Port, order: Sequence[int], batches: Sequence[int]) -> _Right:
    """`order` lists the array's axes: those of the batches, those of the terms, and that of the columns."""
    columns, shape = array.shape[order[-1]], list(array.shape)
    shape[order[-1]] = -(-columns // _TILE_COLUMNS) * _TILE_COLUMNS
    strides = dense_strides(shape, order)
    packed = array
    if op.is_whole or strides != array.tensor.strides or columns % _TILE_COLUMNS:
        packed = steps.new(shape, DataType.S32 if op.is_whole else None)
        if columns % _TILE_COLUMNS:
            steps.clear(packed)
        steps.scatter(array, packed, plain(zip(array.shape, strides, strict=True)))
    axes = [(size, strides[axis] * (shape[axis] > 1)) for axis, size in zip(order, batches, strict=False)]
    return _Right(packed, axes, columns)


def _contract(steps: Steps, op: Product, a: _Left, b: _Right, batches: _Axes, rows: _Axes, step: int) -> None:
    """And finishes. The last three arguments say where the result's batches, rows and columns lie."""
    out, terms = steps.new(op.result.shape), plain(a.terms)
    places = steps.new((terms.elements,), DataType.S32)
    listing = terms.elements, TABLE, steps.tabled(terms), places.name
    steps.launch("contract.cl", "list_places", terms.elements, *listing)
    count, height = math.prod(size for size, _ in batches), math.prod(size for size, _ in rows)
    steps.launch(
        *("contract.cl", "contract", count * -(-height // _TILE_ROWS) * -(-b.columns // _TILE_COLUMNS)),
        *(count, height, b.columns, terms.elements, TABLE),
        *(a.array.name, steps.tabled(plain(a.batches, a.start)), steps.tabled(plain(a.rows)), places.name),
        *(b.array.name, steps.tabled(plain(b.batches))),
        *(out.name, steps.tabled(plain(batches)), steps.tabled(plain(rows)), step),
        whole=op.is_whole,
    )
    for scale in op.factored()[2]:
        out = steps.combine(out, Operator.MUL, scale)
    steps.finish(steps.combine(out, Operator.ADD, op.bias) if op.bias else out, op)


def matmul(steps: Steps, op: FusedMatmul) -> None:
    src, wei = map(steps.read, op.factored()[:2])
    *batches, rows, columns = op.result.shape
    broadcast = list(zip(batches, src.tensor.steps, strict=False))
    a = _Left(src, broadcast, [(rows, op.depth)], [(op.depth, 1)])
    b = _packed(steps, op, wei, range(len(wei.shape)), batches)
    _contract(steps, op, a, b, [(math.prod(batches), rows * columns)], [(rows, columns)], 1)


def convolution(steps: Steps, op: Convolution) -> None:
    first, second = map(steps.read, op.factored()[:2])
    groups, batch = op.groups, op.batch
    if op.direction is Pass.WEIGHTS:
        images = _windows(steps, op, first)
        diff = second.reshaped(batch, groups, op.outputs, op.windows)
        if op.diff_bias:
            steps.store(steps.fold(diff, (1, groups, op.outputs, 1)), op.diff_bias)
        a, b = (
            images._replace(rows=images.terms, terms=images.rows),
            _packed(steps, op, diff, (1, 0, 3, 2), [groups]),
        )
        filter_size = op.inputs * op.taps
        _contract(steps, op, a, b, [(groups, op.outputs * filter_size)], [(filter_size, 1)], filter_size)
        return
    weights = second.reshaped(groups, op.outputs, op.inputs, op.taps)
    if op.direction is Pass.FORWARD:
        a, b, pixels = (
            _windows(steps, op, first),
            _packed(steps, op, weights, (0, 2, 3, 1), [groups]),
            op.windows,
        )
    else:
        a, b = _spread_windows(steps, op, first), _packed(steps, op, weights, (0, 1, 3, 2), [groups])
        pixels = math.prod(slide.size for slide in op.slides)
    rows = [(batch, groups * b.columns * pixels), (pixels, 1)]
    _contract(steps, op, a, b, [(groups, b.columns * pixels)], rows, pixels)
    if op.then:
        convolution(steps, op.then)


class _Stretch(NamedTuple):
    """Along one axis: how an image lies among zeros, and how windows then read it."""

    size: int
    lead: int  # Zeros ahead of the image.
    spacing: int  # From one of its elements to the next.
    first: int  # Where the first window's first tap lies.
    windows: tuple[int, int]  # How many, and how far apart. So too the taps.
    taps: tuple[int, int]

    @property
    def length(self) -> int:
        reach = sum(max(0, (count - 1) * step) for count, step in (self.windows, self.taps))
        return 1 + max(self.lead + (self.size - 1) * self.spacing, self.first + reach)


def _windows(steps: Steps, op: Convolution, src: Port) -> _Left:
    """A row for each window of each image."""
    stretches = [
        _Stretch(s.size, max(s.pad, 0), 1, max(-s.pad, 0), (s.windows, s.stride), (s.taps, s.dilation))
        for s in op.slides
    ]
    return _among_zeros(steps, op, src, op.inputs, stretches)


def _spread_windows(steps: Steps, op: Convolution, diff_dst: Port) -> _Left:
    """A row for each position of src. With diff_dst spread out by the strides, its taps run backwards."""
    stretches = []
    for s in op.slides:
        lead = max(0, s.extent - 1 - s.pad)
        stretches.append(
            _Stretch(s.windows, lead, s.stride, lead + s.pad, (s.size, 1), (s.taps, -s.dilation))
        )
    return _among_zeros(steps, op, diff_dst, op.outputs, stretches)


def _among_zeros(
    steps: Steps, op: Convolution, array: Port, channels: int, axes: Sequence[_Stretch]
) -> _Left:
    shape = (op.batch, op.groups, channels, *(axis.length for axis in axes))
    image, group, channel, *strides = dense_strides(shape)
    placed = list(zip(axes, strides, strict=True))
    if any(axis.length != axis.size for axis in axes):
        padded = steps.new(shape)
        steps.clear(padded)
        inside = [(math.prod(shape[:3]), channel), *((a.size, a.spacing * stride) for a, stride in placed)]
        steps.scatter(array, padded, plain(inside, sum(a.lead * stride for a, stride in placed)))
        array = padded
    return _Left(
        array,
        [(op.groups, group)],
        [(op.batch, image), *((a.windows[0], a.windows[1] * stride) for a, stride in placed)],
        [(channels, channel), *((a.taps[0], a.taps[1] * stride) for a, stride in placed)],
        sum(a.first * stride for a, stride in placed),
    )
