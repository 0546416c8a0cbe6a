"""Python tests of methods.cl. Each expression is the plain definition, whatever the method."""

# A test's defaults declare its parameters.
# ruff: noqa: B006, B008

import numpy as np

from clfarm import Size


def test_tanh(t, n=Size(), method=[0, 1, 2, 3]):
    x, y = t.input(n), t.output(n)
    t.kernel("methods.cl:activation")((n,), (1,), x, y, 0, method)
    t.expect(y, np.tanh(x), nan=True)


def test_variance(t, n=Size(), method=[0, 1, 2, 3]):
    x, y, mean, variance = t.input(24, n), t.output(24, n), t.output(24), t.output(24)
    t.kernel("methods.cl:lnorm")((24,), (1,), x, mean, variance, y, n, 1e-5, method)
    t.expect(mean, x.mean(1))
    t.expect(variance, x.var(1))
    t.expect(y, (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5))


def test_softmax(t, n=Size(), method=[0, 1, 2, 3]):
    x, y = t.input(24, n), t.output(24, n)
    t.kernel("methods.cl:softmax")((24,), (1,), x, y, n, 1, 1.0, method)
    powers = np.exp(x - x.max(1, keepdims=True))
    t.expect(y, powers / powers.sum(1, keepdims=True), nan=True)


def test_matmul_bias(t, method=[0, 1]):
    x, weights, bias, y = t.input(16, 36), t.input(36, 8), t.input(8), t.output(16, 8)
    t.kernel("methods.cl:matmul_bias")((y.size,), (1,), x, weights, bias, y, 8, 36, method)
    t.expect(y, x @ weights + bias)
