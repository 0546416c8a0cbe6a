"""Batch normalisation with derived bounds, for random data."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.normalization import PARAMETERS, BatchNorm
from kernels.descriptors.tensor import Rounding
from suites.checking.approx import Approx, sqrt
from suites.checking.checker import Arrays, Checker
from suites.checking.quantized import Quantized
from suites.checking.random_data import RandomStream
from suites.references.coded.codec import encode, scale_of

# Beyond so many steps of a quantised type, f32 leaves too many roundings in doubt.
_MOST_STEPS = 2047


def fill(norm: BatchNorm, draw: RandomStream) -> Arrays:
    """A quantised input has both of its extremes."""
    src = norm.src
    inputs: dict[str, NDArray[Any]] = {"src": encode(draw.reals(src.shape), src.codec)}
    spread = 1.0
    if src.codec.dtype.is_integer:
        limits = np.iinfo(src.codec.dtype.numpy_name)
        low, high = max(limits.min, -_MOST_STEPS), min(limits.max, _MOST_STEPS)
        inputs["src"] = draw.integers(src.shape, low, high).astype(limits.dtype)
        draw.plant(inputs["src"], (limits.min, limits.max))
        spread = src.codec.scale * high / 4
    for name, tensor in norm.parameters.items():
        reals = draw.reals(tensor.shape, spread if name in ("mean", "beta") else 1.0)
        inputs[name] = encode(np.abs(reals) if name == "variance" else reals, tensor.codec)
    return inputs


def run(norm: BatchNorm, checker: Checker) -> None:
    def decoded(name: str) -> Approx:
        codec, stored = norm.sources()[name].codec, checker.read(name)
        along_channels = stored.reshape(-1, *[1] * (len(norm.layout) - 1 - norm.layout.index("c")))
        value = Approx((stored if name == "src" else along_channels) - codec.zero)
        return value if codec.scale == 1 else value * scale_of(codec)

    mean, variance, gamma, beta = map(decoded, PARAMETERS)
    m = gamma / sqrt(variance + float(np.float32(norm.eps)))
    y, codec = m * decoded("src") + (beta - m * mean), norm.dst.codec
    if codec.dtype.is_integer:
        checker.expect(
            "dst", (), Quantized(y / scale_of(codec), 1.0, codec.zero, Rounding.NEAREST_AWAY, codec.dtype)
        )
    else:
        checker.expect("dst", (), y)
