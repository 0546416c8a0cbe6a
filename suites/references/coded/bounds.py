"""How far a right f32 kernel may be from each reference, where its inputs decode exactly.

The figures count ulp. Those of single functions are what OpenCL C allows, and a sum or a product has one.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec.structs import replace

from kernels.descriptors.coded import BOOL, S32, UNLIMITED, Codec, CodedOperation
from kernels.descriptors.detection import Decay, Keypoints, Suppress
from kernels.descriptors.elementwise import Function, Map
from kernels.descriptors.normalization import Norm, Normalize
from kernels.descriptors.reduction import Fold, Reduce
from kernels.descriptors.resampling import Regions, Resize
from kernels.descriptors.tensor import Rounding
from kernels.descriptors.windows import Convolution, Pool, Pooling
from suites.checking.approx import TINY, Approx, Array, U
from suites.checking.checker import Checker
from suites.checking.quantized import Quantized
from suites.references.coded import decoded, evaluate, is_on_stored, on_reals
from suites.references.coded.codec import scale_of

Bounds = dict[str, Any]  # By output. One that is not named must be exact.

_ULP = 2 * U
_DIVIDE, _SQRT, _EXP, _LOG, _POW = 2.5, 3.0, 3.0, 3.0, 16.0
_FUNCTIONS = {
    Function.ADD: 1.0,
    Function.SUBTRACT: 1.0,
    Function.MULTIPLY: 1.0,
    Function.PRELU: 1.0,
    Function.DIVIDE: _DIVIDE,
    Function.SQUARED_DIFFERENCE: 3.0,
    Function.EXP: _EXP,
    Function.LOG: _LOG,
    Function.SQRT: _SQRT,
    Function.RSQRT: 2.0,
    Function.SIN: 4.0,
    Function.COS: 4.0,
    Function.TANH: 5.0,
    Function.LOGISTIC: _EXP + 1 + _DIVIDE,
    Function.HARD_SWISH: 2 + _DIVIDE,
    Function.POWER: _POW,
    Function.ELU: _EXP + 1,
}
# Of the largest pixel. Along each of two axes, a quotient weighs two pixels, in three more steps.
_BILINEAR = 2 * (2 * _DIVIDE + 3)
# Shared and own areas have three steps each, and the union is at least a third of the sizes of its terms.
_OVERLAP = 3 + 3 * (3 + 2) + _DIVIDE


def _relative(value: Array, ulp: Array | float) -> Array:
    return np.asarray(_ULP * ulp * np.abs(value) + TINY)


def _of_sum(terms: int) -> float:
    """Of the total of the terms' sizes: half an ulp for making them, and for each addition."""
    return terms / 2


def _elementwise(one: Map, dst: Array, **_: Array) -> Bounds:
    is_exact = one.is_whole or one.function not in _FUNCTIONS
    return {} if is_exact else {"dst": _relative(dst, _FUNCTIONS[one.function])}


def _reduce(one: Reduce, dst: Array, src: Array) -> Bounds:
    terms = src.size // dst.size
    if one.is_whole or one.fold not in (Fold.SUM, Fold.MEAN, Fold.PRODUCT) or not terms:
        return {}
    sizes = on_reals(one, {"src": np.abs(src)})["dst"]
    return {"dst": _relative(sizes, _of_sum(terms) + _DIVIDE * (one.fold is Fold.MEAN))}


def _normalize(one: Normalize, dst: Array, src: Array) -> Bounds:
    summing = _of_sum(src.shape[one.axis])
    if one.norm is Norm.L2:
        return {"dst": _relative(dst, summing / 2 + _SQRT + _DIVIDE)}
    if one.norm is Norm.LOCAL_RESPONSE:
        return {"dst": _relative(dst, abs(one.beta) * (summing + 2) + _POW + 1)}
    exponents = one.beta * (src.max(one.axis, keepdims=True) - src)
    of_term, terms = 2 * exponents + _EXP, np.exp(-exponents)
    total = terms.sum(one.axis, keepdims=True)
    of_total = (of_term * terms).sum(one.axis, keepdims=True) / total + summing
    if one.norm is Norm.SOFTMAX:
        return {"dst": _relative(dst, of_term + of_total + _DIVIDE)}
    return {"dst": _ULP * (2 * exponents + of_total + _LOG * np.log(total)) + _relative(dst, 1)}


def _convolution(one: Convolution, dst: Array, **reals: Array) -> Bounds:
    sizes = on_reals(replace(one, limits=UNLIMITED), {name: np.abs(x) for name, x in reals.items()})["dst"]
    return {"dst": _relative(sizes, _of_sum(one.weights.tensor.elements // one.weights.size("o") + 1))}


def _pooling(one: Pooling, dst: Array, src: Array) -> Bounds:
    if one.pool is Pool.MAXIMUM:
        return {}
    mean = _of_sum(math.prod(slide.taps for slide in one.slides.values())) + _DIVIDE
    sizes = on_reals(replace(one, limits=UNLIMITED), {"src": np.abs(src)})["dst"]
    return {"dst": _relative(sizes, mean if one.pool is Pool.MEAN else mean / 2 + _SQRT)}


def _resize(one: Resize, dst: Array, src: Array) -> Bounds:
    return {"dst": _relative(np.abs(src).max(), _BILINEAR)} if one.bilinear else {}


def _regions(one: Regions, dst: Array, src: Array, **_: Array) -> Bounds:
    """The corners are taken to be exact. A sample's place moves its value by at most two pixels a step."""
    if one.samples is None:
        return {}
    height, width = one.src.size("h"), one.src.size("w")
    samples = (one.samples[0] or height + 1) * (one.samples[1] or width + 1)
    places = 2 * (height + width) * (_DIVIDE + 2)
    return {"dst": _relative(np.abs(src).max(), places + _BILINEAR + _of_sum(samples) + _DIVIDE)}


def _suppress(one: Suppress, kept: Array, scores: Array, **_: Array) -> Bounds:
    """A score decays once for each box ahead of it."""
    if one.decay in (Decay.ZERO, Decay.DROP):
        return {}
    each = 1 + (
        _OVERLAP + 1 if one.decay is Decay.LINEAR else (2 * _OVERLAP + 1 + _DIVIDE) / one.sigma + _EXP
    )
    return {"kept": _relative(np.abs(scores).max(), each * np.arange(kept.size, dtype=np.float64))}


def _keypoints(_: Keypoints, maps: Array, boxes: Array, **__: Array) -> Bounds:
    """The heat must have few digits, so that the quadratic's coefficients and determinant are exact."""
    shift = 2 * _DIVIDE + 1
    # With a shift of at most 1.5, the quadratic's terms come to at most 16 of the largest heat.
    scores = _relative(16 * np.abs(maps).max(), 2 * shift + 4)
    return {"scores": scores, "places": _relative(np.abs(boxes).max(), shift + _DIVIDE + 5)}


# Each takes the descriptor, and then its real sources and targets by name.
_BOUNDS: dict[type, Callable[..., Bounds]] = {
    Map: _elementwise,
    Reduce: _reduce,
    Normalize: _normalize,
    Convolution: _convolution,
    Pooling: _pooling,
    Resize: _resize,
    Regions: _regions,
    Suppress: _suppress,
    Keypoints: _keypoints,
}


def run(operation: CodedOperation, checker: Checker) -> None:
    """States every output, with its bound."""
    sources = operation.sources()
    inputs = {name: checker.read(name) for name in sources}
    if is_on_stored(operation):
        stored = {name: inputs[name].astype(one.codec.dtype.numpy_name) for name, one in sources.items()}
        checker.expect("dst", (), Approx(evaluate(operation, stored)["dst"].astype(np.float64)))
        return
    reals = decoded(operation, inputs)
    values = {name: value.astype(np.float64) for name, value in on_reals(operation, reals).items()}
    bounds = _BOUNDS[type(operation)](operation, **reals, **values) if type(operation) in _BOUNDS else {}
    for name, target in operation.targets().items():
        error = np.where(np.isfinite(values[name]), bounds.get(name, 0.0), 0.0)
        checker.expect(name, (), _encoded(Approx(values[name], error), target.codec))


def _encoded(real: Approx, codec: Codec) -> Approx | Quantized:
    if codec == BOOL:
        return Approx(np.asarray(real.value != 0, np.float64))
    if not codec.dtype.is_integer or (codec == S32 and (real.value == real.value.astype(np.int32)).all()):
        return real
    scale = scale_of(codec)
    is_shift = math.frexp(scale)[0] == 0.5  # Dividing by a power of two is exact.
    steps = Approx(real.value / scale, real.error / scale) if is_shift else real / scale
    return Quantized(steps, 1.0, codec.zero, Rounding.NEAREST_AWAY, codec.dtype)
