"""Plans for matrix products and convolutions, each as one contraction of two arrays."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from kernels.descriptors.primitives.base import Operator, Port
from kernels.descriptors.primitives.products import Convolution, FusedMatmul, Pass, Product
from kernels.descriptors.tensor import DataType, dense_strides
from kernels.primitives.pooling import tabled_slides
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


def _contract(steps: Steps, op: Product, a: _Left, b: _Right, batches: _Axes, rows: _Axes, step: int) -> Port:
    """The last three arguments say where the product's batches, rows and columns lie."""
    count, height = math.prod(size for size, _ in batches), math.prod(size for size, _ in rows)
    out, terms = steps.new((count * height * b.columns,)), plain(a.terms)
    places = steps.new((terms.elements,), DataType.S32)
    listing = terms.elements, TABLE, steps.tabled(terms), places.name
    steps.launch("contract.cl", "list_places", terms.elements, *listing)
    steps.launch(
        *("contract.cl", "contract", count * -(-height // _TILE_ROWS) * -(-b.columns // _TILE_COLUMNS)),
        *(count, height, b.columns, terms.elements, TABLE),
        *(a.array.name, steps.tabled(plain(a.batches, a.start)), steps.tabled(plain(a.rows)), places.name),
        *(b.array.name, steps.tabled(plain(b.batches))),
        *(out.name, steps.tabled(plain(batches)), steps.tabled(plain(rows)), step),
        whole=op.is_whole,
    )
    return out


def _finish(steps: Steps, op: Product, sums: Port) -> None:
    out = sums.reshaped(*op.result.shape)
    for scale in op.factored()[2]:
        out = steps.combine(out, Operator.MUL, scale)
    steps.finish(steps.combine(out, Operator.ADD, op.bias) if op.bias else out, op)


def matmul(steps: Steps, op: FusedMatmul) -> None:
    src, wei = map(steps.read, op.factored()[:2])
    *batches, rows, columns = op.result.shape
    broadcast = list(zip(batches, src.tensor.steps, strict=False))
    a = _Left(src, broadcast, [(rows, op.depth)], [(op.depth, 1)])
    b = _packed(steps, op, wei, range(len(wei.shape)), batches)
    _finish(
        steps, op, _contract(steps, op, a, b, [(math.prod(batches), rows * columns)], [(rows, columns)], 1)
    )


def convolution(steps: Steps, op: Convolution) -> None:
    first, second = map(steps.read, op.factored()[:2])
    passes = {Pass.FORWARD: _forward, Pass.DATA: _data_gradient, Pass.WEIGHTS: _weight_gradient}
    _finish(steps, op, passes[op.direction](steps, op, first, second))
    if op.then:
        convolution(steps, op.then)


def _as_images(steps: Steps, op: Convolution, a: _Left, b: _Right, pixels: int) -> Port:
    """The product as [batch, group, column, pixel]."""
    rows = [(op.batch, op.groups * b.columns * pixels), (pixels, 1)]
    return _contract(steps, op, a, b, [(op.groups, b.columns * pixels)], rows, pixels)


def _forward(steps: Steps, op: Convolution, src: Port, wei: Port) -> Port:
    b = _packed(steps, op, wei.reshaped(op.groups, op.outputs, op.inputs * op.taps), (0, 2, 1), [op.groups])
    return _as_images(steps, op, _windows(steps, op, src), b, op.windows)


def _data_gradient(steps: Steps, op: Convolution, diff_dst: Port, wei: Port) -> Port:
    """With strides, a spread-out diff_dst is mostly zeros. Then each tap's share is made, and collected.

    The shares are floats, so integers go the slow way.
    """
    if op.is_whole or all(slide.stride == 1 for slide in op.slides):
        b = _packed(
            steps, op, wei.reshaped(op.groups, op.outputs, op.inputs, op.taps), (0, 1, 3, 2), [op.groups]
        )
        pixels = math.prod(slide.size for slide in op.slides)
        return _as_images(steps, op, _spread_windows(steps, op, diff_dst), b, pixels)
    a = _among_zeros(
        steps, op, diff_dst, op.outputs, [_Stretch(op.windows, 0, 1, 0, (op.windows, 1), (1, 1))]
    )
    b = _packed(steps, op, wei.reshaped(op.groups, op.outputs, op.inputs * op.taps), (0, 1, 2), [op.groups])
    handed, out = _as_images(steps, op, a, b, op.windows), steps.new(op.result.shape)
    count = out.tensor.elements
    steps.launch(
        "pool.cl", "collect", count, count, TABLE, tabled_slides(steps, op.slides), handed.name, out.name
    )
    return out


def _weight_gradient(steps: Steps, op: Convolution, src: Port, diff_dst: Port) -> Port:
    diff = diff_dst.reshaped(op.batch, op.groups, op.outputs, op.windows)
    if op.diff_bias:
        steps.store(steps.fold(diff, (1, op.groups, op.outputs, 1)), op.diff_bias)
    windows, filters = _windows(steps, op, src), op.inputs * op.taps
    a = windows._replace(rows=windows.terms, terms=windows.rows)
    b = _packed(steps, op, diff, (1, 0, 3, 2), [op.groups])
    return _contract(steps, op, a, b, [(op.groups, op.outputs * filters)], [(filters, 1)], filters)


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
