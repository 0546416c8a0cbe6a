"""Flags that no other test tries, and a check that every flag is tried somewhere."""

import ast
import json
import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.command import wait_for
from tests.support.farm import Webhook
from tests.support.help import commands, in_this_process
from tests.support.packs import write_pack

TESTS = Path(__file__).parents[1]
CASE = "benchdnn/current/matmul/f32/2x3:3x5"
DROPS_A_TERM = ("k < K;", "k < K - 1;")


def objects(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def words_of(path):
    """The strings in a file of tests."""
    nodes = list(ast.walk(ast.parse(path.read_bytes())))
    words = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    if any(isinstance(node, ast.Attribute) and node.attr == "results" for node in nodes):
        words.add("run")  # The fixture's short form of `clfarm run --json`.
    return {word.partition("=")[0] for word in words}


def untried(options, files):
    """A flag is tried where a file has both it and its command. An option that commands share counts once."""
    takers = defaultdict(list)
    for command, flags in options:
        for flag, description in flags.items():
            takers[flag, description].append(command)
    return [
        " ".join(("clfarm", *sharing[0], flag))
        for (flag, _), sharing in takers.items()
        if not any({*command, flag} <= words for command in sharing for words in files)
    ]


def test_every_flag_is_tried_by_some_test():
    files = [words_of(path) for path in TESTS.rglob("test_*.py")]
    assert untried(commands(in_this_process), files) == []


def test_a_flag_that_only_another_command_tries_is_found():
    options = [
        (("a",), {"--shared": "Same.", "--own": "One."}),
        (("b",), {"--shared": "Same.", "--own": "Two."}),
    ]
    assert untried(options, [{"a", "--shared", "--own"}, {"b"}]) == ["clfarm b --own"]


def test_the_short_flag_gives_the_same_help(clfarm):
    assert "Usage: clfarm run" in (text := clfarm("run", "--help").stdout)
    assert clfarm("run", "-h").stdout == text


def test_completion_is_shown_and_installed_for_the_calling_shell(clfarm):
    clfarm.prefix = ["bash", "-c", '"$@"; exit', "bash"]
    clfarm.environment["HOME"] = str(clfarm.folder)
    script = clfarm("--show-completion").stdout
    assert "_CLFARM_COMPLETE=complete_bash" in script
    clfarm("--install-completion")
    [installed] = (clfarm.folder / ".bash_completions").iterdir()
    assert installed.read_text().strip() == script.strip()
    assert str(installed) in (clfarm.folder / ".bashrc").read_text()


@pytest.mark.parametrize("driver", ["softmax", "reorder"])
def test_driver_says_what_a_batch_of_bare_shapes_is(clfarm, driver):
    clfarm.write("shapes", "4x9")
    [case] = clfarm("list", "shapes", "--driver", driver).stdout.split()
    assert case.startswith(f"benchdnn/current/{driver}/") and case.endswith("/4x9")


@pytest.mark.parametrize("dialect", ["legacy", "current"])
def test_dialect_says_how_to_read_a_batch_that_fits_both(clfarm, dialect):
    clfarm.write("test_conv", "mb2ic3ih5oc4oh3kh3")
    assert clfarm("list", "test_conv", "--dialect", dialect).stdout.startswith(f"benchdnn/{dialect}/conv/")


def test_generation_r_adds_its_variations_to_a_spec(clfarm):
    spec = """
a, result = Input("a", "TENSOR_FLOAT32", "{2}"), Output("result", "TENSOR_FLOAT32", "{2}")
Model().Operation("ADD", a, Parameter("b", "TENSOR_FLOAT32", "{2}", [1, 2]), 0).To(result)
Example({a: [3, 4], result: [4, 6]})
"""
    clfarm.write("add.mod.py", spec)
    q, r = (clfarm("list", "add.mod.py", "--generation", letter).stdout.split() for letter in "qr")
    assert q == ["nnapi/GeneratedTests.add"]
    assert {*q, f"{q[0]}_all_tensors_as_inputs", f"{q[0]}_all_inputs_as_internal"} <= set(r)


def test_backend_picks_the_skip_lists(clfarm):
    for backend, rows in (("cpu", 1), ("gpu", 1), ("npu", 2), ("dsp", 3)):
        clfarm.write(f"lists/tests.skip.noarch.{backend}", f"*/{rows}x3:3x5")
    cases = ("--benchdnn", "--matmul 1x3:3x5 2x3:3x5 3x3:3x5")
    results = clfarm.results(*cases, "--skip", "lists", "--backend", "npu", "--backend", "dsp")
    assert [result["outcome"] for result in results] == ["pass", "skipped", "skipped"]


def test_a_dry_run_counts_the_cases_and_runs_none(clfarm):
    [device] = objects(clfarm("devices", "--json"))
    said = clfarm("run", "--benchdnn", "--matmul 1x3:3x5 2x3:3x5", "--dry-run").stdout
    assert said == f"2 cases on {device['device']}\n"
    assert clfarm("runs").stdout == ""


@pytest.mark.long
def test_runs_and_prune_take_the_runs_that_their_flags_name(clfarm):
    def listed(*options):
        text = clfarm("runs", *options).stdout
        return [run for run in (older, newer) if run in text]

    older, newer = (clfarm.results("--case", CASE)[0]["run"] for _ in range(2))
    assert listed("--limit", "1") == [newer]
    assert clfarm("prune", "--older-than", "1h", "-y").stdout == ""
    assert clfarm("prune", "--older-than", "0s", "--dry-run").stdout.split() == [older, newer]
    assert "nothing was removed" in clfarm("prune", "--keep", "1", status=2).stderr
    assert listed() == [older, newer]
    assert clfarm("prune", "--older-than", "0s", "--keep", "1", "-y").stdout.split() == [older]
    assert listed() == [newer]


@pytest.fixture
def failure(clfarm):
    """The result of a run in which a pack's kernel fails."""
    pack = write_pack(clfarm.folder / "pack", DROPS_A_TERM)
    return clfarm.results("--case", CASE, "--kernels", pack, status=1)[0]


def test_shrink_takes_the_kernels_of_the_run_that_is_named(clfarm, failure):
    passing = clfarm.results("--case", CASE)[0]["run"]
    assert f"did not fail in run {passing}" in clfarm("shrink", CASE, "--run", passing, status=2).stderr
    [smallest] = objects(clfarm("shrink", CASE, "--run", failure["run"], "--json"))
    assert (smallest["kernel"], smallest["sizes"]) == ("mine", {"M": 1, "N": 1, "K": 1})


def test_a_baseline_by_driver_excuses_only_that_driver(clfarm, failure):
    clfarm("baseline", "--out", "expected", "--by-driver")
    [file] = (clfarm.folder / "expected").iterdir()
    assert file.name.startswith(failure["model"]) and file.name != f"{failure['model']}-fails.txt"
    again = ("--case", CASE, "--kernels", "pack", "--expect", "expected")
    assert clfarm.results(*again)[0]["verdict"] == "expected_failure"
    file.rename(file.with_name(file.name.replace("-fails", "0-fails")))
    assert clfarm.results(*again, status=1)[0]["verdict"] == "new_failure"


def test_interactive_triage_browses_the_failures(clfarm, failure):
    ours, theirs = os.openpty()
    process, shown = clfarm.start("triage", "--interactive", stdin=theirs, stdout=theirs, stderr=theirs), b""
    os.close(theirs)
    with os.fdopen(ours, "r+b", buffering=0) as terminal:
        while failure["kernel"].encode() not in shown:
            shown += terminal.read(1 << 16)
        assert process.poll() is None
        terminal.write(b"q")
        with suppress(OSError):  # How a terminal says that its program has gone.
            while terminal.read(1 << 16):
                pass
    assert process.wait() == 0


def test_most_limits_the_settings_that_tune_tries(clfarm):
    pack = write_pack(clfarm.folder / "pack", tune="{ UNUSED = [1, 2, 3, 4] }")
    [found] = objects(
        clfarm("tune", "--case", CASE, "--kernels", pack, "--kernel", "mine", "--most", "2", "--json")
    )
    assert len([candidate for candidate in found["candidates"] if candidate["kernel"] == "mine"]) == 2


@pytest.mark.long
def test_a_sweep_in_another_time_zone_is_told_to_the_urls_of_a_file(clfarm, server):
    clfarm.environment["CLFARM_URL"] = str(server.address)
    plan = clfarm.write("plan.toml", f'case = ["{CASE}"]')
    clfarm("schedule", "add", "nightly", plan, "--cron", "0 0 29 2 *", "--tz", "Asia/Tokyo")
    [schedule] = objects(clfarm("schedule", "list", "--json"))
    assert schedule["next"].endswith("-02-29T00:00:00+09:00")
    with Webhook() as webhook:
        clfarm.start("worker")
        serve = clfarm.start(
            "serve", "--notify", clfarm.write("urls", f"json://127.0.0.1:{webhook.server_port}")
        )
        assert "serving" in serve.stderr.readline()
        wait_for(lambda: objects(clfarm("devices", "--json")), "the worker")
        clfarm("schedule", "run", "nightly")
        [message] = wait_for(lambda: webhook.received, "the notification")
    assert message["title"] == "clfarm: nightly is green"
