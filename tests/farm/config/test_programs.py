"""What a worker's owner may write of a program, and which units get its cases."""

import pytest
from msgspec.structs import replace

from farm.config.plans import plan_of
from farm.config.worker_config import read_config
from farm.remote.orders import order_for
from farm.remote.schedules import FORMAT
from farm.scheduler.availability import availability_of
from farm.scheduler.backlog import Pace
from farm.scheduler.workload import workloads_of
from kernels.errors import InputError
from suites.model.skips import Skipper, read_skips
from suites.programs.program import ProgramKind
from tests.support import records
from workers.protocol import Heartbeat, UnitState
from workers.transport.roster import Member

GTEST = 'kind = "gtest"\ncommand = ["./t"]\n'


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('kind = "catch2"\ncommand = ["t"]', 'kind takes "gtest" or "benchdnn" or "cts"'),
        ('kind = "pytest"\ncommand = ["pytest", "--maxfail=2"]', "--maxfail would hide results"),
        (GTEST + "tap = true", 'tap is only for the kind "command"'),
        ('kind = "command"\ncommand = ["t"]\ncommands = { a = ["t"] }', "not both"),
        ('kind = "command"\ncommands = { a = [] }', "an empty command"),
        ('kind = "command"\ncommand = ["t"]\npattern = "("', "not a regular expression"),
        ('kind = "gtest"', "command is missing"),
        ('kind = "gtest"\ncommand = "t --fast"', "command takes a list of words"),
        (GTEST + 'env = { GPU = "{idx}" }', "no placeholder {idx}"),
        (GTEST + "env = { GTEST_TOTAL_SHARDS = 4 }", "GTEST_TOTAL_SHARDS would hide results"),
        ('kind = "gtest"\ncommand = ["t", "--gtest_fail_fast"]', "--gtest_fail_fast would hide results"),
        (GTEST + "comand = []", "did you mean command"),
    ],
)
def test_a_mistake_in_a_program_is_named(tmp_path, text, problem):
    (tmp_path / "w.toml").write_text(f"[programs.mine]\n{text}")
    with pytest.raises(InputError, match=r"w.toml: programs.mine: ") as error:
        read_config(tmp_path / "w.toml")
    assert problem in str(error.value)


@pytest.mark.parametrize(
    ("name", "has_problems", "problem"),
    [
        ("other", False, "no program named other, only mine"),
        ("mine", True, "lists its own tests"),
        ("mine", False, "t is not executable"),
    ],
)
def test_a_local_run_finds_at_once_what_its_worker_lacks(tmp_path, name, has_problems, problem):
    (tmp_path / "w.toml").write_bytes(f"\ufeff[programs.mine]\n{GTEST}".replace("\n", "\r\n").encode())
    (tmp_path / "t").touch()
    with pytest.raises(InputError, match=problem):
        read_config(tmp_path / "w.toml").check_program(name, has_problems)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"sources": ["selector"]}, "takes only benchdnn batches"),
        ({"build_options": "-w"}, "in place of the kernels"),
        ({"mode": "perf"}, "needs a benchdnn program"),
        ({"case": ["gtest/other/A.B"]}, "a test of other"),
        ({"case": ["gtest/p/A.B"], "benchdnn": ["--lrn ic1"]}, "cannot run both"),
    ],
)
def test_options_that_do_not_fit_a_program_are_refused(options, problem):
    with pytest.raises(InputError, match=problem):
        workloads_of(plan_of({"program": "p", **options}).parts)


@pytest.mark.parametrize(
    ("options", "name", "kind"),
    [
        ({"exec": "ctest --test-dir 'my build'"}, "ctest", "ctest"),
        ({"exec": "A=1 python3 -m pytest tests"}, "pytest", "pytest"),
        ({"exec": "lists/quick.csv -w"}, "quick", "cts"),
        ({"exec": "./nn_tests", "kind": "gtest", "program": "nn"}, "nn", "gtest"),
    ],
)
def test_exec_gives_a_program_that_only_a_local_run_takes(options, name, kind):
    request = plan_of(options).whole
    assert (request.program, request.own_program.name, request.own_program.kind) == (name, name, kind)
    with pytest.raises(InputError, match="--exec is for a local run"):
        request.check_fits_shared_farm()


def test_a_mistake_in_exec_is_named(tmp_path):
    (tmp_path / "plan.toml").write_text('exec = "ctest"')
    for options, problem in (
        ({"exec": "./nn_tests"}, "say what nn_tests is, with --kind"),
        ({"exec": "'ctest"}, "No closing quotation"),
        ({"exec": " "}, "needs a command"),
        ({"kind": "cts", "program": "p"}, "--kind goes with --exec"),
        ({"sources": [str(tmp_path / "plan.toml")]}, "exec belongs on the command line"),
    ):
        with pytest.raises(InputError, match=problem):
            plan_of(options)


def test_a_model_whose_workers_lack_the_program_leaves_the_run_incomplete():
    has = replace(records.unit("has"), programs=(("p", ProgramKind.GTEST),))
    units = [has, records.unit("twin"), records.unit("lone", name="Other")]
    run = records.run(request=plan_of({"program": "p"}).parts[0], targets=())
    found = availability_of([Member(unit, Heartbeat(UnitState.IDLE)) for unit in units], run)
    assert found.units == [has]
    assert set(found.run.absent) == {units[1].id, units[2].id}
    assert found.run.gaps == (f"{units[2].id} was left out: its worker has no program named p",)
    assert order_for(run).format > order_for(records.run()).format == FORMAT


def test_a_program_that_is_slow_to_start_gets_longer_batches():
    quick, slow = Pace(0.1, trials=100), Pace(0.1, trials=100, startup=2.0)
    assert (quick.batch_size(10_000, 2), slow.batch_size(10_000, 2)) == (10, 80)


def test_a_skip_list_names_tests_as_gtest_does(tmp_path):
    (tmp_path / "list").write_text("Small/Conv.Runs/0:Pool.*\ngtest/p/Odd.a:b.c\n")
    skipper = Skipper(read_skips(tmp_path / "list"))
    names = ("Small/Conv.Runs/0", "Small/Conv.Runs/1", "Pool.Max#2", "Odd.a:b.c")
    assert [bool(skipper.place_of(f"gtest/p/{name}")) for name in names] == [True, False, True, True]
