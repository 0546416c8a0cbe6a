"""The reference for convolutions, their transposes and inner products, in all three passes."""

import math
from collections.abc import Iterator

import numpy as np

from kernels.descriptors.convolution import Convolution, Deconvolution, InnerProduct, Propagation
from suites.checking.approx import Array, strict
from suites.checking.checker import Checker
from suites.checking.sums import Factor, total
from suites.references.common.blocks import Block, all_of, blocks, encode, shape_of
from suites.references.common.filler import Filler
from suites.references.common.free_axis import FreeAxis, tile_edges
from suites.references.common.products import FEWEST_ROWS, HELD, ProductReference, ProductSums
from suites.references.common.windows import met_by, taps_of_windows, with_outside

_FEW = 3  # Samples may be one in so many of an axis.


class ConvolutionReference(ProductReference[Convolution]):
    def compute(self, checker: Checker) -> None:
        op = self.op
        sums = ProductSums(op, checker, checker.exact)
        if op.propagation is Propagation.WEIGHTS:
            _weight_gradients(op, checker, sums)
        elif op.propagation is Propagation.DATA:
            _data_gradients(op, sums)
        else:
            _forward(op, sums)
        if op.then:
            _forward(op.then, ProductSums(op.then, checker, has_exact_data=False))

    @property
    def free_axis(self) -> FreeAxis | None:
        """That of the images, whose samples hold every border of tiles. For weights, the input channels."""
        op = self.op
        if op.then or (op.diff_bias and op.diff_dst is op.first):
            return None
        if op.propagation is not Propagation.WEIGHTS:
            samples = tile_edges(op.batch) if op.windows == 1 else {0, op.batch - 1}
            return FreeAxis(op.first, 0, 0, samples) if op.batch >= _FEW * len(samples) else None
        samples, axis = tile_edges(op.inputs), len(op.result.shape) - len(op.first.shape) + 1
        is_long = op.first.shape[1] == op.inputs >= _FEW * len(samples) and op.groups == 1
        return FreeAxis(op.first, 1, axis, samples, "inputs") if is_long else None

    def fill_rest(self, filler: Filler, size: float) -> None:
        super().fill_rest(filler, size)
        if self.op.then:
            ConvolutionReference(self.op.then).fill(filler, size)


def _patches(op: Convolution, sums: ProductSums) -> Iterator[tuple[Block, Factor]]:
    """Blocks of dst, each with what its windows meet of src: [group, window, tap and channel]."""
    space, pixels = [window.windows for window in op.spatial], math.prod(window.size for window in op.spatial)
    windows = max(FEWEST_ROWS, HELD // (op.groups * op.inputs * op.taps))
    for images, x in _images(op, sums, windows // max(op.windows, pixels // op.taps)):
        flat = x.reshape(len(x), op.groups, op.inputs, pixels).transpose(1, 0, 3, 2)
        flat = np.ascontiguousarray(with_outside(flat, 2))
        for part in blocks(space, most=windows):
            met = flat.take(taps_of_windows(op.spatial, part), 2).reshape(op.groups, -1, op.taps * op.inputs)
            yield (images, slice(None), *part), Factor(met)


def _images(op: Convolution, sums: ProductSums, most: int) -> Iterator[tuple[slice, Array]]:
    """The first factor, so many images at a time."""
    for (images,) in blocks([op.batch], most=most) if op.batch else ():
        yield images, sums.values(sums.first, all_of(sums.first, images))


def _weights(op: Convolution, sums: ProductSums) -> Array:
    """[group, tap, input, output]."""
    weights = sums.values(sums.second, all_of(sums.second))
    return weights.reshape(op.groups, op.outputs, op.inputs, op.taps).transpose(0, 3, 2, 1)


def _forward(op: Convolution, sums: ProductSums) -> None:
    wei = Factor(_weights(op, sums).reshape(op.groups, op.depth, op.outputs))
    for part, met in _patches(op, sums):
        block = all_of(op.result, *part)
        shape = shape_of(block, op.result)
        by_image = (op.groups, shape[0], -1, op.outputs)
        arrays = (array.reshape(by_image).transpose(1, 0, 3, 2) for array in sums.product(met, wei))
        sums.finish(block, [array.reshape(shape) for array in arrays])


def _data_gradients(op: Convolution, sums: ProductSums) -> None:
    """Each tap hands diff_dst back to the positions that it met."""
    weights, taps = _weights(op, sums), list(np.ndindex(*(window.taps for window in op.spatial)))
    windows, space = [window.windows for window in op.spatial], [window.size for window in op.spatial]
    widest = op.groups * max(op.inputs * math.prod(space), op.outputs * op.windows)
    for images, x in _images(op, sums, max(HELD // widest, FEWEST_ROWS // op.windows)):
        by_group = x.reshape(len(x), op.groups, op.outputs, op.windows).transpose(1, 2, 0, 3)
        diff = Factor(by_group.reshape(op.groups, op.outputs, -1))
        totals = np.zeros((1 if sums.is_exact else 2, op.groups, op.inputs, len(x), *space))
        for (some,) in blocks([op.taps], most=HELD // (op.groups * op.inputs * len(x) * op.windows)):
            wei = Factor(weights[:, some].reshape(op.groups, -1, op.outputs))
            for into, handed in zip(totals, sums.product(wei, diff), strict=True):
                by_tap = handed.reshape(op.groups, -1, op.inputs, len(x), *windows).swapaxes(0, 1)
                for tap, terms in zip(taps[some], by_tap, strict=True):
                    inside, positions = met_by(op.spatial, tap)
                    into[(..., *positions)] += terms[(..., *inside)]
        shape = (len(x), *op.result.shape[1:])
        sums.finish(all_of(op.result, images), [np.moveaxis(array, 2, 0).reshape(shape) for array in totals])


def _weight_gradients(op: Convolution, checker: Checker, sums: ProductSums) -> None:
    totals = np.zeros((1 if sums.is_exact else 2, op.groups, op.outputs, op.taps * op.inputs))
    for block, met in _patches(op, sums):
        diff = sums.values(sums.second, block)
        diff = diff.reshape(len(diff), op.groups, op.outputs, -1).transpose(1, 2, 0, 3)
        products = sums.product(Factor(diff.reshape(op.groups, op.outputs, -1)), met)
        for into, more in zip(totals, products, strict=True):
            into += more
    turned = (array.reshape(-1, op.taps, op.inputs).swapaxes(1, 2) for array in totals)
    sums.finish(all_of(op.result), [array.reshape(op.result.shape) for array in turned])
    if op.diff_bias:
        axes = (0, *range(2, len(op.diff_dst.shape)))
        for block in blocks(op.diff_dst.shape, axes):
            y = total(strict(sums.values(op.diff_dst, block)), axes)
            encode(checker, op, op.diff_bias, block, y, y.mean_term)


REFERENCES = dict.fromkeys((Convolution, Deconvolution, InnerProduct), ConvolutionReference)
