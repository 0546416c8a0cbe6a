import pytest
from msgspec.structs import replace

from farm.config.plans import plan_of
from farm.config.worker_config import read_config
from farm.model.records import Part
from farm.scheduler.availability import availability_of, with_final_absences
from kernels.errors import InputError
from tests.support import records
from tests.support.farm import DEPLOY
from workers.protocol import Heartbeat, UnitState
from workers.transport.roster import Member

PLAN = """
require = ["gpu=2"]
retries = 3
label = { team = "nn" }

[[run]]
sources = ["smoke", "batches/conv"]

[[run]]
sources = "selector"
mode = "perf"
retries = 0
device = ["tag:big"]
"""


@pytest.fixture
def written(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "it.toml").write_text(text, encoding)
        return str(tmp_path / "it.toml")

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_parts_take_the_top_keys_and_paths_are_relative_to_the_plan(written, tmp_path, encoding):
    plan = plan_of({"sources": [written(PLAN, encoding)], "label": ["commit=abc"], "repeat": 2})
    assert plan.parts[0].selection.sources == ("smoke", str(tmp_path / "batches/conv"))
    assert [(part.mode, part.retries, part.repeat) for part in plan.parts] == [
        ("check", 3, 2),
        ("perf", 0, 2),
    ]
    assert (plan.whole.require, plan.whole.labels) == ({"gpu": 2}, {"team": "nn", "commit": "abc"})


def test_a_plans_requirement_counts_the_units_of_all_parts(written):
    plan = plan_of({"sources": [written(PLAN)]})
    run = replace(
        records.run(request=plan.whole, targets=()), parts=tuple(Part(request=r) for r in plan.parts)
    )
    members = [
        Member(records.unit(n, name=n, tags=(n,)), Heartbeat(UnitState.IDLE)) for n in ("big", "small")
    ]
    found = availability_of(members, run).run
    assert ([part.targets for part in found.parts], found.gaps) == ([(0, 1), (0,)], ())
    assert "no device could run selector" in availability_of(members[1:], run).run.gaps


def test_a_resumed_sweep_covers_the_machine_that_came_back():
    here, away = (records.unit(name, name=name) for name in ("here", "away"))
    members = [Member(here, Heartbeat(UnitState.IDLE)), Member(away, Heartbeat(UnitState.ABSENT))]
    sweep = availability_of(members, records.run(targets=(), schedule="nightly", suites={"s": 5})).run
    assert (sweep.expected, len(sweep.gaps)) == (5, 1)
    resumed = availability_of([members[0], Member(away, Heartbeat(UnitState.IDLE))], sweep).run
    assert (resumed.expected, resumed.gaps, resumed.targets[0]) == (10, (), sweep.targets[0])


@pytest.mark.parametrize(("model", "lacking"), [("twin", ["early"]), ("other", ["late", "early"])])
def test_a_sweep_lacks_a_unit_that_left_and_one_that_came_too_late_to_be_covered(model, lacking):
    early, late = records.unit("early", name="twin"), records.unit("late", name=model)
    idle, absent = Heartbeat(UnitState.IDLE), Heartbeat(UnitState.ABSENT)
    sweep = availability_of(
        [Member(early, idle), Member(late, absent)], records.run(targets=(), schedule="a")
    ).run
    ended = with_final_absences(sweep, [Member(early, absent), Member(late, idle)])
    assert [unit.partition(":")[0] for unit in ended.absent] == lacking
    assert len(ended.gaps) == len(lacking)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "names no cases"),
        ('[[run]]\nsource = ["smoke"]', r"\[\[run\]\] 1: unknown key 'source'; did you mean sources"),
        ('sources = "smoke"\nmode = "fast"', 'mode takes "check" or "perf"'),
        ('sources = "smoke"\ntimeout = 0', "timeout 0: it takes"),
        ('sources = "smoke"\nrequire = "gpu=x"', "must read SEL"),
        ('sources = "it.toml"', "holds no others"),
        ('[[run]]\nsources = "smoke"\njson = "a"', "above the first"),
        ('farm = "redis://hub"', "belongs on the command line"),
        ("format = 2", "reads format 1"),
        ("sources = \u201csmoke\u201d", "typographic quotes"),
    ],
)
def test_mistakes_in_a_plan_are_named(written, text, words):
    with pytest.raises(InputError, match=words):
        plan_of({"sources": [written(text)]})


def test_a_workers_configuration(written, tmp_path):
    (tmp_path / "libvendor.so").touch()
    text = (
        'tag = "h100"\nicd = ["libvendor.so"]\nbuild-options = "-w -DA=1"\nrecover = ["bin/reset", "{index}"]'
    )
    config = read_config(written(text + '\nplatform = "armv7l-linux.acl_cl"'))
    worker = config.worker()
    assert (worker.tags, worker.backends, worker.build_options) == (("h100",), ("acl_cl",), ("-w", "-DA=1"))
    assert (config.icd, worker.recover[0]) == ((str(tmp_path / "libvendor.so"),), str(tmp_path / "bin/reset"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('tags = ["a"]', "did you mean tag"),
        ('recover = "reset 0"', "a list of words"),
        ('accept-kernels = "no"', "true or false"),
        ('icd = ["/no/such.so"]', "there is no library"),
    ],
)
def test_mistakes_in_a_configuration_are_named(written, text, words):
    with pytest.raises(InputError, match=words):
        read_config(written(text))


def test_the_deployed_examples_can_be_read():
    assert len(plan_of({"sources": [str(DEPLOY / "nightly.toml")]}).parts) == 2
    assert read_config(DEPLOY / "worker.toml").password_file == str(DEPLOY.absolute() / "worker.password")
