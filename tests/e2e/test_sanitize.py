"""`--sanitize`, and what a run without it says."""

import pytest

from tests.support.command import read_json
from tests.support.kernel_tests import write_test
from tests.support.oclgrind import OCLGRIND, needs_oclgrind
from tests.support.packs import SOURCE, write_pack

TILED = """\
__kernel void mine(__global const float *src, __global const float *wei, __global float *dst,
                   int M, int N, int K)
{
    __local float a[4][4], b[4][4];
    const int x = get_local_id(0), y = get_local_id(1), n = get_global_id(0), m = get_global_id(1);
    float sum = 0.0f;
    for (int k = 0; k < K; k += 4) {
        a[y][x] = m < M && k + x < K ? src[m * K + k + x] : 0;
        b[y][x] = n < N && k + y < K ? wei[(k + y) * N + n] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < 4; i++)
            sum += a[y][i] * b[i][x];
        barrier(CLK_LOCAL_MEM_FENCE); // Before the next tile.
    }
    if (m < M && n < N)
        dst[m * N + n] = sum;
}
"""
SECOND_BARRIER = "barrier(CLK_LOCAL_MEM_FENCE); // Before the next tile."
GRID = {"global_": '["round_up(N, 4)", "round_up(M, 4)"]', "local": "[4, 4]"}
LARGE = ("--benchdnn", "--matmul 65x70:70x33", "--device", "cpu")

REVERSALS = """
    __kernel void reverse(__global const float *x, __global float *y, int fault)
    {
        __local float shared[8], unset[8];
        const int i = get_local_id(0);
        shared[i] = x[i];
        if (fault == 1 && i < 4)
            barrier(CLK_LOCAL_MEM_FENCE);
        if (fault != 1)
            barrier(CLK_LOCAL_MEM_FENCE);
        if (fault == 9)
            unset[i] = 1;
        y[i] = fault == 1 ? x[7 - i] : shared[7 - i];
        if (fault == 2)
            y[i] += unset[7 - i] > 1e30f && unset[7 - i] < 1e30f + i;
        if (fault == 3)
            y[i] += ((volatile __local float *)shared)[i + 5 + fault] == 12345.0f;
    }
"""
TEST = """
    def test_reverse(t, fault=FAULTS):
        x, y = t.input(8), t.output(8)
        t.kernel("k.cl:reverse")((8,), (8,), x, y, fault)
        t.expect(y, x[::-1])
"""


def on_oclgrind(results):
    return [result for result in results if "oclgrind" in result["unit"]]


@pytest.fixture
def with_oclgrind(clfarm, location):
    """The device under test, and Oclgrind."""
    (folder := clfarm.folder / "vendors").mkdir()
    (folder / "tested.icd").write_text(location.driver.library)
    (folder / "oclgrind.icd").write_text(OCLGRIND)
    clfarm.environment["OCL_ICD_VENDORS"] = str(folder)
    return clfarm


@needs_oclgrind
@pytest.mark.long
def test_a_missing_barrier_is_said_to_be_unchecked_and_then_fails(with_oclgrind):
    clfarm = with_oclgrind
    pack = write_pack(clfarm.folder / "pack", (SOURCE, TILED.replace(SECOND_BARRIER, "")), **GRID)
    plain = clfarm("run", *LARGE, "--kernels", pack).stdout
    assert plain.count("Races went unchecked in mine; --sanitize") == 1

    summary = clfarm("run", *LARGE, "--kernels", pack, "--sanitize", "--json", "r.json", status=1).stdout
    [race] = on_oclgrind(read_json(clfarm.folder / "r.json"))
    assert (race["outcome"], race["kernel"]) == ("fail", "mine")
    assert "data race" in race["message"] and "At line 12" in race["message"]
    assert "went unchecked" not in summary

    write_pack(pack, (SOURCE, TILED), **GRID)
    clfarm("rerun", "--json", "r.json")
    assert [(r["case"], r["outcome"]) for r in read_json(clfarm.folder / "r.json")] == [
        (race["case"], "pass")
    ]


@needs_oclgrind
def test_each_kind_of_finding_names_its_line(with_oclgrind):
    test = write_test(
        with_oclgrind.folder,
        REVERSALS,
        TEST.replace("FAULTS", '["0", "1", "2", "3"]').replace(", fault)", ", int(fault))"),
    )
    results = on_oclgrind(with_oclgrind.results(test, "--sanitize", "--retries", "0", status=1))
    sound, *faulty = sorted(results, key=lambda result: result["case"])
    assert sound["outcome"] == "pass"
    expected = [("divergence", 8), ("uninitialized", 15), ("Invalid read", 17)]
    for result, (words, line) in zip(faulty, expected, strict=True):
        assert (result["outcome"], result["kernel"]) == ("fail", "reverse")
        assert words in result["message"] and f"At line {line} " in result["message"], result["message"]


def test_without_oclgrind_the_run_is_incomplete(clfarm):
    test = write_test(clfarm.folder, REVERSALS, TEST.replace("FAULTS", "[0]"))
    summary = clfarm("run", test, "--sanitize", status=3).stdout
    assert "incomplete: --sanitize found no Oclgrind" in summary
    assert "Races went unchecked in test_reverse" in summary


def test_a_run_of_built_in_kernels_says_nothing_of_races(clfarm):
    assert "Races" not in clfarm("run", "--benchdnn", "--matmul 2x3:3x5").stdout


@needs_oclgrind
@pytest.mark.parametrize(
    ("value", "reason"),
    [("(float8)(v.s0123, v.s4567)", "Oclgrind crashed"), ("w.hi", "it may swizzle vectors of 16")],
)
def test_vectors_that_oclgrind_cannot_follow_pass_with_a_note(with_oclgrind, value, reason):
    source = f"""
        __kernel void reverse(__global const float *x, __global float *y, int fault)
        {{
            const float8 v = vload8(0, x).s76543210;
            const float16 w = v.s0000000001234567;
            if (get_global_id(0) == 0)
                vstore8({value}, 0, y);
        }}
    """
    test = write_test(with_oclgrind.folder, source, TEST.replace("FAULTS", "[0]"))
    [result] = with_oclgrind.results(test, "--device", "oclgrind", "--data", "usual")
    assert f"uninitialised values went unchecked, since {reason}" in result["notes"][0]
