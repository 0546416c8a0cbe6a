"""What a Python test passes and fails, and what its mistakes look like."""

import pytest

from suites.model.case import Outcome

MAP = "__kernel void k(__global const float *x, __global OUT *y) { const float v = x[get_global_id(0)]; y[get_global_id(0)] = F; }"  # noqa: E501


def mapped(run, formula, expectation, inputs="", out=("float", "f32")):
    test = f"""
        def test_k(t):
            x, y = t.input(500{inputs}), t.output(500, dtype="{out[1]}")
            t.kernel("k.cl:k")((500,), None, x, y)
            t.expect(y, {expectation})
    """
    return run(MAP.replace("OUT", out[0]).replace("F;", f"{formula};"), test)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("t.expect(y, z)", "test_k.py:6: NameError: name 'z' is not defined\n    t.expect(y, z)"),
        (
            "t.expect(y, helper(x))",
            "test_k.py:8: ZeroDivisionError: division by zero\n    return 1 / 0\ntest_k.py:6",
        ),
        ("raise SystemExit(0)", "test_k.py:6: the test exits, with 0"),
        ("t.expect(y, x + np.ones(3))", "test_k.py:6: ValueError: operands could not be broadcast"),
        ("t.expect(y, x[:4])", "the tensor has the shape (8,), and the expression (4,)"),
        ("t.expect(x, y)", "t.expect takes an output or an inout first"),
        ("t.expect(y, y)", "an output has no values until t.expect has covered all of it"),
        ("t.expect(y, x); t.expect(y[0], 1)", "this expects an element for the second time"),
        ("pass", "test_k.py:4: y: no t.expect covers it"),
        ("t.expect(y[:5], x[:5])", "y: no t.expect covers 3 of its elements, from [5] on"),
        ("t.expect(y, x); t.expect(t.output(2), 0)", "tensor 3 is given to no kernel"),
        (
            "t.expect(y, x - np.median(x))",
            "test_k.py:6: clfarm cannot trace a bound through np.median (test_k.py:6)",
        ),
        ("t.expect(y, np.asarray(x))", "cannot trace a bound through a conversion to a bare array"),
        ("t.expect(y, x.numpy() / 3)", "this is a bare array"),
        ("t.expect(y, (x + 1e8) - 1e8)", "test_k.py:6: the bound of y is too large"),
        ("t.expect(y, x, rtol=1)", "the bound of y is too large"),
        ("t.expect(y, x, sums='half')", "sums: unknown value 'half'"),
        ("t.expect(y, ...)", "the test is not finished"),
        ("t.input(4, dtype='fp16')", "unknown dtype 'fp16'; did you mean f16?"),
        ("t.input(8 / 2)", "is 4.0; // divides without a fraction"),
        ("t.input(40, dtype='q4_0')", "use Size(step=32)"),
        ("t.input(4, dtype='u8', within=(-3, -1))", "holds no number of the type u8"),
        ("t.input(data=[300], dtype='u8')", "data has numbers that the type u8 does not hold"),
        ("t.kernel('kk.cl:k')", "unknown file 'kk.cl'; did you mean k.cl?"),
        ("t.kernel('k.cl')", 'a kernel is named "FILE:ENTRY"'),
        ("t.kernel('k.cl:k', needs='subgroup')", "did you mean subgroups?"),
        (
            "t.expect(y, x); t.kernel('k.cl:j')((8,), None)",
            "test_k.py:6: the source has no kernel j; it has k",
        ),
        ("t.expect(y, x); t.kernel('k.cl:k', '-Dv=1')((8,), None, x, y)", "test_k.py:6: the build failed"),
        (
            "t.kernel('k.cl:k')((8,), (3,), x, y)",
            "the global size (8,) is no multiple of the local size (3,)",
        ),
        ("t.kernel('k.cl:k')(x, y)", "a launch reads kernel(global, local, *arguments)"),
    ],
)
def test_a_mistake_is_an_error_with_the_authors_line_and_none_of_ours(run, line, words):
    test = f"""
        def test_k(t):
            x, y = t.input(8), t.output(8)
            t.kernel("k.cl:k")((8,), None, x, y)
            {line}
        def helper(x):
            return 1 / 0
    """
    finding = run(MAP.replace("OUT", "float").replace("F;", "v;"), test)
    assert finding.outcome is Outcome.ERROR
    assert words in finding.message
    assert not any(ours in finding.message for ours in ("suites/", "kernels/", "numpy/", "Traceback"))


def test_a_test_that_launches_or_checks_nothing_is_an_error(run):
    assert (
        "test_k.py:3: test_k launches nothing" in run("", "def test_k(t): t.expect(t.output(1), 0)").message
    )
    unchecked = run("__kernel void k() {}", "def test_k(t): t.kernel('k.cl:k')((1,), None)")
    assert "nothing would be checked" in unchecked.message


@pytest.mark.parametrize("line", ["t.skip('no luck')", "t.kernel('k.cl:k', needs='cl_no_luck')"])
def test_what_the_device_lacks_is_unsupported(run, line):
    finding = run("", f"def test_k(t): {line}")
    assert (finding.outcome, "luck" in finding.message) == (Outcome.UNSUPPORTED, True)


def test_a_tolerance_serves_for_what_cannot_be_traced_and_is_noted(run):
    finding = mapped(run, "v * 1.0001f", "np.fft.ifft(np.fft.fft(x)).real, rtol=2e-4")
    assert (finding.outcome, finding.notes) == (Outcome.PASS, ("the bound of y was given by hand",))
    assert mapped(run, "v * 1.0003f", "x.numpy(), rtol=2e-4").outcome is Outcome.FAIL


def test_a_domain_holds_the_data_and_its_ends_are_drawn(run):
    assert mapped(run, "v >= 0.1f && v <= 2", "1", ", within=(0.1, 2)").outcome is Outcome.PASS
    assert "1 of 500 elements wrong" in mapped(run, "v < 2", "1", ", within=(0.1, 2)").message


def test_native_functions_must_be_declared_and_the_failure_says_so(run):
    inexact = "native_exp(v) * 1.0001f"
    assert 'within the bound of math="native"' in mapped(run, inexact, "np.exp(x)").message
    declared = mapped(run, inexact, "np.exp(x), math='native'")
    assert (declared.outcome, declared.notes) == (Outcome.PASS, ('the bound of y assumes math="native"',))
    wrong = mapped(run, "native_exp(v) * 1.01f", "np.exp(x)")
    assert (wrong.outcome, "within the bound" in wrong.message) == (Outcome.FAIL, False)


def test_an_f64_output_is_held_to_f64(run):
    out = ("double", "f64")
    assert mapped(run, "exp((double)v) / 3", "np.exp(x) / 3", out=out).outcome is Outcome.PASS
    assert 'sums="f32", math="f32"' in mapped(run, "exp(v) / 3", "np.exp(x) / 3", out=out).message


def test_integers_are_rounded_as_the_expression_says(run):
    out = ("char", "i8")
    assert mapped(run, "convert_char_sat_rte(v * 150)", "x * 150", out=out).outcome is Outcome.PASS
    assert mapped(run, "v * 100", "(x * 100).astype(np.int8)", out=out).outcome is Outcome.PASS
    assert mapped(run, "v * 100", "np.rint(x * 100)", out=out).diagnosis.pattern == "one_quantum"


def test_a_result_that_is_zero_for_all_data_passes_with_a_note(run):
    finding = mapped(run, "log(exp(v - v))", "np.log(np.exp(x - x))")
    assert (finding.outcome, finding.notes) == (Outcome.PASS, ("y is zero for all data",))


def test_a_failure_mentions_a_pointer_of_another_type(run):
    finding = mapped(run, "v", "x", ", dtype='i32'")
    assert "k takes `float* x`, and x is s32" in finding.message


HALF_DOT = """
    __kernel void k(__global const float *a, __global const float *b, __global float *y, int n)
    {
        float sum = 0;
        ushort bits;
        for (int i = FIRST; i < n; i++) {
            vstore_half(sum + a[get_global_id(0) * n + i] * b[i], 0, (half *)&bits);
            sum = vload_half(0, (half *)&bits);
        }
        y[get_global_id(0)] = sum;
    }
"""


@pytest.mark.parametrize("n", [40, 4096])
def test_a_half_accumulator_must_be_declared_and_still_cannot_lose_a_term(run, n):
    test = f"""
        def test_k(t):
            a, b, y = t.input(3, {n}), t.input({n}), t.output(3)
            t.kernel("k.cl:k", "-DFIRST={{}}")((3,), None, a, b, y, {n})
            t.expect(y, a @ b{{}})
    """
    assert 'within the bound of sums="f16"' in run(HALF_DOT, test.format(0, "")).message
    assert run(HALF_DOT, test.format(0, ", sums='f16'")).outcome is Outcome.PASS
    assert run(HALF_DOT, test.format(1, ", sums='f16'")).outcome is Outcome.FAIL


@pytest.mark.parametrize(("better", "outcome"), [(">", "pass"), (">=", "pass"), ("+ 1 >=", "fail")])
def test_argmax_may_take_any_of_the_largest(run, better, outcome):
    source = f"""
        __kernel void k(__global const char *x, __global int *y)
        {{
            x += 50 * get_global_id(0);
            int best = 0;
            for (int i = 0; i < 50; i++)
                best = x[i] {better} x[best] ? i : best;
            y[get_global_id(0)] = best;
        }}
    """
    test = """
        def test_k(t):
            x, y = t.input(40, 50, dtype="i8", within=(-5, 5)), t.output(40, dtype="i32")
            t.kernel("k.cl:k")((40,), None, x, y)
            t.expect(y, np.argmax(x, axis=1))
    """
    assert run(source, test).outcome == outcome


def test_a_kernel_may_store_where_an_input_says(run):
    source = """
        __kernel void k(__global const float *x, __global const long *at, __global float *y)
        { y[at[get_global_id(0)]] = x[get_global_id(0)]; }
    """
    test = """
        def test_k(t):
            x, at, y = t.input(5), t.input(data=t.rng.permutation(9)[:5], dtype="i64"), t.inout(9)
            t.kernel("k.cl:k")((5,), None, x, at, y)
            t.expect(y[at], x)
    """
    assert run(source, test).outcome is Outcome.PASS


def test_single_functions_can_be_declared_native(run):
    assert mapped(run, "exp(v) * 1.0001f", "np.exp(x), native='exp'").outcome is Outcome.PASS
    assert mapped(run, "exp(v) * 1.0001f", "np.exp(x), native=['log', 'sin']").outcome is Outcome.FAIL


def test_a_long_half_sum_may_be_scaled(run):
    test = """
        def test_k(t):
            a, b, y = t.input(3, 2048), t.input(2048), t.output(3)
            t.kernel("k.cl:k", "-DFIRST={}")((3,), None, a, b, y, 2048)
            t.expect(y, 0.7 * (a @ b), sums="f16")
    """
    scaled = HALF_DOT.replace("] = sum;", "] = 0.7f * sum;")
    assert run(scaled, test.format(0)).outcome is Outcome.PASS
    assert run(scaled, test.format(1)).outcome in (Outcome.FAIL, Outcome.ERROR)


def test_a_kernel_runs_only_in_the_sub_groups_that_it_asks_for(run, harness):
    if 16 not in harness.device.facts.subgroup_sizes:
        pytest.skip("the device has no choice of sub-groups")
    source = "__kernel void k(__global int *y) { y[get_global_id(0)] = get_sub_group_local_id(); }"
    test = """
        def test_k(t):
            y = t.output(128, dtype="i32")
            t.kernel("k.cl:k", subgroup_size={0})((128,), (128,), y)
            t.expect(y, np.arange(128) % ({0} or 64))
    """
    assert (
        run(f"__attribute__((intel_reqd_sub_group_size(16))) {source}", test.format(16)).outcome
        is Outcome.PASS
    )
    assert "the device runs it in ones of" in run(source, test.format(64)).message
    assert "k ran in sub-groups of" in run(source, test.format(None)).message


def test_the_root_of_a_variance_of_zero_must_be_a_number(run):
    assert mapped(run, "sqrt(v - v)", "np.std(x[:, None], axis=1)").outcome is Outcome.PASS
    assert mapped(run, "sqrt(-v * v)", "np.std(x[:, None], axis=1)").outcome is Outcome.FAIL
