"""The sentences about a result or a run that the summary and the reports share."""

import shlex
from collections.abc import Iterator

from farm.records import Result, Run
from farm.scoreboard import Scoreboard, is_running
from suites.context import Mode


def details(result: Result) -> Iterator[str]:
    """Lines: why it went wrong, how the other attempts went, and what a crash left."""
    yield from result.finding.message.splitlines()
    others = {(attempt.finding.outcome, attempt.unit) for attempt in result.attempts}
    if len(others) > 1:
        yield "attempts: " + ", ".join(f"{a.finding.outcome} on {a.unit.id}" for a in result.attempts[:10])
    if evidence := result.attempt.evidence:
        for title, text in (("backtrace", evidence.backtrace), ("stderr", evidence.stderr.strip())):
            if text:
                yield f"{title}:"
                yield from (f"  {line}" for line in text.splitlines())


def rerun_command(run: Run, result: Result) -> str:
    request = run.request
    words = ["clfarm", "run", "--case", result.case.id.partition("#")[0], "--device", result.unit.id]
    words += [word for folder in request.kernels for word in ("--kernels", folder)]
    if request.kernel:
        words += ["--kernel", request.kernel]
    if request.build_options:
        words.append(f"--build-options={request.build_options}")
    if request.mode is not Mode.CHECK:
        words += ["--mode", request.mode]
    if request.timeout:
        words += ["--timeout", f"{request.timeout:g}"]
    if request.repeat > 1:
        words += ["--repeat", str(request.repeat)]
    if run.farm:
        words += ["--farm", run.farm]
    return shlex.join(words)


def shortfalls(board: Scoreboard) -> list[str]:
    """Why the run does not cover all that it was asked to."""
    run, reasons = board.run, list(board.run.gaps)
    if run.finished is None:
        reasons.append("it is still running" if is_running(run) else "its coordinator was killed")
    if (missing := run.expected - board.total.done) > 0:
        reasons.append(f"{missing:,} of {run.expected:,} results are missing")
    elif not (board.total.passed or board.total.red):
        reasons.append("no case ran on a device")
    return reasons
