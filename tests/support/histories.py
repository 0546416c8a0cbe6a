"""Runs for a history, made up without a device."""

from contextlib import contextmanager

from msgspec.structs import replace
from typer.testing import CliRunner

from farm.cli.main import app
from farm.config.expectations import read_expectations
from farm.history import History
from farm.model.records import Attempt, Part, PlannedCase, Run
from farm.model.request import Request, Selection, Spread
from farm.model.targets import targets_of
from farm.model.verdicts import as_expected, judge
from suites.model.case import Finding, Outcome, Timing
from suites.model.context import Context, Mode
from suites.model.diagnosis import Diagnosis, Element, Pattern
from suites.model.expectations import Expectations, Expected, Line

PASS = Finding(Outcome.PASS, kernel="k", source="s")
FAIL = Finding(Outcome.FAIL, "wrong", kernel="k", source="s")
_WORST = (Element((0, 7), "1.5", "0", "1e-06"),)
TAIL = Finding(
    Outcome.FAIL, "8 of 32 wrong", "k", diagnosis=Diagnosis(Pattern.AXIS_TAIL, "", _WORST, ("......+#",) * 4)
)


def timed(source="s", **times):
    """Microseconds by kernel, the pick first."""
    timings = tuple(Timing(kernel, time, 0.01, 50, 64, False, source) for kernel, time in times.items())
    pick = timings[0]
    return Finding(Outcome.PASS, "", pick.kernel, 0.1, pick.median_us, 1000, timings=timings, source=source)


def store(history, findings, spread=Spread.MODEL, baseline=(), expect=None, labels=None, **more):
    """`findings` has, for each unit, a finding for each case: None if it is missing, a list for retries.

    `baseline` has the cases that are expected to fail, or else `expect` is the folder that lists them.
    """
    number, targets = len(history.runs()), targets_of(list(findings), spread)
    ids = list(dict.fromkeys(case for some in findings.values() for case in some))
    cases = {
        case: PlannedCase(n, case, "/".join(case.split("/")[:-1][:3]) or "s") for n, case in enumerate(ids)
    }
    results = [
        judge(
            cases[case],
            next(target.number for target in targets if target.takes(unit)),
            [Attempt(unit, outcome, 0.5) for outcome in (found if isinstance(found, list) else [found])],
            False,
        )
        for unit, some in findings.items()
        for case, found in some.items()
        if found
    ]
    known = (Expectations("all", fails=tuple(Line(case, "all-fails.txt", "Fail") for case in baseline)),)
    known = read_expectations(expect) if expect else known
    expected = {unit: Expected(known, unit.facts) for unit in findings}
    results = [as_expected(r, expected[r.unit]) for r in results] if baseline or expect else results
    mode = Mode.PERF if any(result.finding.timings for result in results) else Mode.CHECK
    request = Request(selection=Selection(sources=("made-up",)), mode=mode, spread=spread)
    request = replace(request, expect=expect and str(expect), labels=labels or {})
    started = 1.7e9 + 86400 * number
    about = {"id": f"{number:03}-run", "release": "0", "farm": None, "host": "elsewhere", "pid": 0}
    fields = {**about, "started": started, "finished": started + 60, **more}
    part = Part(request=request, targets=tuple(range(len(targets))))
    run = history.begin(
        Run(request=request, targets=targets, parts=(part,), **fields),
        [(Context(expectations=known if expect else ()), cases.values())],
    )
    history.add(run, results)
    return run


def clfarm(*arguments):
    """The command, in this process. A run stands for its id."""
    words = [str(getattr(argument, "id", argument)) for argument in arguments]
    done = CliRunner().invoke(app, words, catch_exceptions=False)
    return done.exit_code, done.stdout


@contextmanager
def history_in(home, monkeypatch):
    monkeypatch.setenv("CLFARM_HOME", str(home))
    with History(home / "history.sqlite") as history:
        yield history
