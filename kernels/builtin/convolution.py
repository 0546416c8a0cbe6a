"""Convolutions, their transposes and inner products, each as one contraction of two arrays."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from kernels.builtin.matrix.contractions import MatrixContractions
from kernels.builtin.pooling import POOL_FILE, tabled_windows
from kernels.builtin.steps.builder import TABLE, PlanBuilder
from kernels.builtin.steps.kernel import general_kernels
from kernels.builtin.steps.products import LeftFactor, RightFactor, finish_sums, multiplied, packed
from kernels.builtin.tuned.contractions import TunedContractions
from kernels.descriptors.convolution import Convolution, Deconvolution, InnerProduct, Propagation
from kernels.descriptors.operation import Operand
from kernels.descriptors.tensor import dense_strides
from kernels.planning.index_map import strided


def _convolution(builder: PlanBuilder, op: Convolution) -> None:
    first, second = map(builder.read, op.factored()[:2])
    gradients = {Propagation.DATA: _data_gradient, Propagation.WEIGHTS: _weight_gradient}
    finish_sums(builder, op, gradients.get(op.propagation, _forward)(builder, op, first, second))
    if op.then:
        _convolution(builder, op.then)


def _as_images(builder: PlanBuilder, op: Convolution, a: LeftFactor, b: RightFactor, pixels: int) -> Operand:
    """The product as [batch, group, column, pixel]."""
    rows = [(op.batch, op.groups * b.columns * pixels), (pixels, 1)]
    return multiplied(builder, a, b, ([(op.groups, b.columns * pixels)], rows, pixels))


def _forward(builder: PlanBuilder, op: Convolution, src: Operand, wei: Operand) -> Operand:
    filters = wei.reshaped(op.groups, op.outputs, op.inputs * op.taps)
    b = packed(builder, filters, (0, 2, 1), [op.groups], op.sums_integers)
    return _as_images(builder, op, _windows(builder, op, src), b, op.windows)


def _data_gradient(builder: PlanBuilder, op: Convolution, diff_dst: Operand, wei: Operand) -> Operand:
    """With strides, a spread-out diff_dst is mostly zeros. Then each tap's share is made, and collected.

    The shares are floats, so integers go the slow way.
    """
    if op.sums_integers or all(window.stride == 1 for window in op.spatial):
        filters = wei.reshaped(op.groups, op.outputs, op.inputs, op.taps)
        b = packed(builder, filters, (0, 1, 3, 2), [op.groups], op.sums_integers)
        pixels = math.prod(window.size for window in op.spatial)
        return _as_images(builder, op, _spread_windows(builder, op, diff_dst), b, pixels)
    flat = _Stretch(op.windows, 0, 1, 0, (op.windows, 1), (1, 1))
    a = _among_zeros(builder, op, diff_dst, op.outputs, [flat])
    filters = wei.reshaped(op.groups, op.outputs, op.inputs * op.taps)
    b = packed(builder, filters, (0, 1, 2), [op.groups], op.sums_integers)
    handed, out = _as_images(builder, op, a, b, op.windows), builder.new(op.result.shape)
    windows = tabled_windows(builder, op.spatial)
    builder.launch(POOL_FILE, "collect", out.elements, TABLE, windows, handed.name, out.name)
    return out


def _weight_gradient(builder: PlanBuilder, op: Convolution, src: Operand, diff_dst: Operand) -> Operand:
    diff = diff_dst.reshaped(op.batch, op.groups, op.outputs, op.windows)
    if op.diff_bias:
        summed = src if op.diff_dst is op.first else diff_dst
        builder.store(builder.fold(summed, op.diff_bias.shape), op.diff_bias)
    windows, filters = _windows(builder, op, src), op.inputs * op.taps
    a = windows._replace(rows=windows.terms, terms=windows.rows)
    b = packed(builder, diff, (1, 0, 3, 2), [op.groups], op.sums_integers)
    return multiplied(builder, a, b, ([(op.groups, op.outputs * filters)], [(filters, 1)], filters))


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


def _windows(builder: PlanBuilder, op: Convolution, src: Operand) -> LeftFactor:
    """A row for each window of each image."""
    stretches = [
        _Stretch(s.size, max(s.pad, 0), 1, max(-s.pad, 0), (s.windows, s.stride), (s.taps, s.dilation))
        for s in op.spatial
    ]
    return _among_zeros(builder, op, src, op.inputs, stretches)


def _spread_windows(builder: PlanBuilder, op: Convolution, diff_dst: Operand) -> LeftFactor:
    """A row for each position of src. With diff_dst spread out by the strides, its taps run backwards."""
    axes = []
    for s in op.spatial:
        lead = max(0, s.extent - 1 - s.pad)
        axes.append(_Stretch(s.windows, lead, s.stride, lead + s.pad, (s.size, 1), (s.taps, -s.dilation)))
    return _among_zeros(builder, op, diff_dst, op.outputs, axes)


def _among_zeros(
    builder: PlanBuilder, op: Convolution, array: Operand, channels: int, axes: Sequence[_Stretch]
) -> LeftFactor:
    shape = (op.batch, op.groups, channels, *(axis.length for axis in axes))
    image, group, channel, *strides = dense_strides(shape)
    placed = list(zip(axes, strides, strict=True))
    if any(axis.length != axis.size for axis in axes):
        padded = builder.new(shape)
        builder.clear(padded)
        inside = [(math.prod(shape[:3]), channel), *((a.size, a.spacing * stride) for a, stride in placed)]
        builder.scatter(array, padded, strided(inside, sum(a.lead * stride for a, stride in placed)))
        array = padded
    return LeftFactor(
        array,
        [(op.groups, group)],
        [(op.batch, image), *((a.windows[0], a.windows[1] * stride) for a, stride in placed)],
        [(channels, channel), *((a.taps[0], a.taps[1] * stride) for a, stride in placed)],
        sum(a.first * stride for a, stride in placed),
    )


KERNELS = (
    *general_kernels(Convolution, _convolution, "convolution"),
    *general_kernels(Deconvolution, _convolution),
    *general_kernels(InnerProduct, _convolution),
    TunedContractions.like(Convolution, _convolution, "conv_tuned"),
    TunedContractions.like(Deconvolution, _convolution, "deconv_tuned"),
    TunedContractions.like(InnerProduct, _convolution, "ip_tuned"),
    MatrixContractions.like(Convolution, _convolution, "conv_matrix"),
    MatrixContractions.like(Deconvolution, _convolution, "deconv_matrix"),
    MatrixContractions.like(InnerProduct, _convolution, "ip_matrix"),
)
