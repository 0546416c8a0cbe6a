"""Elementwise operations, reductions and norms."""

import math
from functools import partial

from kernels.descriptors.coded import BOOL, F32, S32, UNLIMITED, Codec, require
from kernels.descriptors.elementwise import Function
from kernels.descriptors.normalization import PARAMETERS, BatchNorm, Norm, Normalize
from kernels.descriptors.reduction import Fold, TopK
from kernels.descriptors.tensor import DataType
from suites.nnapi.lowering.call import LIMITS, Call, Lowering
from suites.nnapi.lowering.values import Value

_L2_FLOOR = 1e-6

_PLAIN = {
    **{
        name: Function[name]
        for name in "ABS EXP LOG SQRT RSQRT SIN TANH LOGISTIC FLOOR HARD_SWISH ELU PRELU".split()
    },
    **{name: Function[name] for name in "MINIMUM MAXIMUM EQUAL NOT_EQUAL LESS LESS_EQUAL SELECT".split()},
    "NEG": Function.NEGATE,
    "COS_EX": Function.COS,
    "ROUND_EX": Function.ROUND,
    "POW": Function.POWER,
    "SQUARED_DIFFERENCE_EX": Function.SQUARED_DIFFERENCE,
    "LOGICAL_NOT": Function.NOT,
    "LOGICAL_AND": Function.AND,
    "LOGICAL_OR": Function.OR,
    "SELECT_V2_EX": Function.SELECT,
    "QUANTIZE": Function.COPY,
}
_FUSED = {
    "ADD": Function.ADD,
    "ADDV2_EX": Function.ADD,
    "SUB": Function.SUBTRACT,
    "MUL": Function.MULTIPLY,
    "DIV": Function.DIVIDE,
}
_FOLDS = {
    "MEAN": Fold.MEAN,
    "REDUCE_SUM": Fold.SUM,
    "REDUCE_PROD": Fold.PRODUCT,
    **dict.fromkeys(("REDUCE_MIN", "REDUCE_ALL"), Fold.MINIMUM),
    **dict.fromkeys(("REDUCE_MAX", "REDUCE_ANY"), Fold.MAXIMUM),
}


def _plain(function: Function, call: Call) -> Value:
    return call.map(function, *(call[index] for index in range(len(call))), to=call.out())


def _mirrored(function: Function, call: Call) -> Value:
    call.takes(2)
    return call.map(function, call[1], call[0], to=call.out())


def _fused(function: Function, call: Call) -> Value:
    call.takes(2, 3)
    return call.map(
        function, call[0], call[1], to=call.out(), limits=call.limits(2) if len(call) > 2 else UNLIMITED
    )


def _clamp(code: int, call: Call) -> Value:
    return call.map(Function.COPY, call[0], to=call.out(), limits=LIMITS[code])


def _equal_ex(call: Call) -> Value:
    """It is older than the bool type, and stores true in a byte as 255."""
    equal = call.map(Function.EQUAL, call[0], call[1], to=BOOL)
    if call.out() == BOOL:
        return equal
    return Value(call.map(Function.MULTIPLY, equal, 255.0, to=Codec(DataType.U8)).data, call.out())


def _cast(call: Call) -> Value:
    """It ignores scales and zero points. A fraction is cut off."""
    to = Codec(call.out().dtype)
    cuts = to.dtype.is_integer and to != BOOL and not call[0].codec.dtype.is_integer
    return Value(
        call.map(Function.TRUNCATE if cuts else Function.COPY, call[0].read_as(), to=to).data, call.out()
    )


def _reduce(fold: Fold, call: Call) -> Value:
    call.takes(3)
    axes = {call[0].axis(axis) for axis in call.integers(1)}
    result = call.reduce(fold, call[0], axes, call.out())
    kept = [size for axis, size in enumerate(result.shape) if call.flag(2) or axis not in axes]
    return result.viewed(*kept or [1])


def _position(fold: Fold, call: Call) -> Value:
    axis = call[0].axis(call.integer(1))
    result = call.reduce(fold, call[0], [axis], S32)
    return result.viewed(*result.shape[:axis] + result.shape[axis + 1 :] or [1])


def _normalize(norm: Norm, call: Call, axis: int, **parameters: float) -> Value:
    radius, x = int(parameters.pop("radius", 0)), call[0]
    return call.run(
        Normalize(norm, x.coded, x.axis(call.integer(axis, -1)), call.out(), radius=radius, **parameters), x
    )[0]


def _l2_normalization(call: Call) -> Value:
    out = call.out()
    fixed = (1 / 128, 128 * (out.dtype is DataType.U8))
    require(
        not out.dtype.is_integer or (out.scale, out.zero) == fixed,
        f"a quantised output must have the scale 1/128, and this has {out.scale:g}",
    )
    return _normalize(Norm.L2, call, 1, bias=_L2_FLOOR)


def _local_response(call: Call) -> Value:
    return _normalize(
        Norm.LOCAL_RESPONSE,
        call,
        5,
        radius=call.integer(1),
        bias=call.real(2),
        alpha=call.real(3),
        beta=call.real(4),
    )


def moments(call: Call, x: Value, axes: list[int]) -> tuple[Value, Value]:
    """The mean and the population's variance."""
    mean = call.reduce(Fold.MEAN, x, axes)
    return mean, call.reduce(Fold.MEAN, call.map(Function.SQUARED_DIFFERENCE, x, mean), axes)


def _fused_batch_norm(call: Call) -> Value:
    """x, scale, offset, mean, variance, is_training, the layout's letters, epsilon."""
    x, layout = call[0], bytes(code & 0xFF for code in call.integers(6)).decode("latin-1").lower()
    layout = layout if layout == "nchw" else "nhwc"
    x.sizes(4, "the input")
    others = [axis for axis in range(4) if layout[axis] != "c"]
    statistics = moments(call, x, others) if call.flag(5) else (call[3], call[4])
    parameters = [one.viewed(-1) for one in (*statistics, call[1], call[2])]
    described = {name: one.coded for name, one in zip(PARAMETERS, parameters, strict=True)}
    return call.run(BatchNorm(x.coded, x.coded, layout, described, call.real(7)), x, *parameters)[0]


def _instance_norm(call: Call) -> Value:
    """x, gamma, beta, epsilon, nchw."""
    x = call[0]
    x.sizes(4, "the input")
    mean, variance = moments(call, x, [call.layout(4).index(letter) for letter in "hw"])
    scale = call.map(
        Function.DIVIDE, call.real(1), call.map(Function.SQRT, call.map(Function.ADD, variance, call.real(3)))
    )
    scaled = call.map(Function.MULTIPLY, call.map(Function.SUBTRACT, x, mean), scale)
    return call.map(Function.ADD, scaled, call.real(2), to=call.out())


def _range(call: Call) -> Value:
    start, limit, delta = (call.real(index) for index in range(3))
    require(
        delta and 0 <= (length := (limit - start) / delta) < 2**31,
        f"steps of {delta:g} do not lead from {start:g} to {limit:g}",
    )
    inner = S32 if call.out() == S32 else F32
    steps = call.map(Function.MULTIPLY, call.count(math.ceil(length)), call[2].viewed(), to=inner)
    return call.map(Function.ADD, steps, call[0].viewed(), to=call.out())


def _one_hot(call: Call) -> Value:
    """indices, depth, on, off, axis."""
    indices = call[0]
    axis = indices.axis(call.integer(4), extra=1)
    places = call.count(call.integer(1)).viewed(-1, *[1] * (len(indices.shape) - axis))
    hot = call.map(
        Function.EQUAL, indices.viewed(*indices.shape[:axis], 1, *indices.shape[axis:]), places, to=BOOL
    )
    return call.map(Function.SELECT, hot, call[2].viewed(), call[3].viewed(), to=call.out())


def _band_part(call: Call) -> Value:
    """x, and how many diagonals below and above the main one to keep. A negative number keeps all."""
    require(len(call[0].shape) >= 2, "the input must have matrices")
    rows, columns = call[0].shape[-2:]
    above = call.map(Function.SUBTRACT, call.count(columns), call.count(rows).viewed(rows, 1), to=S32)
    lower, upper = (rows + columns if number < 0 else number for number in (call.integer(1), call.integer(2)))
    nearest = call.map(Function.COPY, above, to=S32, limits=(-lower, upper))
    return call.map(
        Function.SELECT, call.map(Function.EQUAL, above, nearest, to=BOOL), call[0], 0, to=call.out()
    )


LOWERINGS: dict[str, Lowering] = {
    **{name: partial(_plain, function) for name, function in _PLAIN.items()},
    **{name: partial(_fused, function) for name, function in _FUSED.items()},
    **{name: partial(_clamp, code) for code, name in enumerate(("RELU", "RELU1", "RELU6"), 1)},
    **{name: partial(_reduce, fold) for name, fold in _FOLDS.items()},
    **{name: partial(_position, Fold[name]) for name in ("ARGMIN", "ARGMAX")},
    "GREATER": partial(_mirrored, Function.LESS),
    "GREATER_EQUAL": partial(_mirrored, Function.LESS_EQUAL),
    "EQUAL_EX": _equal_ex,
    "CAST": _cast,
    "DEQUANTIZE": lambda call: call.recoded(call[0], call.out()),
    "TOPK_V2": lambda call: call.run(TopK(call[0].coded, call.integer(1)), call[0]),
    "SOFTMAX": lambda call: _normalize(Norm.SOFTMAX, call, 2, beta=call.real(1)),
    "LOG_SOFTMAX": lambda call: _normalize(Norm.LOG_SOFTMAX, call, 2, beta=call.real(1)),
    "L2_NORMALIZATION": _l2_normalization,
    "LOCAL_RESPONSE_NORMALIZATION": _local_response,
    "FUSED_BATCH_NORM_V3_EX": _fused_batch_norm,
    "INSTANCE_NORMALIZATION": _instance_norm,
    "RANGE_EX": _range,
    "ONE_HOT_EX": _one_hot,
    "MATRIX_BAND_PART_EX": _band_part,
}
