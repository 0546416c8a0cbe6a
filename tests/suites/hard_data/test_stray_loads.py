"""Protected pages show a load outside a tensor, even one whose value reaches no result."""

import pytest

from suites.model.case import Outcome
from tests.support.harness import cases_of
from tests.support.kernel_tests import findings_of, write_test
from tests.support.packs import SOURCE, read_context, write_pack

# The barrier keeps the compiler from moving the loads behind the store's condition.
MATMUL = """
    __kernel void mine(__global const float *src, __global const float *wei, __global float *dst,
                       int M, int N, int K, int last_m, int last_n)
    {
        __local float sums[8][8];
        const int n = get_global_id(0), m = get_global_id(1);
        float sum = 0;
        for (int k = 0; k < K; k++)
            sum += src[min(m, last_m) * K + k] * wei[k * N + min(n, last_n)];
        sums[m % 8][n % 8] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (m < M && n < N)
            dst[m * N + n] = sums[m % 8][n % 8];
    }
"""
OTHERS = """
    __kernel void difference(__global const volatile float *x, __global float *y, int lowest)
    {
        const int i = get_global_id(0);
        const float before = x[max(i - 1, lowest)];
        y[i] = i ? x[i] - before : x[i];
    }

    __kernel void is_aligned(__global const float *x, __global int *y, int alignment)
    {
        y[0] = (size_t)x % alignment == 0;
    }
"""


@pytest.fixture(autouse=True)
def _needs_protected_pages(harness):
    assert harness.device.can_protect or harness.device.facts.stack != "pocl"
    if not harness.device.can_protect:
        pytest.skip("this device does not work in the host's memory")


@pytest.mark.parametrize(
    ("last_m", "last_n", "shape", "tensor"),
    [
        ("M - 1", "N - 1", "7x33:33x5", None),
        ("M + 8", "N + 8", "8x33:33x16", None),
        ("M + 8", "N + 8", "7x33:33x5", "src"),
        ("M - 1", "N + 8", "7x32:32x5", "wei"),
    ],
)
def test_spare_work_items_must_not_load_past_an_input(harness, tmp_path, last_m, last_n, shape, tensor):
    keys = {
        "args": f'["src", "wei", "dst", "M", "N", "K", "{last_m}", "{last_n}"]',
        "global": '["round_up(N, 8)", "round_up(M, 8)"]',
        "local": "[8, 8]",
    }
    context = read_context([write_pack(tmp_path, (SOURCE, MATMUL), **keys)], "mine")
    [case] = cases_of(f"--matmul {shape}")
    finding = case.run(harness.with_context(context))
    assert (finding.outcome, finding.failed_on) == (Outcome.FAIL if tensor else Outcome.PASS, None)
    assert not tensor or f"{tensor}: read outside the buffer, past the end" in finding.message


def test_a_load_before_the_start_fails(harness, tmp_path):
    test = """
        def test_k(t, lowest=[0, -1]):
            x, y = t.input(100), t.output(100)
            t.kernel("k.cl:difference")((100,), (1,), x, y, lowest)
            t.expect(y, x - np.pad(x[:-1], (1, 0)))
    """
    sound, faulty = findings_of(harness, write_test(tmp_path, OTHERS, test))
    assert (sound.outcome, faulty.outcome) == (Outcome.PASS, Outcome.FAIL)
    assert "x: read outside the buffer, before the start, at index -1 of 100" in faulty.message


@pytest.mark.parametrize("units", [1, 2, 3, 32])
def test_a_pointer_has_only_the_alignment_that_it_may_assume(harness, tmp_path, units):
    unit = harness.device.facts.alignment
    test = f"""
        def test_k(t, alignment=[{unit}, {2 * unit}]):
            x, y = t.input({units * unit // 4 - 1}), t.output(1, dtype="i32")
            t.kernel("k.cl:is_aligned")((1,), (1,), x, y, alignment)
            t.expect(y, 1)
    """
    findings = findings_of(harness, write_test(tmp_path, OTHERS, test))
    assert [finding.outcome for finding in findings] == [Outcome.PASS, Outcome.FAIL]
