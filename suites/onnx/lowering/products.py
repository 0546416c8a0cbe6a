"""Matrix products, plain and quantised, and attention."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from kernels.descriptors.attention import Attention, Causal, attention_axes
from kernels.descriptors.matmul import Matmul, matrix_axes, product_shape
from kernels.descriptors.operation import Operand, require
from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.errors import Unimplemented
from suites.graph.backends import PlanningBackend, placeholder
from suites.graph.tensors import BOOL, F32, S32, Codec
from suites.graph.value import Value, run_operation
from suites.onnx.lowering.arithmetic import add, linear, where, wide, widened
from suites.onnx.lowering.call import Call, Lowering, constant
from suites.onnx.lowering.encoding import Encoded, Target

# An Attention node that has any other attribute, or a cache, runs as its function's nodes.
PLAIN_ATTENTION = {"is_causal", "kv_num_heads", "q_num_heads", "scale"}


def _matrix(name: str, source: Encoded, letters: str, is_transposed: bool = False) -> Operand:
    """Indexed by those letters, however it is stored."""
    axes = matrix_axes(source.stored.rank, *(letters[::-1] if is_transposed else letters))
    operand = source.on(
        Operand(name, Tensor(Role.INPUT, source.stored.codec.dtype, axes, source.stored.shape))
    )
    return operand.swapped(-2, -1) if is_transposed else operand


def _product(
    a: Encoded, b: Encoded, bias: Encoded | None, to: Target, transposed: Sequence[int] = (False, False)
) -> Value:
    rank = max(a.stored.rank, b.stored.rank)
    a, b, bias = a.with_rank(rank), b.with_rank(rank), bias and bias.with_rank(rank)
    src, wei = _matrix("src", a, "MK", bool(transposed[0])), _matrix("wei", b, "KN", bool(transposed[1]))
    dst = Tensor(
        Role.OUTPUT, to.codec.dtype, matrix_axes(rank, "M", "N"), product_shape(src.shape, wei.shape)
    )
    addend = bias and _matrix("bias", bias, "MN")
    operation = Matmul(first=src, second=wei, bias=addend, result=to.on(Operand("dst", dst)))
    return run_operation(a.stored.backend, operation, *a, *b, *(bias or ()), to.scale, to.zero)[0]


def _as_rows(a: Encoded) -> Encoded:
    return a.each(lambda value: value.reshape(math.prod(value.shape[:-1]), value.shape[-1]))


def _like_numpy(a: Encoded, b: Encoded, to: Target) -> Value:
    """A vector counts as a matrix, and loses that axis again."""
    left, right = a.stored, b.stored
    require(left.rank and right.rank, "a factor needs an axis")
    b = b.each(lambda value: value.unsqueeze(1)) if right.rank == 1 else b
    if b.stored.rank == 2 and all(side.data.size == 1 for side in (a.scale, a.zero) if side):
        return _product(_as_rows(a), b, None, to).reshape(*left.shape[:-1], *right.shape[1:])
    result = _product(a.with_rank(max(2, left.rank)), b, None, to)
    return result.squeeze(*(result.rank - back for back, x in ((2, left), (1, right)) if x.rank == 1))


def _matmul(call: Call) -> Value:
    return _like_numpy(Encoded.of(call[0]), Encoded.of(call[1]), Target(call[0].codec))


def _matmul_integer(call: Call) -> Value:
    a, b = (Encoded.of(call[index], None, call.optional(index + 2), index - 2) for index in (0, 1))
    return _like_numpy(a, b, Target(S32))


def _quantized_matmul(call: Call, result_at: int) -> Value:
    a, b = Encoded.at(call, 0, -2), Encoded.at(call, 3, -1)
    return _like_numpy(a, b, Target.at(call, result_at, call[4].codec))


def _general_product(call: Call, a: Encoded, b: Encoded, bias: Encoded | None, to: Target) -> Value:
    x, transposed = a.stored, (call.integer("transA", 0) and a.stored.rank > 1, call.integer("transB", 0))
    require(x.rank and b.stored.rank == 2, "A needs an axis, and B must be a matrix")
    require(not bias or bias.stored.rank <= x.rank, "C has more axes than the result")
    result = _product(a, b, bias, to, transposed)
    return result.squeeze(0) if x.rank == 1 else result


def _gemm(call: Call) -> Value:
    a, b, alpha, beta = (
        Encoded.of(call[0]),
        Encoded.of(call[1]),
        call.real("alpha", 1.0),
        call.real("beta", 1.0),
    )
    addend = call.optional(2) if beta else None
    if alpha == 1:
        bias = Encoded.of(addend if beta == 1 else linear(widened(addend), beta)) if addend else None
        return _general_product(call, a, b, bias, Target(call[0].codec))
    result = linear(_general_product(call, a, b, None, Target(wide(call[0]))), alpha)
    return (add(result, linear(widened(addend), beta)) if addend else result).convert(call[0].codec)


def _quantized_gemm(call: Call) -> Value:
    bias = Encoded.at(call, 6) if call.optional(6) else None
    return _general_product(
        call, Encoded.at(call, 0), Encoded.at(call, 3), bias, Target.at(call, 9, call[4].codec)
    )


def _unpacked(packed: Value, bits: int, rows: int, length: int) -> Value:
    """The first elements of each row of bytes. The host holds each in a byte of its own."""
    codec, packed = Codec(DataType(f"u{bits}")), packed.reshape(rows, -1)
    require(packed.shape[1] * 8 >= length * bits, f"a row needs {length} numbers of {bits} bits")
    if isinstance(packed.backend, PlanningBackend):
        return Value(packed.backend, placeholder(codec.dtype, (rows, length)), codec)
    parts = np.stack([packed.data >> shift & 2**bits - 1 for shift in range(0, 8, bits)], -1)
    return Value(packed.backend, parts.reshape(rows, -1)[:, :length], codec)


def _matmul_n_bits(call: Call) -> Value:
    depth, columns, block, bits = *map(call.integer, ("K", "N", "block_size")), call.integer("bits", 4)
    require(min(depth, columns, block) > 0, "K, N and block_size must be at least 1")
    if bits not in (4, 8) or depth % block or call.optional(4):
        raise Unimplemented("clfarm has only whole blocks of 4 or 8 bits, in order")
    x, blocks, zero = call[0], depth // block, call.optional(3)
    if zero and zero.codec.dtype is DataType.U8:
        zero = _unpacked(zero, bits, columns, blocks)
    zero = zero.reshape(columns, blocks) if zero else constant(2 ** (bits - 1))
    weights = Encoded.of(_unpacked(call[1], bits, columns, depth), call[2].reshape(columns, blocks), zero)
    bias = Encoded.of(call[5]) if call.optional(5) else None
    result = _product(_as_rows(Encoded.of(x.at_least_1d())), weights, bias, Target(x.codec), (False, True))
    return result.reshape(*x.shape[:-1], columns)


def _by_head(x: Value, heads: int) -> Value:
    if x.rank != 3:
        return x
    batch, length, width = x.shape
    require(heads > 0 and width % heads == 0, f"{width} columns do not make {heads} heads")
    return x.reshape(batch, length, heads, width // heads).transpose(0, 2, 1, 3)


def _additive_mask(mask: Value, keys: int) -> Value:
    """Keys that it leaves out are hidden."""
    if mask.codec == BOOL:
        mask = where(mask, constant(0, F32), -math.inf)
    mask = widened(mask.reshape(*[1] * (4 - mask.rank), *mask.shape))
    return (
        mask.slice([], (*mask.shape[:-1], keys), constant(-math.inf, mask.codec))
        if mask.shape[-1] < keys
        else mask
    )


def _attention(call: Call) -> Value:
    if call.node.attributes.keys() - PLAIN_ATTENTION or any(call.inputs[4:]):
        raise Unimplemented("clfarm has caches and further attributes only through the operator's function")
    heads = (call.integer(f"{name}_num_heads", 0) for name in ("q", "kv", "kv"))
    query, key, value = map(_by_head, map(call.__getitem__, range(3)), heads)
    *_, keys, depth = key.sizes(4, "K")
    if call.has("scale"):
        query = linear(widened(query), call.real("scale") * math.sqrt(depth))
    mask, axes = call.optional(3) and _additive_mask(call[3], keys), attention_axes(4)

    def operand(name: str, x: Value) -> Operand:
        return Operand(name, Tensor(Role.INPUT, x.codec.dtype, axes, x.sizes(4, name)))

    shape = (*query.shape[:-1], value.shape[-1])
    operation = Attention(
        query=operand("query", query),
        key=Operand("key", replace(operand("key", key).tensor.swapped(2, 3), axes=axes)),
        value=operand("value", value),
        mask=operand("mask", mask) if mask else None,
        causal=Causal.TOP_LEFT if call.integer("is_causal", 0) else None,
        result=Operand("dst", Tensor(Role.OUTPUT, call[0].codec.dtype, axes, shape)),
    )
    [result] = query.run(operation, key, value, mask)
    return result.transpose(0, 2, 1, 3).reshape(shape[0], shape[2], -1) if call[0].rank == 3 else result


LOWERINGS: dict[str, Lowering] = {
    "Attention": _attention,
    "Gemm": _gemm,
    "MatMul": _matmul,
    "MatMulInteger": _matmul_integer,
    "QLinearMatMul": lambda call: _quantized_matmul(call, 6),
    "clfarm.QDQGemm": _quantized_gemm,
    "clfarm.QDQMatMul": lambda call: _quantized_matmul(call, 9),
    "com.microsoft.MatMulNBits": _matmul_n_bits,
}
