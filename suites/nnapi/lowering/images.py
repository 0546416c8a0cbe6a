"""Convolutions, pools and resizes. Their pairs of scalars put the width first."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kernels.descriptors.operation import require
from kernels.descriptors.pooling import PoolAlgorithm
from kernels.descriptors.tensor import DataType
from kernels.descriptors.windows import Window
from kernels.errors import Invalid
from suites.graph import images
from suites.graph.tensors import Channels, ImageType
from suites.graph.value import Value
from suites.nnapi.lowering.call import Call, Lowering

_SAME, _VALID = 1, 2

_Pair = dict[str, int]  # For "h" and for "w".


def _pair(call: Call, first: int, default: int | None = None) -> _Pair:
    pair = {"h": call.integer(first + 1, default), "w": call.integer(first, default)}
    require(min(pair.values()) > 0, f"inputs {first} and {first + 1} must be at least 1")
    return pair


def _pads(padding: Sequence[int], letter: str, size: int, extent: int, stride: int) -> tuple[int, int]:
    """`padding` is a scheme, or left, right, top and bottom. An odd cell goes at the end."""
    if len(padding) == 4:
        return (padding[0], padding[1]) if letter == "w" else (padding[2], padding[3])
    require(padding[0] in (_SAME, _VALID), f"there is no padding scheme {padding[0]}")
    total = max(0, (-(-size // stride) - 1) * stride + extent - size) if padding[0] == _SAME else 0
    return total // 2, total - total // 2


def _windows(
    src: ImageType, padding: Sequence[int], taps: _Pair, strides: _Pair, dilations: _Pair | None = None
) -> list[Window]:
    windows = []
    for letter in "hw":
        size, stride, dilation = src.size(letter), strides[letter], dilations[letter] if dilations else 1
        extent = (taps[letter] - 1) * dilation + 1
        before, after = _pads(padding, letter, size, extent, stride)
        count = (size + before + after - extent) // stride + 1
        windows.append(Window(size, count, taps[letter], stride, before, dilation))
    return windows


def _transposed_windows(
    src: ImageType, weights: Value, padding: Sequence[int], strides: _Pair, shape: Sequence[int] | None
) -> list[Window]:
    """With a padding scheme, the output's shape is given."""
    require(shape is None or len(shape) == 4, "the output's shape must have four sizes")
    windows = []
    for letter in "hw":
        taps, stride = weights.image("ohwi").size(letter), strides[letter]
        given = shape[src.letters.index(letter)] if shape else 0
        before, after = _pads(padding, letter, given, taps, stride)
        size = given or (src.size(letter) - 1) * stride + taps - before - after
        windows.append(Window(size, src.size(letter), taps, stride, before))
    return windows


def scaled_bias(x: Value, weights: Value, bias: Value | None) -> Value | None:
    """An int32 bias is in units of the input's scale times the weights'."""
    if bias is None or bias.codec.dtype is not DataType.S32:
        return bias
    if weights.channels:
        scales = tuple(x.codec.scale * scale for scale in weights.channels.scales)
        return replace(bias, channels=Channels(0, scales)).convert()
    return bias.with_scale(x.codec.scale * weights.codec.scale)


def _convolve(
    x: Value, weights: Value, bias: Value | None, layout: str, filter_layout: str, **options: Any
) -> Value:
    """The options are those of `images.convolution`."""
    bias = scaled_bias(x, weights, bias)
    weights = weights.convert() if weights.channels else weights
    types = x.image(layout), weights.image(filter_layout), bias.type if bias else None
    return x.run_on_image(images.convolution(*types, **options), layout, weights, bias)


def _convolution(name: str, call: Call) -> Value:
    """x, filter, bias, padding, strides, [multiplier or groups], activation, [nchw, [dilations]]."""
    extra, is_depthwise = int(name != "CONV_2D"), name == "DEPTHWISE_CONV_2D"
    by_scheme = len(call) <= 8 + extra or call.is_flag(7 + extra)
    at = 4 if by_scheme else 7
    padding, activation = [call.integer(index) for index in range(3, at)], at + 2 + extra
    layouts = call.layout(activation + 1), "ihwo" if is_depthwise else "ohwi"
    src, kernel = call[0].image(layouts[0]), call[1].image(layouts[1])
    groups = call.integer(at + 2) if extra else 1
    if is_depthwise:
        if groups * src.size("c") != kernel.size("o"):
            raise Invalid(f"{src.size('c')} channels times {groups} are not the filter's {kernel.size('o')}")
        groups = src.size("c")
    taps = {letter: kernel.size(letter) for letter in "hw"}
    windows = _windows(src, padding, taps, _pair(call, at), _pair(call, activation + 2, 1))
    options = {"spatial": windows, "to": call.out(), "limits": call.limits(activation), "groups": groups}
    return _convolve(call[0], call[1], call.unless_empty(2), layouts[0], layouts[1], **options)


def _transpose_conv(call: Call) -> Value:
    """x, filter, bias, the output's shape and a scheme or else four paddings, strides, activation, nchw."""
    call.takes(9, 11)
    at, layout = len(call) - 4, call.layout(len(call) - 1)
    shape, first = (call.integers(3), 4) if len(call) == 9 else (None, 3)
    padding = [call.integer(index) for index in range(first, at)]
    windows = _transposed_windows(call[0].image(layout), call[1], padding, _pair(call, at), shape)
    options = {"spatial": windows, "to": call.out(), "limits": call.limits(at + 2), "transposed": True}
    return _convolve(call[0], call[1], call.unless_empty(2), layout, "ohwi", **options)


def _transpose_conv_ex(call: Call) -> Value:
    """The output's shape, filter, x, scheme, strides."""
    shape, weights, x = call.integers(0), call[1], call[2]
    windows = _transposed_windows(x.image("nhwc"), weights, [call.integer(3)], _pair(call, 4), shape)
    return _convolve(x, weights, None, "nhwc", "ohwi", spatial=windows, to=call.out(), transposed=True)


def _pool(algorithm: PoolAlgorithm, call: Call) -> Value:
    """x, padding, strides, the window's sizes, activation, [nchw]."""
    call.takes(7, 8, 10, 11)
    at = 2 if len(call) < 10 else 5
    src = call[0].image(call.layout(at + 5))
    padding = [call.integer(index) for index in range(1, at)]
    windows = _windows(src, padding, _pair(call, at + 2), _pair(call, at))
    operation = images.pool(algorithm, src, windows, call.out(), call.limits(at + 4))
    return call[0].run_on_image(operation, src.letters)


def _resize(bilinear: bool, call: Call) -> Value:
    """x, the output's sizes or two factors, [nchw, [align_corners, half_pixel_centers]]."""
    src = call[0].image(call.layout(3))
    by_factors = not call[1].codec.dtype.is_integer
    # In f32, as upstream: 0.7 is stored a little low, and 10 times that must still be 7.
    products = np.array([call.real(2) * src.size("h"), call.real(1) * src.size("w")], np.float32)
    require(np.isfinite(products).all(), "a factor is not finite")
    height, width = map(math.floor, products) if by_factors else (call.integer(2), call.integer(1))
    operation = images.resize(
        src, height, width, call.out(), bilinear, call.optional_flag(4), call.optional_flag(5)
    )
    return call[0].run_on_image(operation, src.letters)


LOWERINGS: dict[str, Lowering] = {
    **{name: partial(_convolution, name) for name in ("CONV_2D", "DEPTHWISE_CONV_2D", "GROUPED_CONV_2D")},
    "TRANSPOSE_CONV_2D": _transpose_conv,
    "TRANSPOSE_CONV_EX": _transpose_conv_ex,
    "MAX_POOL_2D": partial(_pool, PoolAlgorithm.MAX),
    "AVERAGE_POOL_2D": partial(_pool, PoolAlgorithm.MEAN_INSIDE),
    "L2_POOL_2D": partial(_pool, PoolAlgorithm.ROOT_MEAN_SQUARE),
    "RESIZE_BILINEAR": partial(_resize, True),
    "RESIZE_NEAREST_NEIGHBOR": partial(_resize, False),
}
