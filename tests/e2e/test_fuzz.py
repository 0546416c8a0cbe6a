"""`clfarm fuzz`, and plans that fuzz. No test depends on how many cases fit into the time."""

import pytest

from farm.remote.orders import Orders
from suites.catalog import parse_case
from tests.support.command import read_json, wait_for
from tests.support.convolution import LOSES_A_COLUMN, write_convolution
from tests.support.farm import await_workers
from tests.support.kernel_tests import write_test

# The first round always runs, and the seed decides its cases.
ONE_ROUND = ("--for", "0s", "--seed", "1")
DOUBLING = """
    __kernel void twice(__global const float *x, __global float *y, int n)
    {
        const int i = get_global_id(0);
        y[i] = n > 20 && i == n - 1 ? x[i] : 2 * x[i];
    }
"""
TEST = """
    def test_twice(t, n=Size(step=3, most=MOST)):
        x, y = t.input(n), t.output(n)
        t.kernel("k.cl:twice")((n,), (1,), x, y, n)
        t.expect(y, 2 * x)
"""


@pytest.mark.long
def test_a_fault_that_needs_dilation_groups_and_an_odd_width_is_found_and_shrunk(clfarm):
    pack = write_convolution(clfarm.folder / "pack", LOSES_A_COLUMN)
    summary = clfarm(
        "fuzz", "--kernels", pack, "--op", "conv", *ONE_ROUND, "--out", "found.toml", status=1
    ).stdout
    assert "found 1 distinct failure" in summary
    [found] = clfarm.results("found.toml", status=1)
    sizes = parse_case(found["case"]).sizes()
    assert (found["outcome"], found["kernel"]) == ("fail", "mine")
    assert (sizes["g"], sizes["mb"], sizes["icg"], sizes["ocg"], sizes["dw"], sizes["iw"] % 2) == (
        2,
        1,
        1,
        1,
        1,
        1,
    )
    assert sizes["iw"] < 8

    write_convolution(pack)
    assert [result["outcome"] for result in clfarm.results("found.toml")] == ["pass"]
    assert "may hold earlier finds" in clfarm("fuzz", *ONE_ROUND, "--out", "found.toml", status=2).stderr


@pytest.mark.long
def test_a_python_test_is_fuzzed_and_shrunk_within_its_domain(clfarm):
    test = write_test(clfarm.folder / "tests", DOUBLING, TEST.replace("MOST", "3000"))
    clfarm("fuzz", test, *ONE_ROUND, status=1)
    [file] = clfarm.folder.glob("fuzz-*.toml")
    assert [r["case"] for r in clfarm.results(file, status=1)] == ["python/test_k.py/test_twice/n=21"]


def test_it_ends_once_a_small_domain_is_used_up_and_then_writes_nothing(clfarm):
    test = write_test(clfarm.folder, DOUBLING, TEST.replace("MOST", "18"))
    summary = clfarm("fuzz", test, "--for", "1h").stdout
    assert "tried 6 cases" in summary and "(6 pass), and found 0 distinct failures" in summary
    assert not list(clfarm.folder.glob("*.toml"))


@pytest.mark.long
def test_a_sweep_fuzzes_and_keeps_what_it_finds(machine, server):
    clfarm = machine("hub", CLFARM_URL=str(server.address))
    clfarm.start("worker", "--name", "w", "--accept-tests")
    clfarm.start("serve")
    await_workers(server, "w")
    write_test(clfarm.folder / "tests", DOUBLING, TEST.replace("MOST", "3000"))
    plan = clfarm.write("plan.toml", 'sources = "tests"\nfuzz = "0s"\nseed = 1')
    clfarm("schedule", "add", "nightly", plan, "--cron", "0 0 29 2 *")
    clfarm("schedule", "run", "nightly")
    [file] = wait_for(lambda: list(clfarm.folder.glob("home/reports/*/fuzz.toml")), "the plan of failures")
    wait_for(lambda: not Orders(server).all(), "the sweep's end")
    clfarm("show", "nightly", "--json", "out.json", status=1)
    [failure] = (result for result in read_json(clfarm.folder / "out.json") if result["outcome"] == "fail")
    assert failure["case"].endswith("/n=21") and failure["case"] in file.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fuzz", "--for", "10"), "must be a length of time with its unit"),
        (("fuzz", "--for", "1s", "--op", "convv"), "did you mean conv?"),
        (("fuzz", "--for", "1s", "--out", "found.txt"), "must end in .toml"),
        (("fuzz", "--for", "1s", "--op", "conv", "--kernel", "pool_general"), "there is nothing to fuzz"),
        (("run", "smoke", "--seed", "1"), "--op and --seed are for fuzzing"),
        (("run", "--fuzz", "1s", "--program", "p"), "only those can be fuzzed"),
    ],
)
def test_bad_input_is_named(clfarm, arguments, message):
    assert message in clfarm(*arguments, status=2).stderr
