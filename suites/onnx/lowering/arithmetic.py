"""ONNX's arithmetic, in which a result has its operands' type and an integer wraps around."""

from kernels.descriptors.post_ops import Function, Operator, Unary
from kernels.descriptors.tensor import DataType
from kernels.errors import Unimplemented
from suites.graph.lowering import Step
from suites.graph.tensors import BOOL, F32, S32, Codec
from suites.graph.value import Value
from suites.onnx.lowering.call import constant

Number = Value | float
_WRAPPING = (Operator.ADD, Operator.SUB, Operator.MUL, Function.NEGATE, Function.ABS)
_SATURABLE = (DataType.F8_E4M3, DataType.F8_E5M2)


def wide(x: Value) -> Codec:
    """The type for what lies between an operator's input and its result."""
    dtype = x.codec.dtype
    return S32 if dtype.is_integer else x.codec if dtype is DataType.F64 else F32


def widened(x: Value) -> Value:
    return x.convert(wide(x))


def _like(x: Value, other: Number) -> Value:
    return other if isinstance(other, Value) else constant(other, wide(x))


def apply(step: Step, x: Value, *others: Number) -> Value:
    values = [_like(x, other) for other in others]
    if step in _WRAPPING and x.codec.dtype.is_integer and x.codec != S32:
        return wrapped(widened(x).map(step, *map(widened, values), to=S32), x.codec)
    return x.map(step, *values, to=x.codec)


def add(x: Value, other: Number) -> Value:
    return apply(Operator.ADD, x, other)


def subtract(x: Value, other: Number) -> Value:
    return apply(Operator.SUB, x, other)


def multiply(x: Value, other: Number) -> Value:
    return apply(Operator.MUL, x, other)


def divide(x: Value, other: Number) -> Value:
    """A quotient of integers is rounded toward zero."""
    if not x.codec.dtype.is_integer:
        return apply(Operator.DIV, x, other)
    a, b = widened(x), widened(_like(x, other))
    below = apply(Operator.DIV, a, b)
    is_inexact = compare(Operator.NE, multiply(below, b), a)
    was_lowered = apply(Operator.AND, compare(Operator.LT, below, 0), is_inexact)
    return wrapped(add(below, was_lowered), x.codec)


def modulo(x: Value, other: Number) -> Value:
    """Of int32, with the divisor's sign."""
    return subtract(x, multiply(apply(Operator.DIV, x, other), other))


def linear(x: Value, factor: float, addend: float = 0.0) -> Value:
    return x if (factor, addend) == (1, 0) else apply(Unary(Function.LINEAR, factor, addend), x)


def power(x: Value, exponent: float) -> Value:
    return x if exponent == 1 else apply(Unary(Function.POW, 1.0, exponent), x)


def compare(operator: Operator, x: Value, other: Number) -> Value:
    return x.map(operator, _like(x, other), to=BOOL)


def where(condition: Value, x: Value, other: Number) -> Value:
    return condition.map(Operator.SELECT, x, _like(x, other), to=x.codec)


def keeping_nan(x: Value, result: Value) -> Value:
    """A kernel's minimum and maximum drop a NaN."""
    return result if x.codec.dtype.is_integer else where(compare(Operator.EQ, x, x), result, x)


def wrapped(x: Value, to: Codec) -> Value:
    """The lowest bits of an int32."""
    if to == S32:
        return x
    lowest = to.dtype.limits[0]
    return add(modulo(subtract(x, lowest), 2**to.dtype.bits), lowest).convert(to)


def _truncated(x: Value, to: Codec) -> Value:
    """ONNX does not define what becomes of a number that a narrow type cannot hold. Here it is 0."""
    whole = x.map(Function.TRUNCATE, to=S32)
    if to == S32:
        return whole
    return where(compare(Operator.EQ, whole.clip(to.dtype.limits, S32), whole), whole, 0).convert(to)


def cast(x: Value, to: Codec, saturates: bool = True) -> Value:
    """`saturates` is for the 8-bit floats."""
    if x.codec == to:
        return x
    if to.dtype is DataType.E8M0:
        raise Unimplemented("clfarm has no cast to e8m0")
    if to.dtype in _SATURABLE and saturates:
        x = x.convert(x.codec if x.codec.dtype is DataType.F64 else F32)
        return keeping_nan(x, x.clip(to.dtype.limits, x.codec)).convert(to)
    if not to.dtype.is_rounded:
        return x.convert(to)
    (low, high), (lowest, highest) = x.codec.dtype.limits, to.dtype.limits
    if not x.codec.dtype.is_integer:
        return _truncated(x, to)
    return x.convert(to) if lowest <= low and high <= highest else wrapped(widened(x), to)
