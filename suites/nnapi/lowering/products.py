"""Operations that come down to matrix products, and those that draw on random bits."""

import math
import re

from kernels.descriptors.hashing import Fingerprint, Uniform
from kernels.descriptors.operation import require
from kernels.descriptors.post_ops import Function, Operator
from kernels.descriptors.reduction import Statistic
from kernels.errors import Unimplemented
from suites.graph import lowering
from suites.graph.builder import Value
from suites.graph.tensors import BOOL, F32, S32
from suites.nnapi.lowering.call import Call, Lowering
from suites.nnapi.lowering.images import scaled_bias

_HYBRID_STEPS = 127.0
_SPARSE_DEPRECATED, _DENSE, _SPARSE = 1, 2, 3


def _fully_connected(call: Call) -> Value:
    call.takes(4)
    weights = call[1]
    x = call[0].viewed(-1, weights.sizes(2, "the weights")[1])
    if weights.codec.dtype.is_integer and not x.codec.dtype.is_integer:
        # The hybrid form quantises each row of the input too, symmetrically, by its own largest value.
        largest = call.reduce(Statistic.MAX, call.map(Function.ABS, x), [1])
        step = call.map(Operator.DIV, largest, _HYBRID_STEPS, limits=(1e-30, math.inf))
        x = call.map(Operator.MUL, call.map(Function.ROUND_AWAY, call.map(Operator.DIV, x, step)), step)
    sums = call.dense(
        x, weights, scaled_bias(call, x, weights, call[2].viewed(-1) if call.optional(2) else None)
    )
    return call.map(None, sums, to=call.out(), limits=call.limits(3))


def _einsum(call: Call) -> Value:
    """The operands, and then the equation's bytes."""
    equation = (
        bytes(code & 0xFF for code in call.integers(len(call) - 1))
        .decode("latin-1")
        .strip("\0")
        .replace(" ", "")
    )
    found = re.fullmatch(r"([a-zA-Z]*),([a-zA-Z]*)->([a-zA-Z]*)", equation)
    if len(call) != 3 or not found or any(len(set(side)) != len(side) for side in found.groups()):
        raise Unimplemented(f"EINSUM_EX takes two operands, each with distinct letters, and not {equation}")
    left, right, result = found.groups()
    sizes = dict(
        zip(
            left + right,
            call[0].sizes(len(left), "the first operand") + call[1].sizes(len(right), "the second operand"),
            strict=True,
        )
    )
    require(set(result) <= sizes.keys(), f"the result of {equation} has a letter of its own")
    batch = [letter for letter in left if letter in right and letter in result]
    depth = [letter for letter in left if letter in right and letter not in result]
    rows, columns = ([letter for letter in result if letter not in other] for other in (right, left))

    def matrices(value: Value, letters: str, *groups: list[str]) -> Value:
        summed = [letter for letter in letters if not any(letter in group for group in groups)]
        value = call.transposed(
            value, [letters.index(letter) for group in (*groups, summed) for letter in group]
        )
        value = value.viewed(*(math.prod(sizes[letter] for letter in group) for group in (*groups, summed)))
        return (call.reduce(Statistic.SUM, value, [3]) if summed else value).viewed(*value.shape[:3])

    product = call.matmul(
        matrices(call[0], left, batch, rows, depth), matrices(call[1], right, batch, depth, columns)
    )
    made = batch + rows + columns
    return call.transposed(
        product.viewed(*(sizes[letter] for letter in made)), [made.index(letter) for letter in result]
    )


def _lsh_projection(call: Call) -> Value:
    """seeds [hashes, bits], x, weights, kind. A bit is the sign of a weighted sum of fingerprints."""
    hashes, bits = call[0].sizes(2, "the seeds")
    kind, seeds = call.integer(3), call.recoded(call[0]).viewed(-1)
    require(
        kind in (_SPARSE_DEPRECATED, _DENSE, _SPARSE) and bits <= 32,
        "the kind is 1, 2 or 3, with at most 32 bits",
    )
    prints = call.run(Fingerprint(hashes * bits, call[1].type.stored("rows")), seeds, call[1])[0]
    scores = call.reduce(Statistic.SUM, call.map(Operator.MUL, prints, call.optional(2) or 1.0), [1])
    signs = call.map(Operator.LT, 0.0, scores.viewed(-1), to=S32)
    if kind == _DENSE:
        return signs
    worth = Value.of([_wrapped(1 << bit) for bit in reversed(range(bits))], S32)
    codes = call.reduce(
        Statistic.SUM, call.map(Operator.MUL, signs.viewed(hashes, bits), worth, to=S32), [1], S32
    ).viewed(-1)
    if kind == _SPARSE_DEPRECATED:
        return codes
    return call.map(
        Operator.ADD,
        codes,
        call.map(Operator.MUL, call.count(hashes), _wrapped(1 << bits), to=S32),
        to=S32,
    )


def _wrapped(number: int) -> int:
    return (number + 2**31) % 2**32 - 2**31


def _uniform(call: Call, seeds: int, *shape: int) -> Value:
    require(
        call[seeds].codec == S32 and min(shape, default=0) >= 0,
        "it needs two int32 seeds, and no negative size",
    )
    return call.run(Uniform(math.prod(shape)), call[seeds].viewed(2))[0].viewed(*shape)


def _multinomial(call: Call) -> Value:
    """Unnormalised log-probabilities, the number of samples, seeds. Each sample inverts the distribution."""
    batch, classes = call[0].sizes(2, "the input")
    chances = call.run(lowering.softmax(call[0].type, 1, F32), call[0])[0]
    places = call.count(classes)
    cumulative = call.matmul(chances, call.map(Operator.LE, places.viewed(-1, 1), places))
    draws = _uniform(call, 2, batch, call.integer(1), 1)
    passed = call.map(Operator.LE, cumulative.viewed(batch, 1, classes), draws, to=BOOL)
    return call.map(
        Operator.MIN,
        call.reduce(Statistic.SUM, passed, [2], S32).viewed(*draws.shape[:2]),
        classes - 1,
        to=S32,
    )


LOWERINGS: dict[str, Lowering] = {
    "FULLY_CONNECTED": _fully_connected,
    "BATCH_MATMUL_EX": lambda call: call.matmul(call[0], call[1], flip=(call.flag(2), call.flag(3))),
    "EINSUM_EX": _einsum,
    "LSH_PROJECTION": _lsh_projection,
    "STATELESS_RANDOM_UNIFORM_EX": lambda call: _uniform(call, 1, *call.integers(0)),
    "RANDOM_MULTINOMIAL": _multinomial,
}
