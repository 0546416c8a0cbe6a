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
