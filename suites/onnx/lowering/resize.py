"""Resize. The host works out from the shapes which inputs each output takes, and with which weights."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernels.descriptors.operation import require
from kernels.descriptors.reduction import Statistic
from kernels.descriptors.resampling import Resampling
from suites.checking.approx import Array
from suites.graph.lowering import result_fields
from suites.graph.value import Value
from suites.onnx.lowering.arithmetic import multiply, wide
from suites.onnx.lowering.call import Call, Lowering, constant
from suites.onnx.lowering.images import space_of
from suites.onnx.lowering.reductions import reduced

_PLACES = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric")
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda places: np.ceil(places - 0.5),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


class _Axis(NamedTuple):
    inputs: int
    outputs: int
    scale: float


def _axes(call: Call) -> dict[int, _Axis]:
    x, is_old = call[0], call.node.version < 11
    axes = list(map(x.axis, call.integers("axes", default=range(x.rank))))
    lengths = [x.shape[axis] for axis in axes]
    has_sizes = (sizes := call.optional(3)) and sizes.data.size
    numbers = call.numbers(3) if has_sizes else call.reals("scales", 1 if is_old else 2)
    require(
        len(numbers) == len(axes) and min(numbers + lengths) > 0, "each axis needs a size or a scale above 0"
    )
    scales = [size / length for size, length in zip(numbers, lengths, strict=True)] if has_sizes else numbers
    policy = call.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
    if has_sizes and policy != "stretch":
        scales = [(min if policy == "not_larger" else max)(scales)] * len(axes)
    outputs = (
        int(scale * length + 0.5 * bool(has_sizes)) for scale, length in zip(scales, lengths, strict=True)
    )
    return dict(zip(axes, map(_Axis, lengths, outputs, scales), strict=True))


def _transformation(call: Call) -> str:
    return "asymmetric" if call.node.version < 11 else call.choice("coordinate_transformation_mode", *_PLACES)


def _rounding(call: Call) -> str:
    return "floor" if call.node.version < 11 else call.choice("nearest_mode", *_ROUNDINGS)


def _places(transformation: str, axis: _Axis) -> Array:
    """Where each output lies among the inputs."""
    outputs, width = np.arange(axis.outputs, dtype=np.float64), axis.inputs * axis.scale
    if transformation == "asymmetric":
        return outputs / axis.scale
    if transformation == "align_corners":
        return outputs * (axis.inputs - 1) / max(1, axis.outputs - 1)
    if transformation == "pytorch_half_pixel" and axis.outputs == 1:
        return outputs
    offset = axis.inputs / 2 * (1 - axis.outputs / width) if transformation == "half_pixel_symmetric" else 0.0
    return offset + (outputs + 0.5) / axis.scale - 0.5


def _cubic(distance: Array, a: float) -> Array:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0.0))


def _interpolated(call: Call, x: Value, number: int, axis: _Axis, is_cubic: bool) -> Value:
    places, squeeze = (
        _places(_transformation(call), axis),
        min(axis.scale, 1) if call.integer("antialias", 0) else 1,
    )
    reach = math.ceil((2 if is_cubic else 1) / squeeze)
    taps = np.floor(places)[:, None] + np.arange(1 - reach, reach + 1)
    distance = np.abs(taps - places[:, None]) * squeeze
    weights = _cubic(distance, call.real("cubic_coeff_a", -0.75)) if is_cubic else np.maximum(1 - distance, 0)
    if call.integer("exclude_outside", 0):
        weights *= (taps >= 0) & (taps < axis.inputs)
    weights = (weights / weights.sum(1, keepdims=True)).reshape(*taps.shape, *[1] * (x.rank - number - 1))
    terms = multiply(x.gather(constant(taps.clip(0, axis.inputs - 1)), number), constant(weights, x.codec))
    return reduced(Statistic.SUM, terms, [number + 1]).squeeze(number + 1)


def _as_resampling(call: Call, axes: dict[int, _Axis], mode: str) -> Resampling | None:
    """The usual ways to enlarge an image are one operation."""
    x, way = call[0], (mode, _transformation(call), _rounding(call) if mode == "nearest" else "")
    is_image = (
        2 < x.rank < 6 and min(axes, default=0) > 1 and all(axis.scale % 1 == 0 for axis in axes.values())
    )
    if not is_image or way not in (("nearest", "asymmetric", "floor"), ("linear", "half_pixel", "")):
        return None
    space = space_of(x)
    src = x.image(f"nc{space}")
    dst = src.resized(x.codec, **{space[number - 2]: axis.outputs for number, axis in axes.items()})
    is_linear = mode == "linear"
    return Resampling(
        data=src.operand("src"), linear=is_linear, half_pixel_centers=is_linear, **result_fields(dst)
    )


def _resize(call: Call) -> Value:
    x, mode = call[0], call.choice("mode", "nearest", "linear", "cubic")
    axes = {number: axis for number, axis in _axes(call).items() if axis.scale != 1}
    _transformation(call)
    if operation := _as_resampling(call, axes, mode):
        return x.run(operation)[0]
    for number, axis in axes.items():
        if mode == "nearest":
            nearest = _ROUNDINGS[_rounding(call)](_places(_transformation(call), axis))
            x = x.gather(constant(nearest.clip(0, axis.inputs - 1)), number)
        else:
            real = x.convert() if x.codec.dtype.is_integer else x.convert(wide(x))
            x = _interpolated(call, real, number, axis, mode == "cubic")
    return x.convert(call[0].codec)


LOWERINGS: dict[str, Lowering] = {"Resize": _resize, "Upsample": _resize}
