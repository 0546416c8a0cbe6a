"""The real command, with its private farm."""

import os
import pty
import re
import shlex
import termios
from collections import Counter
from contextlib import suppress
from xml.etree import ElementTree

import pytest

from farm import __version__
from tests.support.command import read_json

FIELDS = (
    "case device model driver unit worker kernel outcome verdict message attempts bound_used time_us".split()
)


def test_smoke_is_green_and_history_gives_the_same_results(clfarm):
    done = clfarm("run", "smoke", "--json", "out/run.json", "--junit", "out/run.xml", "--label", "commit=abc")
    results = read_json(clfarm.folder / "out/run.json")
    assert [result["case"] for result in results] == clfarm("list", "smoke").stdout.split()
    assert {(result["outcome"], result["verdict"], result["attempts"]) for result in results} == {
        ("pass", "ok", 1)
    }
    assert all(result.keys() >= set(FIELDS) and 0 <= result["bound_used"] <= 1 for result in results)
    assert len(ElementTree.parse(clfarm.folder / "out/run.xml").findall(".//testcase")) == len(results)
    assert "\x1b" not in done.stdout + done.stderr
    assert clfarm.processes() == []

    assert clfarm("show", results[0]["run"], "--json", "show.json").stdout == done.stdout
    assert read_json(clfarm.folder / "show.json") == results
    assert re.search(
        rf"{results[0]['run']} .* green +{len(results)} .*smoke commit=abc", clfarm("runs").stdout
    )


def test_the_real_small_batch_passes(clfarm, corpus):
    results = clfarm.results(corpus / "benchdnn/legacy/rnn/test_rnn_small")
    assert Counter(result["outcome"] for result in results) == {"pass": 166}


def test_a_failure_ends_the_summary_with_a_command_that_reproduces_it(clfarm):
    clfarm.plant("builtin/rnn/forward.cl", "forget * c_before", "c_before")
    command = "--rnn sic3 --alg=VANILLA_LSTM 'sic3n\"$(a,b)#\"'"
    summary = clfarm("run", "--benchdnn", command, "--json", "first.json", status=1).stdout
    good, bad = read_json(clfarm.folder / "first.json")
    assert (good["verdict"], bad["outcome"], bad["verdict"], bad["attempts"]) == (
        "ok",
        "fail",
        "new_failure",
        2,
    )
    [again] = clfarm.results(*shlex.split(summary.splitlines()[-1])[2:], status=1)
    assert (again["case"], again["message"]) == (bad["case"], bad["message"])


def test_unimplemented_is_red_unless_allowed_and_nothing_run_is_not_green(clfarm):
    uncovered = "--attr=post_ops=relu sic2"
    outcomes = clfarm.results("--benchdnn", f"--rnn sic2 l2sic2slc3 {uncovered}", status=1)
    assert [result["outcome"] for result in outcomes] == ["pass", "invalid", "unimplemented"]
    assert all(result["message"] for result in outcomes[1:])
    clfarm("run", "--benchdnn", f"--rnn sic2 --allow-unimpl=true {uncovered}")
    done = clfarm("run", "--benchdnn", f"--rnn {uncovered}", "--allow-unimplemented", status=3)
    assert "no case ran on a device" in done.stdout


def test_a_case_that_is_listed_twice_gets_an_ordinal_and_the_same_data(clfarm):
    first, second = clfarm.results("--benchdnn", "--rnn sic5 sic5", "--repeat", "3")
    assert (second["case"], second["bound_used"]) == (first["case"] + "#2", first["bound_used"])
    assert first["attempts"] == 3


def test_too_few_units_make_a_run_incomplete(clfarm):
    done = clfarm("run", "--benchdnn", "--rnn sic2", "--require", "tag:none=2", status=3)
    assert "--require tag:none has 0 healthy units, and needs 2" in done.stdout


def test_filters_narrow_the_list(clfarm):
    everything = clfarm("list", "smoke").stdout.split()
    assert clfarm("list", "smoke", "--match", "GRU/BWD").stdout.split() == [
        i for i in everything if "GRU/BWD" in i
    ]
    third = clfarm("list", "smoke", "--fraction", "3").stdout.split()
    assert 0 < len(third) < len(everything)
    assert clfarm("list", "smoke", "--fraction", "3", "--count").stdout == f"{len(third)}\n"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("run typo.batch", 2, "typo.batch:2: unknown option --dirction"),
        ("run empty.batch", 3, "no cases"),
        ("run smoke --match nothing", 3, "keep none"),
        ("run smoke --match (", 2, "not a regular expression"),
        ("run smok", 2, "did you mean smoke?"),
        ("run", 2, "name a batch file"),
        ("run --case benchdnn/legacy/rnn/x", 2, "bad case id"),
        ("run smoke --device radeon", 2, "matches no device. There are:"),
        ("run smoke --timeout 0", 2, "above 0"),
        ("run smoke --json home", 2, "is a folder"),
        ("run good.batch --json good.batch", 2, "would overwrite a source"),
        ("run smoke --farm hub", 2, "bad farm URL"),
        ("run smoke --farm unix:///no/such/socket", 3, "cannot reach the server"),
        ("worker", 2, "needs a farm"),
        ("show", 2, "no run yet"),
    ],
)
def test_bad_input_gets_one_clear_message(clfarm, arguments, status, message):
    clfarm.write("typo.batch", "sic1\n--dirction=sum sic2")
    clfarm.write("empty.batch", "# nothing\n")
    clfarm.write("good.batch", "sic1")
    done = clfarm(*arguments.split(), status=status)
    assert message in done.stderr
    assert (done.stdout, done.stderr.count("error:")) == ("", 1)


def test_a_machine_that_lacks_a_driver_is_told_of_setup(clfarm):
    clfarm.environment["OCL_ICD_VENDORS"] = str(clfarm.folder)
    assert "clfarm setup" in clfarm("run", "smoke", status=2).stderr
    assert "clfarm setup" in clfarm("doctor", status=1).stdout


def test_a_device_that_fails_its_probe_gets_no_cases(clfarm):
    clfarm.plant("probe/probe.cl", "3.0f", "4.0f")
    assert "known-answer probe" in clfarm("run", "smoke", status=3).stderr


def test_devices_doctor_version_and_completion(clfarm, location):
    (clfarm.folder / "devices.json").write_text(clfarm("devices", "--json").stdout)
    device = read_json(clfarm.folder / "devices.json")[location.index]
    assert (device["model"], device["driver"]) == (location.facts.model, location.facts.driver)
    assert device["unit"].startswith(device["worker"])
    assert "passes the known-answer probe" in clfarm("doctor").stdout
    assert clfarm("--version").stdout == f"clfarm {__version__}\n"
    completing = {"_CLFARM_COMPLETE": "complete_bash", "COMP_WORDS": "clfarm ru", "COMP_CWORD": "1"}
    assert clfarm(env=clfarm.environment | completing).stdout.split() == ["run", "runs"]


def test_a_terminal_gets_the_live_console_and_no_color_is_honoured(clfarm):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    environment = clfarm.environment | {"TERM": "xterm", "NO_COLOR": "1"}
    process = clfarm.start("run", "smoke", stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    screen = b""
    with suppress(OSError):  # Which is how a terminal ends.
        while data := os.read(ours, 1 << 16):
            screen += data
    assert process.wait() == 0
    assert b"cases/s" in screen
    assert not re.search(rb"\x1b\[[0-9;]*3[1-6]m", screen)
