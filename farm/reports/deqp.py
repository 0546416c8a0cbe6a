"""deqp-runner's results.csv: name, status and seconds, sorted by name, without a header."""

import csv
import io
from collections.abc import Iterator

from farm.analysis.sides import side_of
from farm.history import History
from farm.history.columns import Columns
from farm.model.records import Result, Run, Target, Verdict
from farm.model.verdicts import baseline_status
from farm.printable import printable
from kernels.devices import slug
from suites.model.case import Outcome

_BY_VERDICT = {
    Verdict.FLAKY: "Flake",
    Verdict.KNOWN_FLAKE: "KnownFlake",
    Verdict.EXPECTED_FAILURE: "ExpectedFail",
    Verdict.FIXED: "UnexpectedImprovement(Pass)",
    Verdict.LOST_SUPPORT: "Fail",
}
_STARTS_OF_A_FORMULA = ("=", "+", "-", "@", "\t")


def status(result: Result) -> str:
    outcome = result.finding.outcome
    if result.verdict is Verdict.OK:
        return "Pass" if outcome is Outcome.PASS else "Skip"
    if result.verdict is Verdict.CHANGED_FAILURE:
        seen = set(map(baseline_status, result.outcomes))
        worse = next((word for word in ("Crash", "Timeout") if word in seen), None)
        return worse or f"UnexpectedImprovement({baseline_status(outcome) or 'Skip'})"
    return _BY_VERDICT.get(result.verdict) or baseline_status(outcome) or "Fail"


def csv_lines(run: Run, history: History, selector: str | None) -> Iterator[str]:
    """A name may appear only once, so with several targets each name reads CASE@DEVICE."""
    targets = [place.target for place in side_of(Columns(history, run), selector, "--device ").places]
    rows = []
    for target in targets:
        suffix = f"@{_name(target)}" if len(targets) > 1 else ""
        for result in history.results(run, target=target.number):
            seconds = sum(attempt.seconds for attempt in result.attempts)
            rows.append((result.case.id + suffix, status(result), seconds))
        for part in run.parts:
            missing = history.cases(run, part.numbers, target.number) if target.number in part.targets else ()
            rows += [(case.id + suffix, "Missing", 0.0) for case in missing]
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    for name, word, seconds in sorted(rows):
        quote = "'" if name.startswith(_STARTS_OF_A_FORMULA) else ""
        writer.writerow((quote + printable(name), word, f"{seconds:.6f}"))
        yield buffer.getvalue()
        buffer.seek(0)
        buffer.truncate()


def _name(target: Target) -> str:
    return target.unit or (f"{target.model}-{slug(target.driver or '')}" if target.model else "any")
