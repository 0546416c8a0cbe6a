"""Each expression is computed three times: traced, by numpy in float64, and by numpy in float32."""

import math

import numpy as np
import pytest

from clfarm import erf
from kernels.errors import TestError
from suites.tracing.assumptions import Assumptions, assuming
from suites.tracing.graph import Step, Trace, evaluate
from suites.tracing.numbers import exactly
from suites.tracing.traced import Traced

RANDOM = np.random.default_rng(0)
X, Y = (RANDOM.uniform(-1, 1, (6, 40)).astype(np.float32) for _ in range(2))
Q = RANDOM.integers(0, 256, (6, 40)).astype(np.uint8)


def traced(*arrays):
    trace = Trace(lambda: "test.py:7\nthe line")
    return [Traced(trace, Step(), exactly(array), array.dtype) for array in arrays]


def built(x, y):
    out = np.zeros_like(x)
    out[:, 0::2], out[:, 1::2] = x[:, :20] * y[:, 20:], np.exp(x[:, 20:])
    out[0] += y[0]
    return out


def added_at(x, places):
    sums = np.zeros_like(x[0])
    np.add.at(sums, places, x / 3)
    return sums + 1


def recurrence(x, y):
    state = x[:, 0] * 0.5
    for column in y.T:
        state = np.tanh(state * 0.5 + column)
    return state


EXPRESSIONS = """
    x + y * 0.1 - 1 / (2 + x) + -y + abs(x) ** 1.5 + x ** 2 + 2.0 ** y + np.square(y)
    np.sqrt(x + 2) * np.cbrt(y) + np.hypot(x, y) + np.reciprocal(y + 3)
    np.exp(x) + np.exp2(x) + np.expm1(y) + np.log(x + 2) + np.log2(x + 2) + np.log10(y + 2) + np.log1p(y / 2)
    np.sin(9 * x) + np.cos(9 * y) + np.tan(x) + np.arcsin(x / 2) + np.arccos(y / 2) + np.arctan(x)
    np.tanh(x) + np.sinh(y) + np.cosh(x) + np.arcsinh(y) + np.arctan2(x, y + 2) + np.logaddexp(x, y)
    np.where(x > y, x * y, 0.3) + (x * y < 0.1) + np.where((x > 0) & ~(y > 0) | (x < -0.5), 1, 2)
    np.maximum(x * y, 0) + np.fmin(x, y) + np.clip(x * 3, -1, 1) + (x * y).clip(min=0)
    np.floor(x * 9) + np.ceil(y * 9) + np.trunc(x * 7) + np.round(y * 5) + np.sign(x) + np.copysign(x, y)
    x % 0.25 + (x * 3) // 0.3 + np.fmod(x * 3, 0.7)
    np.sum(x * y, axis=1) + x.mean(1) + np.var(x, 1) + x.std(axis=-1, ddof=1) + np.linalg.norm(y, axis=1)
    np.max(x * y, axis=0) - np.min(x / 3, 0) + np.add.reduce(x) + np.prod(1 + y / 4, axis=0)
    (x * y).sum() + np.trace(x) + np.count_nonzero(x > 0) + np.any(x > 0.9) + np.all(y > 0)
    np.linalg.norm(x, 1, axis=0) + np.linalg.norm(x, np.inf, axis=0) + np.linalg.norm(x, 3, axis=0)
    np.cumsum(x * y, axis=1) + np.cumprod(1 + x / 9, 1) + np.maximum.accumulate(x / 3, axis=1)
    np.diff(x * y) + np.sort(x * y)[:, 1:]
    np.exp(x) @ y.T + np.dot(x, y.T) + np.inner(x, y) + np.tensordot(x, y, (1, 1))
    np.einsum("ik,jk,k->ij", x, y, x[0]) + np.outer(x[:, 0], y[:, 1]) + np.subtract.outer(x[:, 2], y[:, 3])
    np.vecdot(x, y) + np.convolve(x[0], y[0, :35], "valid") + np.einsum("...k->...", x)
    (x / 3).reshape(6, 5, 8).transpose(2, 0, 1)[::-1, None, ..., 1].squeeze().T.ravel()
    np.concatenate([x / 3, np.ones((6, 1), np.float32), y], axis=1) + np.stack([x[:, 0], y[:, 0] / 3]).sum(0)[:, None]
    np.roll(x / 3, 1, 1) + np.flip(y / 3) + np.tile(x[:3] / 3, (2, 1)) + np.repeat(y[:, :20] / 3, 2, axis=1)
    np.tril(x / 3) + np.triu(y / 3, 2) + np.hstack(np.split(x / 3, 2, axis=1)[::-1])
    np.pad(x / 3, 1, constant_values=0.1) + np.pad(y / 3, 1, mode="edge")
    np.lib.stride_tricks.sliding_window_view(x / 3, 3, axis=1).max(-1)
    (x / 3)[np.argmax(y, axis=0), np.arange(40)] + np.take(x / 3, np.argmin(y), axis=None)
    np.take_along_axis(x / 3, np.argsort(y, axis=1), axis=1)
    (x / 3)[y > 0]
    (x / 3).astype(np.float16).astype(np.float32) * y + (x * 50).astype(np.int32)
    ((q & 15).astype(np.int32) - 8) * x + (q >> 4) * 0.1 + q.sum(0) / 7
    np.select([x > 0.5, x > 0], [x * y, y / 3], 2) + np.polyval([0.3, -2, 1], x) + np.heaviside(x, 0.5)
    np.nan_to_num(np.where(x > 0, np.nan, y / 3), nan=2) + np.full_like(x, 3) * np.bincount(q[0] % 3)[1]
    added_at(x, q % 5) + np.bincount(q[0] % 5, y[0], minlength=40)
    built(x, y)
    recurrence(x, y)
""".strip().splitlines()  # noqa: E501


@pytest.mark.parametrize("expression", [line.strip() for line in EXPRESSIONS])
def test_a_traced_expression_has_numpys_value_and_a_bound_that_holds_f32s(expression):
    def computed(x, y, q):
        return eval(expression, {**globals(), "x": x, "y": y, "q": q})

    inputs = traced(X, Y, Q)
    result = computed(*inputs)
    assert not result.step.untraced
    value, error = result.current.value, result.current.error
    np.testing.assert_allclose(value, computed(X.astype(float), Y.astype(float), Q), rtol=1e-7, atol=1e-12)
    assert (np.abs(computed(X, Y, Q) - value) <= error).all()
    assert np.median(error) < 2e-5 * np.abs(value).mean()

    if "[y > 0]" not in expression:  # Its steps give the same again, and hold for other data.
        others = {old.step: exactly(new) for old, new in zip(inputs, (Y, X, Q), strict=True)}
        again = evaluate(result.step, others.__getitem__).value
        np.testing.assert_allclose(
            again, computed(Y.astype(float), X.astype(float), Q), rtol=1e-7, atol=1e-12
        )


def test_erf_takes_traced_and_bare_arrays():
    exact = np.vectorize(math.erf)(X.astype(float))
    np.testing.assert_allclose(erf(traced(X)[0]).current.value, exact)
    np.testing.assert_allclose(erf(X), exact)


@pytest.mark.parametrize(
    ("expression", "name"),
    [
        ("x - np.median(x)", "np.median (test.py:7)"),
        ("x * np.fft.fft(x).real", "np.fft.fft"),
        ("x + np.asarray(x)", "np.asarray"),
        ("x * math.sqrt(abs(x[0, 0]))", "float()"),
        ("x + np.sum(x, where=X > 0)", "np.sum with where="),
        ("x + np.nextafter(x, 1)", "np.nextafter"),
        ("x + np.linalg.norm(x, 2)", "np.linalg.norm with ord=2 of a matrix"),
        ("x * 1j", "of complex128"),
        ("x + np.pad(x, 0, mode='mean')", "mode='mean'"),
        ("x + np.vectorize(math.erf)(x)", "bare array"),
    ],
)
def test_what_cannot_be_traced_is_named(expression, name):
    (x,) = traced(X)
    result = eval(expression, {**globals(), "x": x})
    assert name in x.trace.untraced
    assert not isinstance(result, Traced) or result.step.untraced == x.trace.untraced != ""


def test_nothing_writes_through_to_another_array():
    (x,) = traced(X)
    for statement in ("x[0] = 1", "(x * 2)[0][0] = 1", "bare += x", "np.add(x, x, out=bare)"):
        with pytest.raises(TestError):
            exec(statement, {"x": x, "np": np, "bare": np.zeros(X.shape)})
    table = np.full(40, 0.5)
    product, twice = x * table, x
    table[:] = 9
    twice += x
    assert np.array_equal(evaluate(product.step, lambda _: x.current).value, X / 2)
    assert np.array_equal(x.current.value, X)


def test_integers_are_computed_as_in_c():
    words = np.array([0xFFFF_FFF0, 7], np.uint32)
    q, u = traced(Q, words)
    assert np.array_equal(((q & 15) - 8).current.value, (Q & 15).astype(int) - 8)
    assert ((u * 2654435761) >> 16).current.value.tolist() == [
        (int(w) * 2654435761 % 2**32) >> 16 for w in words
    ]
    assert np.array_equal((q @ q.T).current.value, Q.astype(int) @ Q.T.astype(int))
    assert u.view(np.uint8).current.value.tolist() == [0xF0, 255, 255, 255, 7, 0, 0, 0]


def test_a_jump_is_in_doubt_only_where_the_arithmetic_is():
    halves, thirds = traced(np.array([0.5, 1.25], np.float32), np.array([0.3, 0.5], np.float32))
    assert not np.any(np.rint(halves * 3 + 1).current.error)
    assert np.floor(thirds / 0.1).current.error.tolist() == [1, 1]
    assert ((thirds / 3 > 0.1) & (halves > 0)).current.error.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("got", "is_right"),
    [
        ([1, 0, 3, 2], True),
        ([1, 3, 0, 2], True),
        ([1, 3, 3, 2], False),
        ([0, 1, 3, 2], False),
        ([1, 0, 4, 2], False),
    ],
)
def test_numbers_that_tie_may_be_sorted_either_way(got, is_right):
    (x,) = traced(np.array([2, 1, 3, 2], np.float32))
    assert (np.argsort(x).current.as_chosen(np.array(got, float)).value.tolist() == got) == is_right
    stable = np.argsort(x, kind="stable").current.as_chosen(np.array(got, float))
    assert stable.value.tolist() == [1, 0, 3, 2]


def test_a_part_of_an_order_keeps_its_ties():
    (x,) = traced(np.array([[5, 9, 9, 1], [4, 3, 2, 4]], np.float32))
    best = np.argsort(-x)[:, :1].astype(np.int32)
    assert best.current.as_chosen(np.array([[2.0], [3.0]])).value.tolist() == [[2], [3]]
    assert np.argmax(x, 1).current.as_chosen(np.array([0.0, 3.0])).value.tolist() == [1, 3]
    assert np.take_along_axis(x, best, 1).current.doubt is None
    assert np.take_along_axis(x * np.arange(4), best, 1).current.doubt.all()


@pytest.mark.parametrize("terms", [3, 64, 800, 4096])
@pytest.mark.parametrize("low", [-1, 0.25])
def test_the_bound_of_a_half_sum_holds_a_running_one(terms, low):
    a, b = (np.random.default_rng(seed).uniform(low, 1, (terms, 3000)).astype(np.float32) for seed in (1, 2))
    running = np.zeros(3000, np.float16)
    for term in a.astype(np.float16) * b.astype(np.float16) / np.float16(8):
        running += term
    with assuming(Assumptions(sums="f16")):
        x, y = traced(a, b)
        total = np.sum(x * y / 8, axis=0).current
    assert 0.05 < (np.abs(running - total.value) / total.error).max() <= 1
