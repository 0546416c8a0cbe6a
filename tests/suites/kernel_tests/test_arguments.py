"""Every kind of argument reaches its kernel, and one that does not fit is an error that names it."""

import pytest

from suites.model.case import Outcome
from suites.model.context import Mode

SCALARS = """
    typedef float real;
    typedef ulong bytes;
    typedef short2 pair;
    typedef struct { int count; float scale; } options;
    __kernel void k(__global float *y, char a, uchar b, short c, ushort d, int e, uint f, long g, ulong h, float i,
                    int3 j, float4 l, uchar16 m, real n, bytes o, pair p, options q, __global const float *none)
    {
        const float all[] = {a, b, c, d, e, f >> 8, g >> 40, h >> 40, i, j.z, l.w, m.sf, n, o >> 33, p.y,
                             q.count * q.scale, none == 0};
        for (int at = 0; at < 17; at++)
            y[at] = all[at];
    }
"""  # noqa: E501
GIVEN = """
    def test_k(t):
        given = dict(a=-128, b=255, c=-300, d=65535, e=np.int64(-7), f=2**32 - 256, g=-(2**62), h=2**63, i=3,
                     j=(1, 2, 3), l=(0, 0, 0, 0.5), m=tuple(range(16)), n=2, o=2**34, p=(1, -2),
                     q=np.array((3, 0.5), [("count", "i4"), ("scale", "f4")]), none=None)
        given.update({})
        y = t.output(17)
        t.kernel("k.cl:k")((1,), None, y, *given.values())
        t.expect(y, [-128, 255, -300, 65535, -7, 2**24 - 1, -(2**22), 2**23, 3, 3, 0.5, 15, 2, 2, -2, 1.5, 1])
"""


def test_scalars_and_vectors_take_their_types_from_the_signature(run):
    finding = run(SCALARS, GIVEN.format(""))
    assert finding.outcome is Outcome.PASS, finding.message


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            "a=128",
            "parameter 2 of k is `char a`, and gets the number 128, which is outside the range of char",
        ),
        ("h=-1", "`ulong h`, and gets the number -1, which is outside"),
        ("e=4.0", "`int e`, and gets the number 4.0, where it takes integers"),
        ("i=1e39", "`float i`, and gets the number 1e+39, which is outside"),
        ("o=0.5", "`bytes o`, and gets the number 0.5, where it takes integers"),
        ("j=1", "`int3 j`, and gets the number 1; give a tuple of 3"),
        ("e=(1, 2)", "`int e`, and gets the vector (1, 2); give one number"),
        ("q=1", "`options q`, and gets the number 1; give a numpy scalar or record"),
        ("e=None", "`int e`, and gets NULL"),
        ("e=t.input(3)", "`int e`, and gets a buffer"),
        ("none=0", "`float* none`, and gets the number 0"),
        ("none=t.local(4)", "`float* none`, and gets local memory"),
        ("none=t.input(2, 2, 4, image='rgba')", "`float* none`, and gets a 2D image"),
        ("none=np.zeros(3)", "argument 18 of k is a numpy array; give t.input(data=...)"),
        ("none=t.input(4)[1:]", "argument 18 of k is a part of a tensor"),
        ("extra=1", "k takes 18 arguments, and gets 19"),
        ("e=...", "the test is not finished"),
    ],
)
def test_an_argument_that_does_not_fit_is_an_error_at_the_launch(run, change, words):
    finding = run(SCALARS, GIVEN.format(change))
    assert finding.outcome is Outcome.ERROR
    assert finding.message.startswith("test_k.py:9: ")
    assert words in finding.message
    assert 't.kernel("k.cl:k")((1,), None, y, *given.values())' in finding.message


STORED_AS = {"uchar": "u8 i8 bool f8_e5m2 f8_e4m3 e8m0", "ushort": "f16 bf16 i16 u16", "uint": "f32 i32 u32"}
STORED_AS["ulong"] = "i64 u64 f64"
COPY = """
    __kernel void k(__global const char *x, ulong from, ulong x_row, __global char *y, ulong to, ulong y_row)
    {
        const int row = get_global_id(1), column = get_global_id(0);
        ((__global T *)(y + to + row * y_row))[column] = ((__global const T *)(x + from + row * x_row))[column];
    }
"""  # noqa: E501


@pytest.mark.parametrize(("word", "dtype"), [(word, d) for word, ds in STORED_AS.items() for d in ds.split()])
def test_views_of_every_type(run, word, dtype):
    test = f"""
        def test_k(t):
            x, y = t.input(5, 7, dtype="{dtype}", view=16), t.output(5, 7, dtype="{dtype}", view=8)
            assert x.offset > 0 == x.offset % 16 == x.strides[0] % 16 and x.strides[0] > 7 * x.itemsize
            t.kernel("k.cl:k", "-DT={word}")((7, 5), None, x, {{}}, x.strides[0], y, y.offset, y.strides[0])
            t.expect(y, x)
    """
    assert run(COPY, test.format("x.offset")).outcome is Outcome.PASS
    assert run(COPY, test.format("0")).outcome is Outcome.FAIL


IMAGES = """
    #pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
    __kernel void line(__read_only image1d_buffer_t x, __write_only image1d_buffer_t y)
    { const int at = get_global_id(0); write_imageui(y, at, read_imageui(x, at) + 1); }
    __kernel void plane(__read_only image2d_t x, sampler_t sampler, __write_only image2d_t y)
    {
        const int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(y, at, read_imagef(x, sampler, at - (int2)(1, 0)));
    }
    __kernel void volume(__read_only image3d_t x, __write_only image3d_t y)
    {
        const int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
        write_imagef(y, at, read_imagef(x, at).wzyx);
    }
    __kernel void layers(__read_only image2d_array_t x, __global float4 *y)
    { y[get_global_id(0)] = read_imagef(x, (int4)(1, 2, get_global_id(0), 0)); }
"""


@pytest.mark.parametrize(
    ("tensors", "launch", "expression"),
    [
        ("9, 4, dtype='u16', image='rgba'", "line')((9,), None, x, y", "np.minimum(x + 1, 65535)"),
        (
            "3, 5, 1, dtype='f16', image='r'",
            "plane')((5, 3), None, x, t.sampler(addressing='clamp_to_edge'), y",
            "x[:, [0, 0, 1, 2, 3]]",
        ),
        ("2, 3, 5, 4, image='rgba'", "volume')((5, 3, 2), None, x, y", "x[..., ::-1]"),
    ],
)
def test_images_are_read_and_written(run, tensors, launch, expression):
    test = f"""
        def test_k(t):
            x, y = t.input({tensors}), t.output({tensors})
            t.kernel('k.cl:{{}})
            t.expect(y, {expression})
    """
    finding = run(IMAGES, test.format(launch))
    assert finding.outcome is Outcome.PASS, finding.message
    short = run(IMAGES, test.format(launch.replace("((9", "((8").replace("((5", "((4")))
    assert "never written" in short.message


def test_an_image_must_fit_its_parameter_and_the_device(run):
    test = """
        def test_k(t):
            x, y = t.input({}), t.output(2, 4)
            t.kernel("k.cl:layers")((2,), None, x, y)
            t.expect(y, x.reshape(2, -1, 5, 4)[:, 2, 1])
    """
    assert run(IMAGES, test.format("2, 3, 5, 4, image='rgba'")).outcome is Outcome.PASS
    assert "`image2d_array_t x`, and gets a buffer" in run(IMAGES, test.format("2, 3, 5, 4")).message
    assert "and gets a 2D image" in run(IMAGES, test.format("6, 5, 4, image='rgba'")).message
    too_high = run(IMAGES, test.format("2, 70_000, 5, 4, image='rgba'"))
    assert (too_high.outcome, "the device allows" in too_high.message) == (Outcome.UNSUPPORTED, True)


CHAIN = """
    __kernel void total(__global const float *x, __global float *partial, __local float *own, int n)
    {
        own[get_local_id(0)] = get_global_id(0) < n ? x[get_global_id(0)] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_local_id(0) == 0)
            partial[get_group_id(0)] = own[0] + own[1] + own[2] + own[3];
    }
    __kernel void mean(__global const float *partial, __global float *m, int n)
    {
        float sum = 0;
        for (int i = 0; i < (n + 3) / 4; i++)
            sum += partial[i];
        *m = sum / n;
    }
    __kernel void centre(__global float *x, __global const float *m) { x[2 * get_global_id(0)] -= *m + WRONG; }
"""  # noqa: E501
CHAINED = """
    def test_k(t, n=[30]):
        x, m, partial = t.inout(n), t.output(), t.scratch(8 * 4)
        t.kernel("k.cl:total", "-DWRONG={0}")((32,), (4,), x, partial, t.local({1}), n)
        t.kernel("k.cl:mean", "-DWRONG={0}")(1, None, partial, m, n)
        t.kernel("k.cl:centre", "-DWRONG={0}")((n // 2,), None, x, m)
        t.expect(m, x.mean())
        t.expect(x[{2}], x[{2}] - m)
        t.work(flops=2 * n)
"""


def test_launches_run_in_a_row_and_each_is_checked_from_the_one_before(run):
    finding = run(CHAIN, CHAINED.format(0, 16, "::2"), mode=Mode.PERF)
    assert (finding.outcome, finding.kernel, finding.flops) == (Outcome.PASS, "total+mean+centre", 60)
    assert finding.timings[0].nbytes == 31 * 4
    # The mean's own bound is wider than that.
    assert run(CHAIN, CHAINED.format("3e-7f", 16, "::2")).message.startswith("x: ")


def test_what_is_not_expected_of_an_inout_must_stay(run):
    assert (
        "x: 1 of 30 elements wrong, the worst at [n 28]" in run(CHAIN, CHAINED.format(0, 16, ":28:2")).message
    )


def test_too_much_local_memory_is_unsupported(run):
    finding = run(CHAIN, CHAINED.format(0, 1 << 30, "::2"))
    assert (finding.outcome, "bytes of local memory" in finding.message) == (Outcome.UNSUPPORTED, True)


def test_sources_are_joined_and_included_from_other_folders(run, tmp_path):
    for name, text in {
        "library/common.opencl": '// As C++ includes it.\nR"(\n#include "factor.h"\n#include <term.h>\n)"\n',
        "library/factor.h": '#include "../elsewhere/two.h"\n#define FACTOR TWO\n',
        "elsewhere/two.h": "#define TWO 2\n",
        "include/term.h": "#define TERM 1\n",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    finding = run(
        "__kernel void k(__global int *y) { y[0] = FACTOR * y[0] + TERM; }",
        """
        def test_k(t, name="common"):
            y = t.inout(1, dtype="i32")
            t.kernel([f"../library/{name}.opencl", "k.cl:k"], "-I ../include")((1,), None, y)
            t.expect(y, 2 * y + 1)
        """,
    )
    assert finding.outcome is Outcome.PASS, finding.message
