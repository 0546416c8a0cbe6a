"""Operators that go between real numbers and quantised ones."""

import numpy as np

from kernels.descriptors.elementwise import Binary, Reorder
from kernels.descriptors.post_ops import Function, Operator, Unary
from kernels.descriptors.reduction import Statistic
from kernels.descriptors.tensor import DataType, Role
from suites.graph.tensors import F32, Codec, TensorType
from suites.graph.value import Value, run_operation
from suites.onnx.lowering.arithmetic import add, apply, cast, compare, divide, subtract, where, widened
from suites.onnx.lowering.call import Call, Lowering, constant
from suites.onnx.lowering.encoding import Encoded, with_sides
from suites.onnx.lowering.reductions import reduced

U8 = Codec(DataType.U8)


def _encoded(call: Call) -> Encoded:
    """Where there are blocks, each element gets its block's scale and zero point."""
    x, axis, block = call[0].at_least_1d(), call.integer("axis", 1), call.integer("block_size", 0)
    scale, zero = call[1], call.optional(2)
    if block and scale.data.size > 1:
        along = x.axis(axis)
        blocks = constant(np.arange(x.shape[along]) // block)
        scale, zero = scale.gather(blocks, along), zero and widened(zero).gather(blocks, along)
    return Encoded.of(x, scale, zero, axis)


def _dequantize(call: Call) -> Value:
    x, to = (
        _encoded(call),
        call.codec("output_dtype", F32 if call[1].codec.dtype is DataType.E8M0 else call[1].codec),
    )
    result = TensorType(to, x.stored.shape).operand("dst", Role.OUTPUT)
    operation = Reorder(src=x.on(x.stored.type.operand("src")), result=result)
    return run_operation(x.stored.backend, operation, *x)[0].reshape(*call[0].shape)


def _to_integers(x: Value, scale: Value, zero: Value | None, to: Codec) -> Value:
    """It rounds before it adds the zero point."""
    operation = Binary(
        operator=Operator.DIV,
        first=x.type.operand("src"),
        second=scale.type.operand("src1"),
        post_ops=(Unary(Function.ROUND),),
        result=with_sides(TensorType(to, x.shape).operand("dst", Role.OUTPUT), None, zero),
    )
    return x.run(operation, scale, zero)[0]


def _quantize(call: Call) -> Value:
    scale, zero, x = _encoded(call)
    assert scale
    to = call[2].codec if call.optional(2) else call.codec("output_dtype", U8)
    precision = call.codec("precision", scale.codec)
    if precision.dtype in (DataType.F16, DataType.BF16):
        x, scale = x.map(Operator.DIV, scale, to=precision), constant(np.ones([1] * x.rank), F32)
    if to.dtype.is_integer:
        return _to_integers(x, scale, zero, to).reshape(*call[0].shape)
    real = x / scale
    return cast(add(real, zero) if zero else real, to, bool(call.integer("saturate", 1))).reshape(
        *call[0].shape
    )


def _quantize_dynamically(call: Call) -> list[Value]:
    x, ones = call[0].at_least_1d(), [1] * max(1, call[0].rank)
    axes = range(x.rank)
    low = apply(Operator.MIN, reduced(Statistic.MIN, x, axes), 0)
    width = subtract(apply(Operator.MAX, reduced(Statistic.MAX, x, axes), 0), low)
    scale = where(compare(Operator.NE, width, 0), divide(width, 255), 1)
    zero = _to_integers(apply(Function.NEGATE, low), scale, None, U8).reshape(*ones)
    return [_to_integers(x, scale, zero, U8).reshape(*call[0].shape), scale.reshape(), zero.reshape()]


LOWERINGS: dict[str, Lowering] = {
    "DequantizeLinear": _dequantize,
    "DynamicQuantizeLinear": _quantize_dynamically,
    "QuantizeLinear": _quantize,
}
