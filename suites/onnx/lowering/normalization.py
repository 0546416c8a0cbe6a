"""Operators that scale each element by a statistic of those around it."""

import math
from functools import partial

from kernels.descriptors.normalization import (
    BatchNormalization,
    GroupNormalization,
    LayerNormalization,
    Standardization,
)
from kernels.descriptors.operation import Operand, require
from kernels.descriptors.post_ops import Function, Operator
from kernels.descriptors.reduction import Statistic
from kernels.descriptors.tensor import nearest_f32
from kernels.errors import Unimplemented
from suites.graph import lowering
from suites.graph.tensors import F32, TensorType
from suites.graph.value import Value
from suites.onnx.lowering.arithmetic import add, apply, compare, divide, linear, multiply, where, widened
from suites.onnx.lowering.call import Call, Lowering
from suites.onnx.lowering.reductions import reduced


def _standardized(
    kind: type[Standardization],
    call: Call,
    x: Value,
    rows: tuple[int, ...],
    parameters: tuple[Value | None, Value | None],
    given: tuple[Value, ...] = (),
    has_mean: bool = True,
) -> list[Value]:
    """The statistics that it computes, and then the result. `rows` is a statistic's shape."""

    def statistic(name: str, number: int) -> Operand:
        return given[number].type.operand(name) if given else Operand.output(name, F32.dtype, *rows)

    scale, shift = parameters
    operation = kind(
        src=x.type.operand("src"),
        mean=statistic("mean", 0) if has_mean else None,
        variance=statistic("variance", 1),
        eps=call.real("epsilon", 1e-5),
        given=bool(given),
        gamma=scale.type.operand("scale") if scale else None,
        beta=shift.type.operand("shift") if shift else None,
        **lowering.result_fields(TensorType(x.codec, x.shape)),
    )
    return x.run(operation, *given, scale, shift)


def _by_channel(call: Call, index: int) -> Value:
    x = call[0]
    return call[index].reshape(1, x.shape[x.axis(1)], *[1] * (x.rank - 2))


def _batch_norm(call: Call) -> list[Value]:
    scale, shift, *given = (_by_channel(call, index) for index in range(1, 5))
    standardized = partial(_standardized, BatchNormalization, call, call[0], scale.shape, (scale, shift))
    if not call.integer("training_mode", 0):
        return standardized(tuple(given))
    *statistics, result = standardized()
    momentum = call.real("momentum", 0.9)
    pairs = zip(given, statistics, strict=True)
    running = (add(linear(old, momentum), linear(new, 1 - momentum)).reshape(-1) for old, new in pairs)
    return [result, *running]


def _group_norm(call: Call, groups: int) -> Value:
    x, rows = call[0], (call[0].shape[0], groups, *[1] * (call[0].rank - 2))
    return _standardized(GroupNormalization, call, x, rows, (_by_channel(call, 1), _by_channel(call, 2)))[-1]


def _layer_norm(call: Call, has_mean: bool) -> list[Value]:
    x, parameters = call[0], (call[1], call.optional(2))
    axis = x.axis(call.integer("axis", -1))
    count, row = math.prod(x.shape[:axis]), x.shape[axis:]
    are_rows = all(
        each.shape[-len(row) :] == row and each.data.size == math.prod(row) for each in parameters if each
    )
    scale, shift = (each and each.reshape(1, -1) if are_rows else None for each in parameters)
    rows = x.reshape(count, math.prod(row))
    *statistics, result = _standardized(
        LayerNormalization, call, rows, (count, 1), (scale, shift), (), has_mean
    )
    result = result.reshape(*x.shape)
    if not are_rows:
        result = multiply(result, call[1])
        result = add(result, call[2]) if call.optional(2) else result
    if call.outputs < 2 or not has_mean:
        return [result]
    mean, variance = (each.reshape(*x.shape[:axis], *[1] * len(row)) for each in statistics)
    return [result, mean, apply(Function.RSQRT, add(variance, call.real("epsilon", 1e-5)))]


def _lp_norm(call: Call) -> Value:
    """Where the norm is 0, so is the result."""
    x, p = widened(call[0]), call.integer("p", 2)
    require(p in (1, 2), "p must be 1 or 2")
    total = reduced(
        Statistic.SUM,
        apply(Function.SQUARE if p == 2 else Function.ABS, x),
        [x.axis(call.integer("axis", -1))],
    )
    norm = apply(Function.SQRT, total) if p == 2 else total
    return divide(x, where(compare(Operator.NE, norm, 0), norm, 1)).convert(call[0].codec)


def _local_response(call: Call) -> Value:
    x, size = call[0], call.integer("size")
    if size % 2 == 0:
        raise Unimplemented("clfarm has only windows of an odd size")
    alpha, beta, bias = call.real("alpha", 1e-4), call.real("beta", 0.75), call.real("bias", 1.0)
    formula = {"alpha": nearest_f32(alpha / size), "beta": beta, "bias": bias}
    return x.run(lowering.local_response(x.type, 1, x.codec, size // 2, **formula))[0]


LOWERINGS: dict[str, Lowering] = {
    "BatchNormalization": _batch_norm,
    "GroupNormalization": lambda call: _group_norm(call, call.integer("num_groups")),
    "InstanceNormalization": lambda call: _group_norm(call, call[0].shape[call[0].axis(1)]),
    "LRN": _local_response,
    "LayerNormalization": partial(_layer_norm, has_mean=True),
    "LpNormalization": _lp_norm,
    "RMSNormalization": partial(_layer_norm, has_mean=False),
}
