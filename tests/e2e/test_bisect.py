"""`clfarm bisect` over a real repository."""

import json

import pytest

from tests.support.packs import STORE
from tests.support.programs import table
from tests.support.repository import CASE, bisected, git, repository


def test_the_commit_that_broke_a_kernel_is_named_and_the_checkout_is_left_alone(clfarm):
    commits = repository(pack := clfarm.folder / "pack", 41, (STORE, "dst[m * N + n] = n == 2 ? 0 : sum;"))
    (pack / "mine.cl").write_text("work in progress")
    found = bisected(clfarm, commits, 5)
    assert (found["first_bad"], found["runs"] <= 10) == (commits[41], True)
    assert "skipped" in {step["judgement"] for step in found["steps"]}
    assert ((pack / "mine.cl").read_text(), git(pack, "rev-parse", "HEAD")) == (
        "work in progress",
        commits[-1],
    )


@pytest.mark.long
def test_make_builds_each_commit_and_one_that_it_cannot_build_is_skipped(clfarm):
    commits = repository(pack := clfarm.folder / "pack", 6, (STORE, "dst[m * N + n] = 0;"), count=10)
    make = "! grep unfinished mine.cl && mkdir -p out && cp mine.cl pack.toml out"
    ends = ("--good", commits[0], "--bad", "HEAD", "--make", make, "--mode", "perf")  # A failure comes first.
    done = clfarm("bisect", CASE.format(5), "--kernels", "out", *ends, cwd=pack)
    assert "Revision 6\nThere: fail" in done.stdout
    assert not (pack / "out").exists()


@pytest.mark.long
def test_a_list_of_builds_of_a_program_is_bisected(clfarm):
    for day in range(5):
        clfarm.write(f"day{day}/check", f"#!/bin/sh\ntest {day} -lt 3").chmod(0o755)
    config = clfarm.write("w.toml", table("check", "command", "{build}/check"))
    program = ("--program", "check", "--config", config)
    [result] = clfarm.results(*program, "--build", "day0")
    built = [word for day in range(5) for word in ("--built", f"day{day}")]
    assert json.loads(clfarm("bisect", result["case"], *program, *built, "--json").stdout)[
        "first_bad"
    ].endswith("day3")
