"""Elementwise operations, reductions and norms."""

import math
from functools import partial

from kernels.descriptors.operation import require
from kernels.descriptors.post_ops import Function, Operator, Unary
from kernels.descriptors.reduction import Statistic
from kernels.descriptors.tensor import DataType
from kernels.errors import Invalid
from suites.graph import lowering
from suites.graph.images import BATCH_NORM_PARAMETERS, batch_norm
from suites.graph.lowering import UNLIMITED, Step
from suites.graph.tensors import BOOL, F32, S32, Codec
from suites.graph.value import Value
from suites.nnapi.lowering.call import LIMITS, Call, Lowering

_L2_FLOOR = 1e-6

_ELEMENTWISE: dict[str, Step] = {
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
_REDUCTIONS = {
    "MEAN": Statistic.MEAN,
    "REDUCE_SUM": Statistic.SUM,
    "REDUCE_PROD": Statistic.MUL,
    **dict.fromkeys(("REDUCE_MIN", "REDUCE_ALL"), Statistic.MIN),
    **dict.fromkeys(("REDUCE_MAX", "REDUCE_ANY"), Statistic.MAX),
}


def _elementwise(step: Step, call: Call) -> Value:
    require(call.inputs, f"it takes {lowering.sources_of(step)} operands")
    return call[0].map(step, *(call[index] for index in range(1, len(call))), to=call.out())


def _elu(call: Call) -> Value:
    call.takes(2)
    return call[0].map(Unary(Function.ELU, call.real(1)), to=call.out())


def _with_activation(operator: Operator, call: Call) -> Value:
    call.takes(2, 3)
    limits = call.limits(2) if len(call) > 2 else UNLIMITED
    return call[0].map(operator, call[1], to=call.out(), limits=limits)


def _equal_ex(call: Call) -> Value:
    """It is older than the bool type, and stores true in a byte as 255."""
    equal = call[0].map(Operator.EQ, call[1], to=BOOL)
    if call.out() == BOOL:
        return equal
    return equal.map(Operator.MUL, 255.0, to=Codec(DataType.U8)).reinterpret(call.out())


def _cast(call: Call) -> Value:
    """It ignores scales and zero points. A fraction is cut off."""
    x, to = call[0].with_scale(1.0), Codec(call.out().dtype)
    truncates = to.dtype.is_integer and to != BOOL and not x.codec.dtype.is_integer
    return x.map(Function.TRUNCATE if truncates else None, to=to).reinterpret(call.out())


def _reduce(statistic: Statistic, call: Call) -> Value:
    call.takes(3)
    axes = {call[0].axis(axis) for axis in call.integers(1)}
    result = call[0].reduce(statistic, *axes, to=call.out())
    return (result if call.flag(2) else result.squeeze(*axes)).at_least_1d()


def _arg_reduce(statistic: Statistic, call: Call) -> Value:
    axis = call[0].axis(call.integer(1))
    return call[0].reduce(statistic, axis, to=S32).squeeze(axis).at_least_1d()


def _softmax(logarithm: bool, call: Call) -> list[Value]:
    x = call[0]
    return x.run(lowering.softmax(x.type, x.axis(call.integer(2, -1)), call.out(), call.real(1), logarithm))


def _l2_normalization(call: Call) -> list[Value]:
    x, out = call[0], call.out()
    if out.dtype.is_integer and (out.scale, out.zero) != (1 / 128, 128 if out.dtype is DataType.U8 else 0):
        raise Invalid(f"a quantised output must have the scale 1/128, and this has {out.scale:g}")
    return x.run(lowering.normalize(x.type, x.axis(call.integer(1, -1)), out, _L2_FLOOR))


def _local_response(call: Call) -> list[Value]:
    x, radius = call[0], call.integer(1)
    formula = {"bias": call.real(2), "alpha": call.real(3), "beta": call.real(4)}
    axis = x.axis(call.integer(5, -1))
    return x.run(lowering.local_response(x.type, axis, call.out(), radius, **formula))


def _fused_batch_norm(call: Call) -> Value:
    """x, scale, offset, mean, variance, is_training, the layout's letters, epsilon."""
    x, layout = call[0], "nchw" if call.text(6).lower() == "nchw" else "nhwc"
    x.sizes(4, "the input")
    statistics = x.moments(*map(layout.index, "nhw")) if call.flag(5) else (call[3], call[4])
    parameters = [value.reshape(-1) for value in (*statistics, call[1], call[2])]
    types = {name: value.type for name, value in zip(BATCH_NORM_PARAMETERS, parameters, strict=True)}
    return x.run_on_image(batch_norm(x.image(layout), x.type, types, call.real(7)), layout, *parameters)


def _instance_norm(call: Call) -> Value:
    """x, gamma, beta, epsilon, nchw."""
    x = call[0]
    x.sizes(4, "the input")
    mean, variance = x.moments(*map(call.layout(4).index, "hw"))
    scale = call.constant(call.real(1)) / (variance + call.real(3)).map(Function.SQRT)
    return ((x - mean) * scale).map(Operator.ADD, call.real(2), to=call.out())


def _range(call: Call) -> Value:
    start, limit, delta = (call.real(index) for index in range(3))
    if not (delta and 0 <= (length := (limit - start) / delta) < 2**31):
        raise Invalid(f"steps of {delta:g} do not lead from {start:g} to {limit:g}")
    inner = S32 if call.out() == S32 else F32
    steps = call.arange(math.ceil(length)).map(Operator.MUL, call[2].reshape(), to=inner)
    return steps.map(Operator.ADD, call[0].reshape(), to=call.out())


def _one_hot(call: Call) -> Value:
    """indices, depth, on, off, axis."""
    indices = call[0]
    axis = indices.axis(call.integer(4), extra=1)
    classes = call.arange(call.integer(1)).reshape(-1, *[1] * (indices.rank - axis))
    is_hot = indices.unsqueeze(axis).map(Operator.EQ, classes, to=BOOL)
    return is_hot.map(Operator.SELECT, call[2].reshape(), call[3].reshape(), to=call.out())


def _band_part(call: Call) -> Value:
    """x, and how many diagonals below and above the main one to keep. A negative number keeps all."""
    require(call[0].rank >= 2, "the input must have matrices")
    rows, columns = call[0].shape[-2:]
    diagonal = call.arange(columns) - call.arange(rows).unsqueeze(1)
    lower, upper = (rows + columns if number < 0 else number for number in (call.integer(1), call.integer(2)))
    in_band = diagonal.map(Operator.EQ, diagonal.clip((-lower, upper), S32), to=BOOL)
    return in_band.map(Operator.SELECT, call[0], 0, to=call.out())


LOWERINGS: dict[str, Lowering] = {
    **{name: partial(_elementwise, step) for name, step in _ELEMENTWISE.items()},
    **{name: partial(_with_activation, Operator[name]) for name in ("ADD", "SUB", "MUL", "DIV")},
    **{name: partial(_reduce, statistic) for name, statistic in _REDUCTIONS.items()},
    **{name: partial(_arg_reduce, Statistic[name]) for name in ("ARGMIN", "ARGMAX")},
    "ADDV2_EX": partial(_with_activation, Operator.ADD),
    "RELU": lambda call: call[0].clip(LIMITS[1], call.out()),
    "RELU1": lambda call: call[0].clip(LIMITS[2], call.out()),
    "RELU6": lambda call: call[0].clip(LIMITS[3], call.out()),
    "ELU": _elu,
    "EQUAL_EX": _equal_ex,
    "CAST": _cast,
    "DEQUANTIZE": lambda call: call[0].convert(call.out()),
    "TOPK_V2": lambda call: call[0].top_k(call.integer(1)),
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
