"""Operators that work element by element."""

import math
from collections.abc import Callable
from functools import partial, reduce

from kernels.descriptors.post_ops import Function, Operator, Unary
from kernels.descriptors.tensor import DataType, nearest_f32
from kernels.errors import Unimplemented
from suites.graph.lowering import HARD_SWISH, Step
from suites.graph.tensors import BOOL, F32, Codec
from suites.graph.value import Value
from suites.onnx.lowering import arithmetic
from suites.onnx.lowering.arithmetic import apply, cast, compare, divide, multiply, subtract, where, widened
from suites.onnx.lowering.call import Call, Lowering, constant

_FUNCTIONS: dict[str, Step] = {
    "Abs": Function.ABS,
    "Cos": Function.COS,
    "Erf": Function.ERF,
    "Exp": Function.EXP,
    "Expm1": Function.EXPM1,
    "Floor": Function.FLOOR,
    "HardSwish": HARD_SWISH,
    "Log": Function.LOG,
    "Log1p": Function.LOG1P,
    "Mish": Function.MISH,
    "Neg": Function.NEGATE,
    "Not": Function.NOT,
    "Reciprocal": Unary(Function.POW, 1.0, -1.0),
    "Round": Function.ROUND,
    "Sigmoid": Function.LOGISTIC,
    "Sin": Function.SIN,
    "Softplus": Unary(Function.SOFT_RELU, 1.0),
    "Sqrt": Function.SQRT,
    "Tanh": Function.TANH,
}
# Each with the defaults of its alpha and beta.
_WITH_PARAMETERS = {
    "Elu": (Function.ELU, 1.0, 0.0),
    "HardSigmoid": (Function.HARDSIGMOID, 0.2, 0.5),
    "LeakyRelu": (Function.RELU, 0.01, 0.0),
    "Swish": (Function.SWISH, 1.0, 0.0),
}
_OPERATORS = {
    "Add": Operator.ADD,
    "Sum": Operator.ADD,
    "Sub": Operator.SUB,
    "Mul": Operator.MUL,
    "Min": Operator.MIN,
    "Max": Operator.MAX,
    "And": Operator.AND,
    "Or": Operator.OR,
    "Xor": Operator.NE,
    "PRelu": Operator.PRELU,
}
_COMPARISONS = {
    "Equal": Operator.EQ,
    "Greater": Operator.GT,
    "GreaterOrEqual": Operator.GE,
    "Less": Operator.LT,
    "LessOrEqual": Operator.LE,
}


def _operands(call: Call) -> list[Value]:
    if call.has("axis"):
        raise Unimplemented("clfarm does not broadcast along an axis, as opsets before 7 do")
    return call.all_inputs()


def _function(step: Step, call: Call) -> Value:
    return apply(step, call[0])


def _with_parameters(function: Function, alpha: float, beta: float, call: Call) -> Value:
    return apply(Unary(function, call.real("alpha", alpha), call.real("beta", beta)), call[0])


def _operator(operator: Operator, call: Call) -> Value:
    return reduce(partial(apply, operator), _operands(call))


def _binary(function: Callable[[Value, Value], Value], call: Call) -> Value:
    _operands(call)
    return function(call[0], call[1])


def _mean(call: Call) -> Value:
    total = reduce(arithmetic.add, map(widened, call.all_inputs()))
    return divide(total, len(call.inputs)).convert(call[0].codec)


def _relu(call: Call) -> Value:
    x = call[0]
    return x.clip((0.0, math.inf), x.codec) if x.codec.dtype.is_integer else apply(Function.RELU, x)


def _gelu(call: Call) -> Value:
    is_exact = call.choice("approximate", "none", "tanh") == "none"
    return apply(Function.GELU_ERF if is_exact else Function.GELU_TANH, call[0])


def _ceil(call: Call) -> Value:
    return apply(Function.NEGATE, apply(Function.FLOOR, apply(Function.NEGATE, call[0])))


def _sign(call: Call) -> Value:
    x = call[0]
    signs = compare(Operator.GT, x, 0).map(Operator.SUB, compare(Operator.LT, x, 0), to=x.codec)
    return arithmetic.keeping_nan(x, signs)


def _shrink(call: Call) -> Value:
    x, bias, threshold = widened(call[0]), call.real("bias", 0.0), call.real("lambd", 0.5)
    x = x.convert() if x.codec.dtype.is_integer else x
    below = where(compare(Operator.LT, x, -threshold), arithmetic.add(x, bias), 0)
    return cast(where(compare(Operator.GT, x, threshold), subtract(x, bias), below), call[0].codec)


def _is_inf(call: Call) -> Value:
    x, finds_negative, finds_positive = (
        call[0],
        *(call.integer(f"detect_{s}", 1) for s in ("negative", "positive")),
    )
    if finds_negative and finds_positive:
        return compare(Operator.EQ, apply(Function.ABS, x), math.inf)
    return compare(Operator.EQ, x, math.inf if finds_positive else -math.inf if finds_negative else math.nan)


def _clip(call: Call) -> Value:
    x, given = call[0], [index for index in (1, 2) if call.optional(index)]
    if x.codec.dtype is not DataType.F64 and all(map(call.is_constant, given)):
        return x.clip((call.real("min", -math.inf, 1), call.real("max", math.inf, 2)), x.codec)
    for index, operator, name in ((1, Operator.MAX, "min"), (2, Operator.MIN, "max")):
        if call.has(name) or index in given:
            x = apply(operator, x, call.optional(index) or call.real(name))
    return x


def _pow(call: Call) -> Value:
    x, exponent = _operands(call)[0], call[1]
    if x.codec.dtype.is_integer:
        return _integer_power(x, exponent)
    is_one_number = call.is_constant(1) and exponent.data.size == 1 and exponent.rank <= x.rank
    if is_one_number and nearest_f32(number := call.number(1)) == number:
        return arithmetic.power(x, number)
    return x.map(Operator.POWER, exponent, to=x.codec)


def _integer_power(x: Value, exponent: Value) -> Value:
    """In f64, which holds every int32. A power that should be whole may lie just below."""
    double = Codec(DataType.F64)
    real = x.convert(double).map(Operator.POWER, exponent, to=double)
    is_whole = apply(Operator.AND, compare(Operator.GE, exponent, 0), _is_whole(exponent))
    return cast(where(is_whole, apply(Function.ROUND, real), real), x.codec)


def _is_whole(x: Value) -> Value:
    return (
        constant(1, BOOL) if x.codec.dtype.is_integer else compare(Operator.EQ, apply(Function.ROUND, x), x)
    )


def _mod(call: Call) -> Value:
    if not call[0].codec.dtype.is_integer:
        raise Unimplemented("clfarm has no remainder of floating-point numbers")
    a, b = widened(call[0]), widened(call[1])
    rest = subtract(a, multiply(divide(a, b), b)) if call.integer("fmod", 0) else arithmetic.modulo(a, b)
    return rest.convert(call[0].codec)


def _dropout(call: Call) -> list[Value]:
    x = call[0]
    if call.optional(2) and call.number(2) and call.real("ratio", 0.5, 1):
        raise Unimplemented("clfarm does not draw the random numbers of training mode")
    if call.outputs < 2:
        return [x]
    kept = Value.of(x.backend, 1, BOOL if call.node.version >= 10 else F32)
    return [x, kept.broadcast(x.shape)]


LOWERINGS: dict[str, Lowering] = {
    **{name: partial(_function, step) for name, step in _FUNCTIONS.items()},
    **{name: partial(_with_parameters, *settings) for name, settings in _WITH_PARAMETERS.items()},
    **{name: partial(_operator, operator) for name, operator in _OPERATORS.items()},
    **{name: partial(_binary, partial(compare, operator)) for name, operator in _COMPARISONS.items()},
    "Cast": lambda call: cast(call[0], call.codec("to"), bool(call.integer("saturate", 1))),
    "CastLike": lambda call: cast(call[0], call[1].codec, bool(call.integer("saturate", 1))),
    "Ceil": _ceil,
    "Clip": _clip,
    "Div": partial(_binary, divide),
    "Dropout": _dropout,
    "Gelu": _gelu,
    "IsInf": _is_inf,
    "IsNaN": lambda call: compare(Operator.NE, call[0], call[0]),
    "Mean": _mean,
    "Mod": _mod,
    "Pow": _pow,
    "Relu": _relu,
    "Shrink": _shrink,
    "Sign": _sign,
    "Where": lambda call: where(call[0], call[1], call[2]),
}
