"""Tests of the kernels in this folder. Run them with `clfarm run docs/examples/language_model`."""

import numpy as np

from clfarm import Size, Tunable


def softmax(x):
    powers = np.exp(x - np.max(x, axis=-1, keepdims=True))
    return powers / np.sum(powers, axis=-1, keepdims=True)


def test_rms_norm(t, rows=Size(most=33), n=Size(also=[4096]), dtype=["f32", "f16"]):
    x, weight = t.input(rows, n, dtype=dtype, view=16), t.input(n)
    y = t.output(rows, n, dtype=dtype)
    norm = t.kernel("rms_norm.cl:rms_norm", f"-DHALF={int(dtype == 'f16')}")
    norm((rows * 64,), (64,), x, x.offset, x.strides[0], weight, y, n, 1e-5, t.local(64 * 4))
    t.expect(y, x / np.sqrt(np.mean(x * x, axis=1, keepdims=True) + 1e-5) * weight)


def test_masked_softmax(t, heads=Size(most=3), rows=Size(most=17), n=Size(also=[4096]), masked=[True, False]):
    x = t.input(heads, rows, n, within=(-8, 8), view=16)
    is_hidden = np.arange(n) > np.arange(rows)[:, None] + max(0, n - rows)
    mask = t.input(data=np.where(is_hidden, -np.inf, t.rng.uniform(-1, 0, (rows, n))), dtype="f16")
    y = t.output(heads, rows, n)
    kernel = t.kernel("softmax.cl:masked_softmax")
    arguments = x, x.offset, x.strides[:2], mask if masked else None, y, n, 0.125, t.local(64 * 4)
    kernel((rows * 64, heads), (64, 1), *arguments)
    t.expect(y, softmax(x * 0.125 + (mask if masked else 0)))


def test_rope(t, tokens=Size(most=65), heads=Size(most=8), depth=Size(step=2, most=128)):
    x = t.inout(tokens, heads, depth, view=16)
    positions = t.input(tokens, dtype="i32", within=(0, 4095))
    rope = t.kernel("rope.cl:rope")
    rope((depth // 2, heads, tokens), None, x, x.offset, *x.strides[:2], positions, depth, 10000.0)
    angle = positions[:, None, None] * 10000.0 ** (-2 * t.constant(np.arange(depth // 2)) / depth)
    a, b = np.split(x, 2, axis=-1)
    cos, sin = np.cos(angle), np.sin(angle)
    t.expect(x, np.concatenate([a * cos - b * sin, a * sin + b * cos], axis=-1))


def test_swiglu(t, rows=Size(most=33), n=Size(), dtype=["f32", "f16"], width=Tunable(1, 4, 16)):
    x = t.input(rows, 2 * n, dtype=dtype, within=(-6, 6), view=16)
    y = t.output(rows, n, dtype=dtype)
    swiglu = t.kernel("swiglu.cl:swiglu", f"-DHALF={int(dtype == 'f16')} -DWIDTH={width}")
    swiglu((-(-n // (32 * width)) * 32, rows), (32, 1), x, x.offset, x.strides[0], y, n)
    gate, value = x[:, :n], x[:, n:]
    t.expect(y, gate / (1 + np.exp(-gate)) * value)


def test_matvec_q4_0(t, rows=Size(most=65), k=Size(step=32, also=[4096])):
    w, x, y = t.input(rows, k, dtype="q4_0", view=2), t.input(k), t.output(rows)
    matvec = t.kernel("matvec.cl:matvec_q4_0")
    matvec((rows * 32,), (32,), w, w.offset, w.strides[0], x, y, k, t.local(32 * 4))
    t.expect(y, w @ x)
    t.work(flops=2 * rows * k)


def test_matvec_q6_k(t, rows=Size(most=65), k=Size(step=256, also=[4096])):
    w, x, y = t.input(rows, k, dtype="q6_K", view=2), t.input(k), t.output(rows)
    matvec = t.kernel("matvec.cl:matvec_q6_K")
    matvec((rows * 64,), (64,), w, w.offset, w.strides[0], x, y, k, t.local(64 * 4))
    t.expect(y, w @ x)
    t.work(flops=2 * rows * k)


def test_attention(t, heads=Size(most=3), queries=Size(most=17), past=Size(0, also=[4095]), depth=[16, 64]):
    positions, scale = past + queries, depth**-0.5
    q, out = t.input(heads, queries, depth, within=(-3, 3)), t.output(heads, queries, depth)
    k = t.input(heads, positions, depth, dtype="f16", view=16)
    v = t.input(heads, positions, depth, dtype="f16", view=16)
    attention = t.kernel("attention.cl:attention", f"-DDEPTH={depth}")
    strides = (*k.strides[:2], *v.strides[:2])
    attention((queries, heads), (1, 1), q, k, k.offset, v, v.offset, strides, out, positions, scale)
    is_visible = np.arange(positions) <= past + np.arange(queries)[:, None]
    t.expect(out, softmax(np.where(is_visible, q @ k.mT * scale, -np.inf)) @ v)
    t.work(flops=4 * heads * depth * is_visible.sum())


def test_image_conv(t, height=Size(most=65), width=Size(most=129), dtype=["f32", "f16"]):
    x = t.input(height, width, 4, dtype=dtype, image="rgba")
    weights, bias = t.input(3 * 3 * 4, 4, image="rgba"), (0.5, -0.25, 1.0, 2.0)
    y = t.output(height, width, 4, image="rgba")
    conv = t.kernel("image_conv.cl:conv3x3")
    conv((-(-width // 8) * 8, -(-height // 8) * 8), (8, 8), x, weights, bias, y, (width, height))
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, ((1, 1), (1, 1), (0, 0))), (3, 3), (0, 1))
    t.expect(y, np.maximum(np.einsum("hwirc,rcio->hwo", windows, weights.reshape(3, 3, 4, 4)) + bias, 0))
