"""Elementwise operations, reductions and norms."""

import math
from functools import partial

from kernels.descriptors.normalization import Norm
from kernels.descriptors.operation import require
from kernels.descriptors.post_ops import Function, Operator, Unary
from kernels.descriptors.reduction import Statistic
from kernels.descriptors.tensor import DataType
from suites.graph import images as image_nodes
from suites.graph import lowering
from suites.graph.builder import Value
from suites.graph.lowering import UNLIMITED, Step
from suites.graph.tensors import BOOL, F32, S32, Codec
from suites.nnapi.lowering.call import LIMITS, Call, Lowering

_L2_FLOOR = 1e-6

_PLAIN: dict[str, Step] = {
    **{name: Function[name] for name in "ABS EXP LOG SQRT RSQRT SIN TANH LOGISTIC FLOOR".split()},
    **dict.fromkeys(("SELECT", "SELECT_V2_EX"), Operator.SELECT),
    "HARD_SWISH": lowering.HARD_SWISH,
    "NEG": Function.NEGATE,
    "COS_EX": Function.COS,
    "ROUND_EX": Function.ROUND,
    "LOGICAL_NOT": Function.NOT,
    "PRELU": Operator.PRELU,
    "MINIMUM": Operator.MIN,
    "MAXIMUM": Operator.MAX,
    "EQUAL": Operator.EQ,
    "NOT_EQUAL": Operator.NE,
    "LESS": Operator.LT,
    "LESS_EQUAL": Operator.LE,
    "GREATER": Operator.GT,
    "GREATER_EQUAL": Operator.GE,
    "POW": Operator.POWER,
    "SQUARED_DIFFERENCE_EX": Operator.SQUARED_DIFFERENCE,
    "LOGICAL_AND": Operator.AND,
    "LOGICAL_OR": Operator.OR,
    "QUANTIZE": None,
}
_FUSED = {
    "ADD": Operator.ADD,
    "ADDV2_EX": Operator.ADD,
    "SUB": Operator.SUB,
    "MUL": Operator.MUL,
    "DIV": Operator.DIV,
}
_REDUCTIONS = {
    "MEAN": Statistic.MEAN,
    "REDUCE_SUM": Statistic.SUM,
    "REDUCE_PROD": Statistic.MUL,
    **dict.fromkeys(("REDUCE_MIN", "REDUCE_ALL"), Statistic.MIN),
    **dict.fromkeys(("REDUCE_MAX", "REDUCE_ANY"), Statistic.MAX),
}


def _plain(step: Step, call: Call) -> Value:
    return call.map(step, *(call[index] for index in range(len(call))), to=call.out())


def _elu(call: Call) -> Value:
    call.takes(2)
    return call.map(Unary(Function.ELU, call.real(1)), call[0], to=call.out())


def _fused(operator: Operator, call: Call) -> Value:
    call.takes(2, 3)
    return call.map(
        operator, call[0], call[1], to=call.out(), limits=call.limits(2) if len(call) > 2 else UNLIMITED
    )


def _clamp(code: int, call: Call) -> Value:
    return call.map(None, call[0], to=call.out(), limits=LIMITS[code])


def _equal_ex(call: Call) -> Value:
    """It is older than the bool type, and stores true in a byte as 255."""
    equal = call.map(Operator.EQ, call[0], call[1], to=BOOL)
    if call.out() == BOOL:
        return equal
    return Value(call.map(Operator.MUL, equal, 255.0, to=Codec(DataType.U8)).data, call.out())


def _cast(call: Call) -> Value:
    """It ignores scales and zero points. A fraction is cut off."""
    to = Codec(call.out().dtype)
    cuts = to.dtype.is_integer and to != BOOL and not call[0].codec.dtype.is_integer
    return Value(call.map(Function.TRUNCATE if cuts else None, call[0].read_as(), to=to).data, call.out())


def _reduce(statistic: Statistic, call: Call) -> Value:
    call.takes(3)
    axes = {call[0].axis(axis) for axis in call.integers(1)}
    result = call.reduce(statistic, call[0], axes, call.out())
    kept = [size for axis, size in enumerate(result.shape) if call.flag(2) or axis not in axes]
    return result.viewed(*kept or [1])


def _position(statistic: Statistic, call: Call) -> Value:
    axis = call[0].axis(call.integer(1))
    result = call.reduce(statistic, call[0], [axis], S32)
    return result.viewed(*result.shape[:axis] + result.shape[axis + 1 :] or [1])


def _softmax(logarithm: bool, call: Call) -> Value:
    x = call[0]
    return call.run(
        lowering.softmax(x.type, x.axis(call.integer(2, -1)), call.out(), call.real(1), logarithm), x
    )[0]


def _normalize(norm: Norm, call: Call, axis: int, radius: int = 0, **formula: float) -> Value:
    x = call[0]
    return call.run(
        lowering.normalize(norm, x.type, x.axis(call.integer(axis, -1)), call.out(), radius, **formula), x
    )[0]


def _l2_normalization(call: Call) -> Value:
    out = call.out()
    fixed = (1 / 128, 128 if out.dtype is DataType.U8 else 0)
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
    mean = call.reduce(Statistic.MEAN, x, axes)
    return mean, call.reduce(Statistic.MEAN, call.map(Operator.SQUARED_DIFFERENCE, x, mean), axes)


def _fused_batch_norm(call: Call) -> Value:
    """x, scale, offset, mean, variance, is_training, the layout's letters, epsilon."""
    x, layout = call[0], bytes(code & 0xFF for code in call.integers(6)).decode("latin-1").lower()
    layout = layout if layout == "nchw" else "nhwc"
    x.sizes(4, "the input")
    others = [axis for axis in range(4) if layout[axis] != "c"]
    statistics = moments(call, x, others) if call.flag(5) else (call[3], call[4])
    parameters = [value.viewed(-1) for value in (*statistics, call[1], call[2])]
    types = {
        name: value.type for name, value in zip(image_nodes.BATCH_NORM_PARAMETERS, parameters, strict=True)
    }
    return call.run_on_images(
        image_nodes.batch_norm(x.image(layout), x.type, types, call.real(7)), layout, x, *parameters
    )


def _instance_norm(call: Call) -> Value:
    """x, gamma, beta, epsilon, nchw."""
    x = call[0]
    x.sizes(4, "the input")
    mean, variance = moments(call, x, [call.layout(4).index(letter) for letter in "hw"])
    scale = call.map(
        Operator.DIV, call.real(1), call.map(Function.SQRT, call.map(Operator.ADD, variance, call.real(3)))
    )
    scaled = call.map(Operator.MUL, call.map(Operator.SUB, x, mean), scale)
    return call.map(Operator.ADD, scaled, call.real(2), to=call.out())


def _range(call: Call) -> Value:
    start, limit, delta = (call.real(index) for index in range(3))
    require(
        delta and 0 <= (length := (limit - start) / delta) < 2**31,
        f"steps of {delta:g} do not lead from {start:g} to {limit:g}",
    )
    inner = S32 if call.out() == S32 else F32
    steps = call.map(Operator.MUL, call.count(math.ceil(length)), call[2].viewed(), to=inner)
    return call.map(Operator.ADD, steps, call[0].viewed(), to=call.out())


def _one_hot(call: Call) -> Value:
    """indices, depth, on, off, axis."""
    indices = call[0]
    axis = indices.axis(call.integer(4), extra=1)
    places = call.count(call.integer(1)).viewed(-1, *[1] * (len(indices.shape) - axis))
    hot = call.map(
        Operator.EQ, indices.viewed(*indices.shape[:axis], 1, *indices.shape[axis:]), places, to=BOOL
    )
    return call.map(Operator.SELECT, hot, call[2].viewed(), call[3].viewed(), to=call.out())


def _band_part(call: Call) -> Value:
    """x, and how many diagonals below and above the main one to keep. A negative number keeps all."""
    require(len(call[0].shape) >= 2, "the input must have matrices")
    rows, columns = call[0].shape[-2:]
    above = call.map(Operator.SUB, call.count(columns), call.count(rows).viewed(rows, 1), to=S32)
    lower, upper = (rows + columns if number < 0 else number for number in (call.integer(1), call.integer(2)))
    nearest = call.map(None, above, to=S32, limits=(-lower, upper))
    return call.map(
        Operator.SELECT, call.map(Operator.EQ, above, nearest, to=BOOL), call[0], 0, to=call.out()
    )


LOWERINGS: dict[str, Lowering] = {
    **{name: partial(_plain, step) for name, step in _PLAIN.items()},
    **{name: partial(_fused, operator) for name, operator in _FUSED.items()},
    **{name: partial(_clamp, code) for code, name in enumerate(("RELU", "RELU1", "RELU6"), 1)},
    **{name: partial(_reduce, statistic) for name, statistic in _REDUCTIONS.items()},
    **{name: partial(_position, Statistic[name]) for name in ("ARGMIN", "ARGMAX")},
    "ELU": _elu,
    "EQUAL_EX": _equal_ex,
    "CAST": _cast,
    "DEQUANTIZE": lambda call: call.recoded(call[0], call.out()),
    "TOPK_V2": lambda call: call.top_k(call[0], call.integer(1)),
    "SOFTMAX": partial(_softmax, False),
    "LOG_SOFTMAX": partial(_softmax, True),
    "L2_NORMALIZATION": _l2_normalization,
    "LOCAL_RESPONSE_NORMALIZATION": _local_response,
    "FUSED_BATCH_NORM_V3_EX": _fused_batch_norm,
    "INSTANCE_NORMALIZATION": _instance_norm,
    "RANGE_EX": _range,
    "ONE_HOT_EX": _one_hot,
    "MATRIX_BAND_PART_EX": _band_part,
}
