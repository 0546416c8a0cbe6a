import gguf
import numpy as np
import pytest

from suites.checking.random_data import RandomStream
from suites.kernel_tests.formats import FORMATS
from suites.model.case import Outcome


@pytest.mark.parametrize("name", FORMATS)
def test_a_built_in_format_decodes_as_the_gguf_package_does(name):
    form, theirs = FORMATS[name], gguf.GGMLQuantizationType[name.upper()]
    assert (form.count, form.layout.itemsize) == gguf.GGML_QUANT_SIZES[theirs]
    stored = form.random(RandomStream(name, 0), 60).reshape(20, -1)
    content = form.content(stored)
    assert content.value.shape == (20, 3 * form.count)
    assert (np.abs(gguf.dequantize(stored, theirs) - content.value) <= content.error).all()
    assert 0.3 < np.abs(content.value).mean() < 8


SOURCE = """
    typedef struct { uchar signs; float scale; } signs8;
    __kernel void k(__global const signs8 *w, __global float *y)
    { const int i = get_global_id(0); y[i] = w[i / 8].signs >> i % 8 & 1 ? -w[i / 8].scale : w[i / 8].scale; }
"""
TEST = """
    @block(8, signs="u8", scale="f32")
    def signs8(signs, scale):
        return {}
    def test_k(t):
        w, y = t.input({}, dtype=signs8), t.output(3, 16)
        assert w.strides == (16, 8)
        t.kernel("k.cl:k")((48,), None, w, y)
        t.expect(y, w)
"""
DECODER = "scale * (1 - 2 * (signs >> np.arange(8) & 1))"


def test_a_users_format_lies_as_a_struct_does(run):
    assert run(SOURCE, TEST.format(DECODER, "3, 16")).outcome is Outcome.PASS
    assert run(SOURCE, TEST.format(DECODER, "data=np.full((3, 16), 61, np.uint8)")).outcome is Outcome.PASS
    assert run(SOURCE, TEST.format(DECODER.replace("(8)", "(8)[::-1]"), "3, 16")).outcome is Outcome.FAIL


def test_a_decoder_of_the_wrong_shape_is_told_the_right_one(run):
    finding = run(SOURCE, TEST.format("scale * signs", "3, 16"))
    assert (
        "signs8 gets signs (5, 1), scale (5, 1), and must return (5, 8); it returns (5, 1)" in finding.message
    )


QUANTISE = """
    typedef struct { ushort d; char qs[32]; } q8_0;
    __kernel void k(__global const float *x, __global char *y, ulong offset, ulong stride)
    {
        __global q8_0 *block = (__global q8_0 *)(y + offset + get_global_id(1) * stride) + get_global_id(0);
        x += (get_global_id(1) * get_global_size(0) + get_global_id(0)) * 32;
        float largest = 0;
        for (int i = 0; i < 32; i++)
            largest = fmax(largest, fabs(x[i]));
        vstore_half(largest / 127, 0, (__global half *)&block->d);
        for (int i = 0; i < 32; i++)
            block->qs[i] = rint(x[i] * (127 / largest));
    }
"""
QUANTISED = """
    def test_k(t):
        x, y = t.input(3, 2, 32), t.{}(3, 64, dtype="q8_0", view=2)
        t.kernel("k.cl:k")((2, {}), None, x, y, y.offset, y.strides[0])
        largest = np.abs(x).max(-1, keepdims=True)
        t.expect(y.d[:{}], largest[:{}] / 127)
        t.expect(y.qs[:{}], (x * (127 / largest))[:{}])
"""


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("rint(", "(", "y.qs: "),
        ("largest / 127", "largest / 128", "y.d: 6 of 6 elements wrong"),
        ("vstore_half(", "(", "y.d: 6 of 6 elements never written"),
        ("float largest = 0;", "float largest = 0; y[0] = 1;", "y: the padding was written"),
    ],
)
def test_blocks_that_a_kernel_writes_are_checked_by_their_fields(run, right, wrong, words):
    test = QUANTISED.format("output", *[3] * 5)
    assert run(QUANTISE, test).outcome is Outcome.PASS
    message = run(QUANTISE.replace(right, wrong), test).message
    assert words in message


def test_the_other_blocks_of_an_inout_must_stay(run):
    assert run(QUANTISE, QUANTISED.format("inout", *[2] * 5)).outcome is Outcome.PASS
    assert run(QUANTISE, QUANTISED.format("inout", 3, *[2] * 4)).outcome is Outcome.FAIL
