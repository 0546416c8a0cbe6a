"""The selector, packs and perf mode, through the real command."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.support.command import read_json, wait_for
from tests.support.packs import write_pack
from workers.transport.roster import Roster

EXAMPLE = Path(__file__).parents[2] / "docs/examples/my_kernels"
SMALL = ("--benchdnn", "--matmul 7x33:33x5")


@pytest.mark.long
def test_the_selector_suite_is_green(clfarm, location):
    results = clfarm.results("selector")
    subgroup = [result for result in results if result["case"].endswith("kernel=lstm_gemv_subgroup")]
    assert {result["outcome"] for result in results if result not in subgroup} == {"pass"}
    if 16 in location.facts.subgroup_sizes:
        assert {(result["outcome"], result["kernel"]) for result in subgroup} == {
            ("pass", "lstm_gemv_subgroup")
        }
    else:
        assert {result["outcome"] for result in subgroup} == {"unsupported"}
        assert all("lstm_gemv_subgroup needs sub" in result["message"] for result in subgroup)


def test_a_perf_run_shows_the_example_pack_beside_the_built_in_kernels(clfarm):
    shapes = "--matmul 64x64:64x64 7x33:33x5"
    done = clfarm("run", "--benchdnn", shapes, "--kernels", EXAMPLE, "--mode", "perf", "--json", "out.json")
    fitting, other = read_json(clfarm.folder / "out.json")
    assert [timing["kernel"] for timing in fitting["timings"]] == [
        "row_blocks",
        "matmul_tiled",
        "matmul_general",
    ]
    assert [timing["kernel"] for timing in other["timings"]] == ["matmul_general", "matmul_tiled"]
    timing = fitting["timings"][0]
    assert (fitting["time_us"], timing["laps"] >= 7, fitting["slowdown"] >= 1) == (
        timing["median_us"],
        True,
        True,
    )
    assert timing["gflops"] / timing["gbps"] == pytest.approx(2 * 64**3 / (3 * 4 * 64**2))
    assert re.search(
        r"64x64:64x64 on .*\n +\* +row_blocks .*\n +matmul_tiled .*\n +matmul_general", done.stdout
    )
    assert "the selector's pick" in done.stdout


def test_a_packs_failure_can_be_rerun_from_anywhere(clfarm):
    write_pack(clfarm.folder / "my pack", ("k < K;", "k < K - LESS;"))
    done = clfarm("run", *SMALL, "--kernels", "my pack", "--build-options", "-DLESS=1", status=1)
    again = clfarm(*shlex.split(done.stdout.splitlines()[-1])[1:], cwd="/", status=1)
    assert "35 of 35 elements wrong" in again.stdout


def test_a_pack_that_hangs_or_does_not_compile_costs_its_own_cases(clfarm, location):
    if location.facts.kind != "cpu":
        pytest.skip("an endless kernel can wedge a GPU")
    write_pack(
        clfarm.folder / "a",
        ("float sum", "for (;;) *(volatile __global float *)dst = 0; float sum"),
        when='"M == 1"',
    )
    write_pack(clfarm.folder / "b", ("= sum;", "= summ;"), name='"broken"', when='"M == 2"')
    options = ("--kernels", "a", "--kernels", "b", "--timeout", "1", "--retries", "0")
    hang, broken, fine = clfarm.results("--benchdnn", "--matmul 1x3:3x5 2x3:3x5 3x3:3x5", *options, status=1)
    assert (hang["outcome"], hang["kernel"], fine["outcome"]) == ("timeout", "mine", "pass")
    assert (broken["outcome"], broken["kernel"], "mine.cl:8" in broken["message"]) == (
        "error",
        "broken",
        True,
    )


def test_a_kernel_that_never_ran_is_named_and_a_forced_misfit_is_red(clfarm):
    assert "row_blocks ran on no case" in clfarm("run", *SMALL, "--kernels", EXAMPLE).stdout
    [result] = clfarm.results(*SMALL, "--kernels", EXAMPLE, "--kernel", "row_blocks", status=1)
    assert (result["outcome"], result["kernel"]) == ("unimplemented", None)
    assert result["message"] == "row_blocks applies only when N % 16 == 0 (N = 5)"


def test_explain_gives_every_candidate_its_rank_or_its_reason(clfarm):
    [case] = clfarm("list", *SMALL).stdout.split()
    shown = clfarm("explain", case, "--kernels", EXAMPLE).stdout
    assert re.search(r"pick +1 +matmul_general +9 +global \(64, 1, 1\)", shown)
    assert re.search(
        r"(?s)2 +matmul_tiled +10 .*- +matmul_panels +is kept for .*- +row_blocks +applies only", shown
    )
    rows = map(json.loads, clfarm("explain", case, "--kernel", "matmul_tiled", "--json").stdout.splitlines())
    assert {(row["kernel"], row["rank"], row["picked"]) for row in rows if row["rank"]} == {
        ("matmul_general", 1, False),
        ("matmul_tiled", 2, True),
    }


def test_a_remote_worker_takes_code_only_when_its_owner_allows(clfarm, server):
    farm = ("--farm", server.address)
    clfarm.start("worker", "--name", "strict", *farm)
    wait_for(Roster(server).members, "the worker")
    assert "--accept-kernels" in clfarm("run", *SMALL, "--build-options", "-w", *farm, status=3).stderr
    clfarm.start("worker", "--name", "open", "--accept-kernels", *farm, cwd="/")
    [result] = clfarm.results(*SMALL, "--kernels", write_pack(clfarm.folder / "pack").name, *farm)
    assert (result["worker"], result["kernel"], result["outcome"]) == ("open", "mine", "pass")
