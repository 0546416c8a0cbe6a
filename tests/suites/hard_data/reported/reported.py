"""Python tests of reported.cl, one for each kind of fault."""

# A test's defaults declare its parameters.
# ruff: noqa: B006

import numpy as np

ROWS, N = 12, 40
FLT_MIN = 2.0**-126


def by_rows(t, entry, *arguments, dtype="f32"):
    x, y = t.input(ROWS, N, dtype=dtype), t.output(ROWS, N, dtype=dtype)
    t.kernel(f"reported.cl:{entry}")((ROWS,), (1,), x, y, N, *arguments)
    return x, y


def by_elements(t, entry, *arguments, given="f32", result="f32"):
    x, y = t.input(500, dtype=given), t.output(500, dtype=result)
    t.kernel(f"reported.cl:{entry}")((500,), (1,), x, y, *arguments)
    return x, y


def softmax(x):
    powers = np.exp(x - x.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def log_softmax(x):
    shifted = x - x.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


def rms_norm(x):
    return x / np.sqrt(np.mean(x * x, 1, keepdims=True) + 1e-6)


def test_maximum_from_flt_min(t, faulty=[0, 1]):
    x, y = t.input(ROWS, N), t.output(ROWS)
    t.kernel("reported.cl:maximum")((ROWS,), (1,), x, y, N, FLT_MIN if faulty else -np.inf)
    t.expect(y, x.max(1))


def test_online_softmax_after_a_mask(t, faulty=[0, 1]):
    x, y = by_rows(t, "online_softmax", -np.inf, 1 - faulty)
    t.expect(y, softmax(x))


def test_finite_stand_in_for_infinity(t, faulty=[0, 1]):
    x, y = by_rows(t, "online_softmax", -5e4 if faulty else -np.inf, 1)
    t.expect(y, softmax(x))


def test_logarithm_of_a_softmax(t, faulty=[0, 1]):
    x, y = by_rows(t, "log_softmax", faulty)
    t.expect(y, log_softmax(x))


def test_squares_in_f16(t, faulty=[0, 1]):
    x, y = by_rows(t, "rms_norm", faulty, 1e-6, 0.0, dtype="f16")
    t.expect(y, rms_norm(x))


def test_epsilon_outside_the_root(t, faulty=[0, 1]):
    x, y = by_rows(t, "rms_norm", 0, 1e-6 * (1 - faulty), 1e-6 * faulty, dtype="f16")
    t.expect(y, rms_norm(x))


def test_softplus_that_overflows(t, faulty=[0, 1]):
    x, y = by_elements(t, "activation", 0, faulty)
    t.expect(y, np.logaddexp(x, 0))


def test_sigmoid_of_two_infinities(t, faulty=[0, 1]):
    x, y = by_elements(t, "activation", 1, faulty)
    t.expect(y, 1 / (1 + np.exp(-x)))


def test_elu_that_cancels(t, faulty=[0, 1]):
    x, y = by_elements(t, "activation", 2, faulty)
    t.expect(y, np.where(x > 0, x, np.expm1(x)))


def test_quantiser_with_no_range(t, faulty=[0, 1]):
    x, y = by_rows(t, "quantize", faulty)
    low = x.min(1, keepdims=True)
    step = np.maximum(x.max(1, keepdims=True) - low, 1e-30) / 255
    t.expect(y, low + np.rint((x - low) / step) * step)


def test_pairs_of_bytes_that_saturate(t, faulty=[0, 1]):
    a, b, y = t.input(ROWS, N, dtype="i8"), t.input(ROWS, N, dtype="i8"), t.output(ROWS, dtype="i32")
    t.kernel("reported.cl:dot_of_bytes")((ROWS,), (1,), a, b, y, N, faulty)
    t.expect(y, (a * b).sum(1))


def test_subnormal_f16_halved(t, faulty=[0, 1]):
    x, y = by_elements(t, "widen_f16", faulty, given="f16")
    t.expect(y, x)


def test_nan_rounded_to_bf16(t, faulty=[0, 1]):
    x, y = by_elements(t, "narrow_to_bf16", faulty, result="bf16")
    t.expect(y, x, nan=True)
