"""Each kind of program, with real programs where they are installed, and else with scripts in their form."""

import json
import math
import shutil
import subprocess
import sys

import pytest
from msgspec.structs import replace

from farm.config.worker_config import read_config
from kernels.errors import ProgramUnusable
from suites.model.context import Context
from suites.programs.case import ProgramTest
from tests.support import records
from tests.support.programs import table
from workers.external import crash_isolation
from workers.external.program_runner import ProgramRunner
from workers.progress import Progress
from workers.protocol import Trial, TrialBatch


@pytest.fixture
def run(location, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # For its locks, so as not to wait for other tests.

    def findings(config, names=None, timeout=None, ordinal=0):
        """Of those tests, or of all that the program `p` lists."""
        (tmp_path / "w.toml").write_text(config)
        [program] = read_config(tmp_path / "w.toml").programs
        unit = replace(records.unit(), facts=location.facts, ordinal=ordinal, programs=(("p", program.kind),))
        runner = ProgramRunner([program], unit, location, tmp_path, Progress())

        def reports(**fields):
            batch = TrialBatch(run="r", number=0, context="", timeout=timeout, **fields)
            return list(runner.reports(batch, Context(program="p"), lambda report: report, math.inf))

        names = names or [name for page in reports(trials=(), listing=True) for name in page.tests]
        trials = tuple(Trial(n, ProgramTest(program.kind, "p", name).id) for n, name in enumerate(names))
        found = {names[report.trial]: report for report in reports(trials=trials)}
        findings.evidence = {name: report.evidence for name, report in found.items()}
        return {name: report.finding for name, report in found.items()}

    return findings


def outcomes(findings):
    return {name: finding.outcome for name, finding in findings.items()}


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def commands(scripts, more=""):
    lines = (f"{name} = {json.dumps(['sh', '-c', text])}" for name, text in scripts.items())
    return "\n".join(('[programs.p]\nkind = "command"', more, "[programs.p.commands]", *lines, ""))


def test_a_plain_command_is_judged_by_its_status_and_its_pattern(run):
    fates = {
        "passes": (r"printf 'latency \033[1m: 2\033[0m'", "pass"),
        "finds_no_device": ("echo no platform", "fail"),
        "fails": ("echo latency : 2; exit 1", "fail"),
        "skips": ("exit 77", "skipped"),
        "hard_error": ("exit 99", "error"),
        "segfaults": ("kill -SEGV $$", "crash"),
        "aborts_behind_a_shell": ("exit 134", "crash"),
        "lacks_its_program": ("./gone", "error"),
    }
    config = commands({name: text for name, (text, _) in fates.items()}, "pattern = 'latency : \\d'")
    found = run(config + 'missing = ["./gone"]')
    assert outcomes(found) == {name: outcome for name, (_, outcome) in fates.items()} | {"missing": "error"}
    assert (
        "gone" in found["missing"].message and "has the pattern latency" in found["finds_no_device"].message
    )
    assert outcomes(run(config, ["absent"])) == {"absent": "unimplemented"}


def test_tap_needs_all_that_it_planned(run):
    fates = {
        "todo": ("1..3;ok 1 - a;not ok 2 # TODO later;ok 3 # SKIP no fp64", "pass"),
        "plan_last": ("ok;ok;1..2", "pass"),
        "short": ("1..3;ok 1;ok 2", "fail"),
        "no_plan": ("ok 1", "fail"),
        "silent": ("", "fail"),
        "wrong": ("1..2;ok 1;not ok 2 - b # slow", "fail"),
        "bails": ("1..1;ok 1;Bail out! no device", "fail"),
        "none": ("1..0 # SKIP no device", "skipped"),
        "all_skipped": ("1..1;ok 1 # skip", "skipped"),
    }
    scripts = {name: f"echo '{text}' | tr ';' '\\n'" for name, (text, _) in fates.items()}
    found = run(commands(scripts, "tap = true"))
    assert outcomes(found) == {name: outcome for name, (_, outcome) in fates.items()}


PROJECT = """
cmake_minimum_required(VERSION 3.21)
project(p NONE)
enable_testing()
add_test(NAME "a+b[1]" COMMAND test -e CMakeCache.txt)
add_test(NAME "aab1" COMMAND sh -c "echo wrong sum; exit 1")
add_test(NAME dies COMMAND sh -c "kill -SEGV $$")
add_test(NAME hangs COMMAND sleep 600)
add_test(NAME skips COMMAND sh -c "exit 77")
add_test(NAME off COMMAND true)
add_test(NAME missing COMMAND no_such_program)
add_test(NAME inverted COMMAND false)
set_tests_properties(hangs PROPERTIES TIMEOUT 0.2)
set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
set_tests_properties(off PROPERTIES DISABLED ON)
set_tests_properties(inverted PROPERTIES WILL_FAIL ON)
"""


@pytest.mark.skipif(not shutil.which("ctest"), reason="CMake is not installed")
def test_a_ctest_project_gives_each_outcome_and_its_build_folder_stays_as_it_is(run, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    subprocess.run(["cmake", "-B", "my build"], cwd=tmp_path, check=True, capture_output=True)
    found = run(config := table("p", "ctest", "ctest", "--test-dir", "my build"))
    assert outcomes(found) == {
        "a+b[1]": "pass",
        "aab1": "fail",
        "dies": "crash",
        "hangs": "timeout",
        "skips": "skipped",
        "off": "skipped",
        "missing": "error",
        "inverted": "pass",
    }
    assert found["aab1"].message.endswith("wrong sum") and "executable" in found["missing"].message
    assert outcomes(run(config, ["gone"])) == {"gone": "unimplemented"}
    assert not (tmp_path / "my build/Testing").exists()
    with pytest.raises(ProgramUnusable, match="biuld is no build folder"):
        run(table("p", "ctest", "ctest", "--test-dir=biuld"), ["aab1"])


SUITE = """
import os, signal, subprocess, time
import pytest

@pytest.fixture
def spoilt():
    yield
    raise RuntimeError("spoilt")

@pytest.mark.parametrize("device", ["<Device 'NAME'>"])
def test_passes(device): assert os.environ["PYOPENCL_TEST"].startswith("0:")
def test_fails(): print("said"); assert 1 == 2
def test_dies(): os.kill(os.getpid(), signal.SIGSEGV)
def test_hangs(): time.sleep(600)
def test_skips(): pytest.skip("no fp64")
def test_missing(): subprocess.run(["no_such_program"])
def test_teardown(spoilt): pass
@pytest.mark.xfail
def test_known(): assert 0
"""


def test_a_pytest_suite_gives_each_outcome(run, tmp_path, location, monkeypatch):
    monkeypatch.setattr(crash_isolation, "_START_SECONDS", 30.0)
    (tmp_path / "suite").mkdir()
    (tmp_path / "suite/test_it.py").write_text(SUITE.replace("NAME", location.facts.name))
    command = sys.executable, "-m", "pytest", "suite"
    config = table("p", "pytest", *command, PYTEST_DISABLE_PLUGIN_AUTOLOAD=1)
    found = {name.partition("::test_")[2]: finding for name, finding in run(config, timeout=2).items()}
    assert outcomes(found) == {
        "passes[<Device 'DEVICE'>]": "pass",
        "fails": "fail",
        "dies": "crash",
        "hangs": "timeout",
        "skips": "skipped",
        "missing": "error",
        "teardown": "error",
        "known": "skipped",
    }
    assert found["fails"].message.startswith("assert 1 == 2") and found["fails"].message.endswith("said")
    failing = "suite/test_it.py::test_fails"
    assert run.evidence[failing].command.endswith(f"-m pytest {failing}")
    assert outcomes(run(config, ["suite/test_it.py::gone"])) == {"suite/test_it.py::gone": "unimplemented"}
    (tmp_path / "suite/test_other.py").write_text("raise OSError('no platform')")
    with pytest.raises(ProgramUnusable, match="OSError: no platform"):
        run(config, ["suite/test_it.py::test_skips"])


CONFORMANCE = r"""
if [ "$(eval echo \${$#})" = -list ]; then
    printf 'Usage:\n\tall tests\nTest names:\n'; printf '\t%s\n' good late loud skips dies idle; exit
fi
[ "$CL_DEVICE_TYPE $CL_PLATFORM_INDEX" = "all 0" ] || exit 1
[ -z "$NO_DEVICE" ] || { echo "ERROR: clGetDeviceIDs failed! (CL_DEVICE_NOT_FOUND)"; exit 1; }
echo "Compute Device Name = $DEVICE, Compute Device Vendor = V"
echo "$1..."; echo "$1 half2 test passed"; echo "$1 passed"
result=pass
case "$*" in
    late) result=fail;; loud) echo "FAILED 1 of 2";; skips) result=skip;; dies) kill -SEGV $$;; idle) exit;;
esac
printf '{ "results": { "%s": "%s" } }' $1 $result > $CL_CONFORMANCE_RESULTS_FILENAME
[ $result != fail ]
"""


def test_a_conformance_test_is_judged_by_its_file_and_its_device(run, tmp_path, location):
    binary, name = script(tmp_path / "basic/test_basic", CONFORMANCE), location.facts.name
    assert outcomes(run(table("p", "cts", binary, DEVICE=name))) == {
        "good": "pass",
        "late": "fail",
        "loud": "fail",
        "skips": "skipped",
        "dies": "crash",
        "idle": "pass",
    }
    for env in ({"DEVICE": "Another"}, {"NO_DEVICE": 1}):
        with pytest.raises(ProgramUnusable, match="does not get the unit's device"):
            run(table("p", "cts", binary, **env))


def test_a_conformance_list_names_suites_with_their_arguments(run, tmp_path, location):
    script(tmp_path / "basic/test_basic", CONFORMANCE)
    script(tmp_path / "own/test_own", "echo it has its own main")
    lines = "# Quick", "Basic (few),basic/test_basic go* skips", "Gone,gone/test_gone", "Own,own/test_own"
    (tmp_path / "quick.csv").write_text(
        "\r\n".join((*lines, "CL_DEVICE_TYPE_CUSTOM, Odd,basic/test_basic good"))
    )
    assert outcomes(run(table("p", "cts", "quick.csv", DEVICE=location.facts.name))) == {
        "Basic (few)/good": "pass",
        "Basic (few)/skips": "skipped",
        "Gone": "error",
        "Own": "error",
        "Odd/good": "skipped",
    }


def test_piglit_is_judged_by_its_marks_and_not_by_its_status(run, tmp_path, location):
    fates = {
        "api@get info": (
            '{"subtest": {"a" : "skip"}};{"subtest": {"b" : "pass"}};{"result": "pass" }',
            "pass",
        ),
        "api@subtest": ('{"subtest": {"a" : "fail"}};{"result": "pass" }', "fail"),
        "api@warns": ('{"result": "warn" }', "fail"),
        "api@skips": ('{"result": "skip" }', "skipped"),
        "api@silent": ("", "error"),
    }
    for number, (marks, _) in enumerate(fates.values()):
        check = f'[ "$PIGLIT_CL_DEVICE" = "{location.facts.name}" ] || echo Could not find device: none'
        script(
            tmp_path / f"lib/bin/{number}", f"{check}\necho '{marks}' | tr ';' '\\n' | sed 's/^/PIGLIT: /'"
        )
    listing = "".join(f"{name} ::: ../lib/bin/{number}\n" for number, name in enumerate([*fates, "api@gone"]))
    runner = script(tmp_path / "bin/piglit", f"echo '{listing}'")
    expected = {name: outcome for name, (_, outcome) in fates.items()} | {"api@gone": "error"}
    assert outcomes(run(table("p", "piglit", runner))) == expected
    with pytest.raises(ProgramUnusable, match="Could not find device: none"):
        run(table("p", "piglit", runner, PIGLIT_CL_DEVICE="none"))
    with pytest.raises(ProgramUnusable, match="shares with another"):
        run(table("p", "piglit", runner), ordinal=1)


@pytest.mark.skipif(not shutil.which("piglit"), reason="piglit is not installed")
def test_the_real_piglit_passes_on_the_device_and_not_without_one(run, tmp_path):
    command = "piglit", "-t", "clgetplatformids|get-global-id$"
    assert set(outcomes(run(table("p", "piglit", *command))).values()) == {"pass"}
    (tmp_path / "none").mkdir()
    with pytest.raises(ProgramUnusable, match="does not find the unit's device"):
        run(table("p", "piglit", *command, OCL_ICD_VENDORS=tmp_path / "none"))
