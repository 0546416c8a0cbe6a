"""Operations that come down to matrix products, and those that use random bits."""

import math
import re

from kernels.descriptors.hashing import Fingerprint, Uniform
from kernels.descriptors.operation import require
from kernels.descriptors.post_ops import Function, Operator
from kernels.descriptors.reduction import Statistic
from kernels.errors import Invalid, Unimplemented
from suites.graph import lowering
from suites.graph.tensors import BOOL, F32, S32
from suites.graph.value import Value, matmul
from suites.nnapi.lowering.call import Call, Lowering
from suites.nnapi.lowering.images import scaled_bias

_HYBRID_STEPS = 127.0
_LSH_KINDS = _SPARSE_DEPRECATED, _DENSE, _SPARSE = 1, 2, 3


def _fully_connected(call: Call) -> Value:
    call.takes(4)
    weights = call[1]
    x = call[0].reshape(-1, weights.sizes(2, "the weights")[1])
    if weights.codec.dtype.is_integer and not x.codec.dtype.is_integer:
        # The hybrid form quantises each row of the input too, symmetrically, by its own largest value.
        largest = x.map(Function.ABS).reduce(Statistic.MAX, 1)
        step = largest.map(Operator.DIV, _HYBRID_STEPS, limits=(1e-30, math.inf))
        x = (x / step).map(Function.ROUND_AWAY) * step
    bias = scaled_bias(x, weights, call[2].reshape(-1) if call.unless_empty(2) else None)
    return x.dense(weights, bias).clip(call.limits(3), call.out())


def _einsum(call: Call) -> Value:
    """The operands, and then the equation's bytes."""
    equation = call.text(len(call) - 1).strip("\0").replace(" ", "")
    found = re.fullmatch(r"([a-zA-Z]*),([a-zA-Z]*)->([a-zA-Z]*)", equation)
    if len(call) != 3 or not found or any(len(set(side)) != len(side) for side in found.groups()):
        raise Unimplemented(f"EINSUM_EX takes two operands, each with distinct letters, and not {equation}")
    left, right, result = found.groups()
    sizes = dict(zip(left, call[0].sizes(len(left), "the first operand"), strict=True))
    sizes |= zip(right, call[1].sizes(len(right), "the second operand"), strict=True)
    require(set(result) <= sizes.keys(), f"the result of {equation} has a letter of its own")
    batch = [letter for letter in left if letter in right and letter in result]
    depth = [letter for letter in left if letter in right and letter not in result]
    rows, columns = ([letter for letter in result if letter not in other] for other in (right, left))

    def matrices(value: Value, letters: str, *groups: list[str]) -> Value:
        summed = [letter for letter in letters if not any(letter in group for group in groups)]
        value = value.transpose(*(letters.index(letter) for group in (*groups, summed) for letter in group))
        value = value.reshape(*(math.prod(sizes[letter] for letter in group) for group in (*groups, summed)))
        return (value.reduce(Statistic.SUM, 3) if summed else value).squeeze(3)

    a = matrices(call[0], left, batch, rows, depth)
    b = matrices(call[1], right, batch, depth, columns)
    order = batch + rows + columns
    return matmul(a, b).reshape(*(sizes[letter] for letter in order)).transpose(*map(order.index, result))


def _lsh_projection(call: Call) -> Value:
    """seeds [hashes, bits], x, weights, kind. A bit is the sign of a weighted sum of fingerprints."""
    hashes, bits = call[0].sizes(2, "the seeds")
    kind, seeds = call.integer(3), call[0].convert().reshape(-1)
    require(kind in _LSH_KINDS and bits <= 32, "the kind is 1, 2 or 3, with at most 32 bits")
    [fingerprints] = seeds.run(Fingerprint(hashes * bits, call[1].type.stored("rows")), call[1])
    scores = fingerprints.map(Operator.MUL, call.optional(2) or 1.0).reduce(Statistic.SUM, 1)
    signs = call.constant(0.0).map(Operator.LT, scores.reshape(-1), to=S32)
    if kind == _DENSE:
        return signs
    powers = call.constant([_as_int32(1 << bit) for bit in reversed(range(bits))], S32)
    codes = (signs.reshape(hashes, bits) * powers).reduce(Statistic.SUM, 1, to=S32).reshape(-1)
    return codes if kind == _SPARSE_DEPRECATED else codes + call.arange(hashes) * _as_int32(1 << bits)


def _as_int32(number: int) -> int:
    return (number + 2**31) % 2**32 - 2**31


def _uniform(seeds: Value, shape: list[int]) -> Value:
    if seeds.codec != S32 or min(shape, default=0) < 0:
        raise Invalid("it needs two int32 seeds, and no negative size")
    return seeds.reshape(2).run(Uniform(math.prod(shape)))[0].reshape(*shape)


def _multinomial(call: Call) -> Value:
    """Unnormalised log-probabilities, the number of samples, seeds. Each sample inverts the distribution."""
    batch, classes = call[0].sizes(2, "the input")
    [probabilities] = call[0].run(lowering.softmax(call[0].type, 1, F32))
    indices = call.arange(classes)
    cumulative = matmul(probabilities, indices.reshape(-1, 1).map(Operator.LE, indices))
    draws = _uniform(call[2], [batch, call.integer(1), 1])
    passed = cumulative.unsqueeze(1).map(Operator.LE, draws, to=BOOL)
    return passed.reduce(Statistic.SUM, 2, to=S32).squeeze(2).map(Operator.MIN, classes - 1, to=S32)


LOWERINGS: dict[str, Lowering] = {
    "FULLY_CONNECTED": _fully_connected,
    "BATCH_MATMUL_EX": lambda call: matmul(call[0], call[1], trans=(call.flag(2), call.flag(3))),
    "EINSUM_EX": _einsum,
    "LSH_PROJECTION": _lsh_projection,
    "STATELESS_RANDOM_UNIFORM_EX": lambda call: _uniform(call[1], call.integers(0)),
    "RANDOM_MULTINOMIAL": _multinomial,
}
