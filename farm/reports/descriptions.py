"""The sentences about a result or a run that the summary and the reports share."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from farm.model.records import Result, Run, Verdict
from farm.model.scoreboard import Scoreboard, is_running
from farm.model.verdicts import how_it_fails
from farm.printable import counted
from suites.kernel_tests.case import file_in
from suites.model.context import Mode
from suites.model.data_sets import HARD
from suites.model.expectations import KnownFailure
from suites.model.ordinals import without_ordinal


def reason_for(known: KnownFailure) -> str:
    """The reason that people have given, if any."""
    until = known.until and f"{'expired on' if known.has_expired else 'until'} {known.until}"
    return ", ".join(filter(None, (known.bug, known.owner and f"owner {known.owner}", until)))


def known_lines(board: Scoreboard, most: int = 5) -> Iterator[str]:
    """Yield a line for each reason for known failures. Those that have expired come first."""
    reasons = [pair for pair in board.reasons.most_common() if reason_for(pair[0])]
    for reason, count in sorted(reasons, key=lambda pair: not pair[0].has_expired)[:most]:
        yield f"Known, in {counted(count, 'result')}: {reason_for(reason)}"
    if reasons[most:]:
        yield f"`clfarm known` has {counted(len(reasons) - most, 'more reason')}"


def details(result: Result) -> Iterator[str]:
    """Yield lines that say why a case went wrong, how its other attempts went and what a crash left."""
    yield from result.finding.message.splitlines()
    if result.verdict in (Verdict.FIXED, Verdict.CHANGED_FAILURE):
        listed, seen = result.finding.known, how_it_fails(result)
        if listed and listed.how and seen:
            yield f"the baseline expects `{listed.how}`, and not `{seen}`; `clfarm baseline` updates it"
        else:
            yield f"the baseline does not expect `{result.finding.outcome}`; `clfarm baseline` updates it"
    if result.finding.known and (reason := reason_for(result.finding.known)):
        yield f"known: {reason}"
    if diagnosis := result.finding.diagnosis:
        yield f"pattern: {', '.join(filter(None, (diagnosis.pattern, diagnosis.detail)))}"
    valid = [attempt for attempt in result.attempts if not attempt.void]
    if len({(attempt.finding.outcome, attempt.unit) for attempt in valid}) > 1:
        yield "attempts: " + ", ".join(f"{a.finding.outcome} on {a.unit.id}" for a in valid[:10])
    yield from (f"voided: {a.finding.outcome} on {a.unit.id}, as {a.void}" for a in result.attempts if a.void)
    if evidence := result.attempt.evidence:
        if evidence.command:
            yield f"on {result.unit.host}: {evidence.command}"
        for title, text in (("backtrace", evidence.backtrace), ("stderr", evidence.stderr.strip())):
            if text:
                yield f"{title}:"
                yield from (f"  {line}" for line in text.splitlines())


def rerun_command(run: Run, result: Result) -> str:
    request = run.part_of(result.case.number).request
    file = request.tests.get(file_in(result.case.id) or "")
    words = [
        "clfarm",
        "run",
        *([file] if file else []),
        "--case",
        without_ordinal(result.case.id),
        "--device",
        result.unit.id,
    ]
    words += [word for folder in request.kernels for word in ("--kernels", folder)]
    own = request.own_program
    values = {
        "--program": request.program,
        "--exec": shlex.join((*map("=".join, own.env.items()), *own.command)) if own else None,
        "--kind": own.kind if own else None,
        "--kernel": request.kernel,
        "--icd": request.icd,
        "--build": request.build,
        "--mode": request.mode if request.mode is not Mode.CHECK else None,
        "--data": request.data if request.data != HARD else None,
        "--timeout": f"{request.timeout:g}" if request.timeout else None,
        "--repeat": str(request.repeat) if request.repeat > 1 else None,
        "--expect": request.expect,
        "--config": request.config,
        "--farm": run.farm,
    }
    words += [word for pair in request.env.items() for word in ("--env", "=".join(pair))]
    words += ["--untuned"] if request.untuned else []
    words += [f"--build-options={request.build_options}"] if request.build_options else []
    words += [word for option, value in values.items() if value for word in (option, value)]
    return (f"cd {shlex.quote(own.folder)} && " if own else "") + shlex.join(words)


def change_lines(run: Run, most: int | None = None) -> Iterator[str]:
    """Yield lines that say how a sweep differs from the previous one."""
    if not (run.expected and (changes := run.changes)):
        return
    yield f"Since {changes.since}: {changes.broken:,} newly broken, {changes.fixed:,} fixed"
    for word, number, first in (
        ("newly broken", changes.broken, changes.first_broken[:most]),
        ("fixed", changes.fixed, changes.first_fixed[:most]),
    ):
        yield from (f"  {word}: {line}" for line in first)
        if number > len(first):
            yield f"  and {number - len(first):,} more {word}"


def slowdown_lines(run: Run) -> Iterator[str]:
    for each in run.slowdowns:
        where = f"{each.kernel} on {run.targets[each.target].title}"
        how = (
            f"has drifted to {each.ratio:.2f}x its time of"
            if each.is_drift
            else f"takes {each.ratio:.2f}x as long as in"
        )
        extent = f"{counted(each.cases, 'case')}, such as {each.example}" if each.cases > 1 else each.example
        facts = filter(None, (f"noise explains {each.limit:.2f}x", each.cause))
        yield f"Slower: {where} {how} run {each.since}, in {extent} ({'; '.join(facts)})"


def gate_lines(board: Scoreboard) -> Iterator[str]:
    """Yield lines on the driver that the run brought, what it was held against, and its budget."""
    run, gate = board.run, board.run.gate
    brought = {unit.facts for unit in board.units if unit.own_id}
    if any(part.request.icd for part in run.parts):
        for name in sorted({f"{facts.title} {facts.driver} ({facts.driver_hash[:8]})" for facts in brought}):
            yield f"The driver under test: {name}"
    if gate.against:
        yield f"Failures that run {gate.against} has too are excused"
    if gate.changed:
        yield f"Changed, and so tested first: {_some(gate.changed)}"
    if run.left_out:
        left = Counter[str]()
        for suite in run.suites:
            left[suite] = sum(
                run.share(t.number, suite) - board.cells[suite, t.number].done for t in run.targets
            )
        suites = _some([f"{count:,} of {suite}" for suite, count in (+left).most_common()])
        extent = f"{run.left_out:,} of {run.expected:,} results"
        yield f"The budget left out {extent} ({suites}); `clfarm resume {run.id}` runs them"


def forecast_line(run: Run, seconds: float, unknown: int) -> str:
    length = f"{seconds:.1f} s" if seconds < 90 else f"{seconds / 60:,.0f} min"
    guess = f"; history has no time for {counted(unknown, 'case')}, so that is a guess" if unknown else ""
    budget = run.gate.budget
    share = f". The budget allows about {budget / seconds:.0%} of that" if budget and budget < seconds else ""
    return f"The cases would take about {length}{guess}{share}"


def _some(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")


def red_noun(board: Scoreboard) -> str:
    """Name a run's red results. Those that pass against a baseline are no failures."""
    return "red results" if board.verdicts[Verdict.FIXED] else "failures"


def baseline_lines(board: Scoreboard) -> Iterator[str]:
    """Yield a line that explains the red results that pass, if there are any."""
    if fixed := board.verdicts[Verdict.FIXED]:
        yield (
            f"The baseline is out of date: it expects a failure for {counted(fixed, 'passing result')}; "
            f"`clfarm baseline {board.run.id} --out DIR` updates it"
        )


def shortfalls(board: Scoreboard) -> list[str]:
    """Return the reasons why the run does not cover all that was asked for."""
    run, reasons = board.run, list(board.run.gaps)
    if run.finished is None:
        reasons.append("it is still running" if is_running(run) else "its coordinator has gone")
    if (missing := run.expected - board.total.done - run.left_out) > 0:
        reasons.append(f"{missing:,} of {run.expected:,} results are missing")
        if not is_running(run):
            reasons[-1] += f"; `clfarm resume {run.id}` runs them"
    elif not (board.total.passed or board.total.red or board.total.excused):
        reasons.append("no case ran on a device")
    return reasons


def race_lines(board: Scoreboard) -> Iterator[str]:
    if names := board.unchecked_for_races:
        was_asked = any(part.request.sanitize for part in board.run.parts)
        why = "no case of theirs ran under Oclgrind" if was_asked else "--sanitize checks them under Oclgrind"
        yield f"Races went unchecked in {_some(names, 3)}; {why}"
