"""Convolution and pooling."""

import itertools
from typing import Any

import numpy as np

from kernels.descriptors.windows import Convolution, Image, Pool, Pooling, Slide
from suites.checking.approx import Array


def ordered(data: Array, image: Image, letters: str) -> Array:
    return data.transpose([image.axes.index(letter) for letter in letters])


def unordered(data: Array, letters: str, image: Image) -> Array:
    return data.transpose([letters.index(letter) for letter in image.axes])


def _meeting(slide: Slide, tap: int, stepping: int, other: int) -> tuple[slice, slice]:
    """Those of `stepping` places whose tap lands inside the `other` axis, and where they land."""
    shift = tap * slide.dilation - slide.pad
    first, end = max(0, -(shift // slide.stride)), min(stepping, -((shift - other) // slide.stride))
    if first >= end:
        return slice(0), slice(0)
    return slice(first, end), slice(
        first * slide.stride + shift, (end - 1) * slide.stride + shift + 1, slide.stride
    )


def convolution(one: Convolution, src: Array, weights: Array, bias: Array | float = 0.0) -> Any:
    space, slides = "".join(one.slides), list(one.slides.values())
    x, w = ordered(src, one.src, f"n{space}c"), ordered(weights, one.weights, f"{space}oi")
    x = x.reshape(*x.shape[:-1], one.groups, -1)
    w = w.reshape(*w.shape[:-2], one.groups, -1, w.shape[-1])
    y = np.zeros((len(x), *(slide.outputs for slide in slides), *w.shape[-3:-1]))
    for taps in itertools.product(*(range(slide.taps) for slide in slides)):
        sizes = zip(
            slides,
            taps,
            *((x.shape[1:], y.shape[1:]) if one.transposed else (y.shape[1:], x.shape[1:])),
            strict=False,
        )
        stepping, landing = zip(*(_meeting(*axis) for axis in sizes), strict=True)
        reading, writing = (stepping, landing) if one.transposed else (landing, stepping)
        y[:, *writing] += np.einsum("...gi,goi->...go", x[:, *reading], w[taps])
    y = y.reshape(*y.shape[:-2], -1) + bias
    return unordered(np.clip(y, *one.limits), f"n{space}c", one.dst)


def pooling(one: Pooling, src: Array) -> Any:
    """A window is a box, so it can be pooled one axis after another."""
    y = src * src if one.pool is Pool.ROOT_MEAN_SQUARE else src
    for letter, slide in one.slides.items():
        x = np.moveaxis(y, one.src.axes.index(letter), 0)
        y = np.full((slide.outputs, *x.shape[1:]), -np.inf if one.pool is Pool.MAXIMUM else 0.0)
        counts = np.zeros(slide.outputs)
        for tap in range(slide.taps):
            writing, reading = _meeting(slide, tap, slide.outputs, len(x))
            y[writing] = (np.maximum if one.pool is Pool.MAXIMUM else np.add)(y[writing], x[reading])
            counts[writing] += 1
        y = np.moveaxis(y if one.pool is Pool.MAXIMUM else (y.T / counts).T, 0, one.src.axes.index(letter))
    return np.clip(np.sqrt(y) if one.pool is Pool.ROOT_MEAN_SQUARE else y, *one.limits)
