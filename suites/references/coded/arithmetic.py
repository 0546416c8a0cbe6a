"""Elementwise functions, reductions and norms."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kernels.descriptors.elementwise import Function, Map
from kernels.descriptors.normalization import BatchNorm, Norm, Normalize
from kernels.descriptors.reduction import Fold, Reduce, TopK
from kernels.descriptors.tensor import Rounding
from suites.checking.approx import Array
from suites.checking.quantized import rounded

# Any other function has its name in numpy.
_FUNCTIONS: dict[Function, Callable[..., Any]] = {
    Function.NEGATE: np.negative,
    Function.NOT: np.logical_not,
    Function.AND: np.logical_and,
    Function.OR: np.logical_or,
    Function.SELECT: np.where,
    Function.TRUNCATE: np.trunc,
    Function.ROUND_AWAY: lambda x: rounded(x, Rounding.NEAREST_AWAY),
    Function.SQUARED_DIFFERENCE: lambda a, b: (a - b) ** 2,
    Function.RSQRT: lambda x: 1 / np.sqrt(x),
    Function.LOGISTIC: lambda x: np.exp(-np.logaddexp(0, -x)),
    Function.HARD_SWISH: lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    Function.PRELU: lambda x, slope: np.maximum(x, 0) + slope * np.minimum(x, 0),
    Function.ELU: lambda x, alpha: np.maximum(x, 0) + alpha * np.expm1(np.minimum(x, 0)),
}
_FOLDS: dict[Fold, Callable[..., Any]] = {
    Fold.SUM: np.sum,
    Fold.MEAN: np.mean,
    Fold.PRODUCT: np.prod,
    Fold.MINIMUM: np.min,
    Fold.MAXIMUM: np.max,
    Fold.ARGMIN: np.argmin,
    Fold.ARGMAX: np.argmax,
}


def elementwise(one: Map, **operands: Array) -> Any:
    function = _FUNCTIONS.get(one.function) or getattr(np, one.function)
    if not one.is_whole:
        return np.clip(np.asarray(function(*operands.values()), np.float64), *one.limits)
    function = np.floor_divide if one.function is Function.DIVIDE else function
    result = np.asarray(function(*(operand.astype(np.int64) for operand in operands.values())), np.int64)
    low, high = one.limits
    return np.where(result < low, low, np.where(result > high, high, result.astype(np.int32)))


def reduce(one: Reduce, src: Array) -> Any:
    folded = sorted(one.axes)
    rows = np.moveaxis(src, folded, range(src.ndim - len(folded), src.ndim))
    rows = rows.reshape(one.targets()["dst"].elements, -1)
    if one.is_whole:
        return np.asarray(_FOLDS[one.fold](rows.astype(np.int64), axis=1)).astype(np.int64).astype(np.int32)
    return _FOLDS[one.fold](rows, axis=1)


def top_k(one: TopK, src: Array) -> Any:
    indices = np.argsort(-src, axis=-1, kind="stable")[..., : one.k]
    return np.take_along_axis(src, indices, -1), indices


def normalize(one: Normalize, src: Array) -> Any:
    x = np.moveaxis(src, one.axis, -1)
    if one.norm is Norm.L2:
        y = x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), one.bias)
    elif one.norm is Norm.LOCAL_RESPONSE:
        places = np.arange(x.shape[-1])
        y = (
            x
            / (one.bias + one.alpha * (x * x @ (np.abs(places[:, None] - places) <= one.radius))) ** one.beta
        )
    else:
        y = one.beta * x - np.logaddexp.reduce(one.beta * x, axis=-1, keepdims=True)
        y = np.exp(y) if one.norm is Norm.SOFTMAX else y
    return np.moveaxis(y, -1, one.axis)


def batch_norm(one: BatchNorm, src: Array, mean: Array, variance: Array, gamma: Array, beta: Array) -> Any:
    axis = one.layout.index("c")
    return np.moveaxis(
        gamma * (np.moveaxis(src, axis, -1) - mean) / np.sqrt(variance + one.eps) + beta, -1, axis
    )
