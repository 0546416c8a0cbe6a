"""Case ids, kernels' names, commands and flags. A later release may add to them, and never drops one."""

import json
import lzma
import tomllib

import pytest

from tests.compatibility.record import digest
from tests.compatibility.stored import RELEASE
from tests.support.help import commands, in_this_process

CASE_IDS = json.loads(lzma.decompress((RELEASE / "case_ids.json.xz").read_bytes()))
CORPUS_IDS = json.loads((RELEASE / "corpus_ids.json").read_text())
COMMANDS = dict(line.split(":") for line in (RELEASE / "commands.txt").read_text().splitlines())


@pytest.mark.parametrize("suite", CASE_IDS)
def test_a_built_in_suite_still_has_every_case(clfarm, suite):
    today = set(clfarm("list", suite).stdout.split())
    assert [case for case in CASE_IDS[suite] if case not in today] == []


def test_every_generated_id_still_names_its_case(clfarm):
    cases = sorted({case for ids in CASE_IDS.values() for case in ids if not case.startswith("nnapi/")})
    plan = clfarm.write("plan.toml", f"case = {json.dumps(cases)}")
    assert clfarm("list", plan).stdout.split() == cases


@pytest.mark.parametrize("pattern", CORPUS_IDS)
def test_the_corpus_has_the_same_ids(clfarm, corpus, pattern):
    assert digest(clfarm("list", *sorted(corpus.glob(pattern))).stdout) == CORPUS_IDS[pattern]


@pytest.mark.usefixtures("inputs")
def test_every_kernels_name_still_runs_a_case_of_that_kernel(clfarm, cpu):
    parts = tomllib.loads((clfarm.folder / "kernels.toml").read_text())["run"]
    results = clfarm.results("kernels.toml")
    needs = {part["kernel"]: "fp64" for part in parts if part["kernel"].endswith("_f64")}
    needs["lstm_gemv_subgroup"] = "intel-subgroups"
    lacking = {kernel for kernel, capability in needs.items() if capability not in cpu["capabilities"]}
    outcomes = {part["kernel"]: result["outcome"] for part, result in zip(parts, results, strict=True)}
    assert outcomes == {kernel: "unsupported" if kernel in lacking else "pass" for kernel in outcomes}


def test_every_command_still_has_its_flags():
    found = commands(in_this_process)
    today = {(" ".join(("clfarm", *command)), flag) for command, flags in found for flag in flags}
    assert {(command, flag) for command, flags in COMMANDS.items() for flag in flags.split()} - today == set()
