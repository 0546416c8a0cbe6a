"""`--junit`: a test suite for each target, streamed, since a run may have millions of results."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from xml.sax.saxutils import escape, quoteattr

from farm.history import History
from farm.model.records import Result, Run
from farm.model.scoreboard import Scoreboard
from farm.model.verdicts import Status
from farm.reports.descriptions import details, reason_for, rerun_command, shortfalls, slowdown_lines
from suites.model.case import Outcome

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def _legal(text: object) -> str:
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], str(text))


def _open(tag: str, **attributes: object) -> str:
    return f"<{tag}{''.join(f' {name}={quoteattr(_legal(value))}' for name, value in attributes.items())}>"


def _element(tag: str, text: str, **attributes: object) -> str:
    return f"{_open(tag, **attributes)}{escape(_legal(text))}</{tag}>"


def _kind(result: Result) -> str | None:
    outcome = result.finding.outcome
    if result.verdict.is_red:
        return "failure" if outcome is Outcome.FAIL else "error"
    return None if outcome is Outcome.PASS else "skipped"


def _test_case(run: Run, result: Result) -> str:
    finding, inside = result.finding, ""
    if kind := _kind(result):
        text = "" if kind == "skipped" else "\n".join((*details(result), rerun_command(run, result)))
        message = finding.message or text.partition("\n")[0]  # A pass against the baseline has none.
        if kind == "skipped" and finding.known and (reason := reason_for(finding.known)):
            message = f"known: {reason}; {message}"
        inside = _element(kind, text, type=finding.outcome, message=message)
    seconds = sum(attempt.seconds for attempt in result.attempts)
    group = f"{run.targets[result.target].title}.{result.case.suite}"
    start = _open("testcase", classname=group, name=result.case.id, time=f"{seconds:.6f}")
    return f"{start}{inside}</testcase>\n"


def junit_lines(board: Scoreboard, history: History) -> Iterator[str]:
    run = board.run
    stamp = datetime.fromtimestamp(run.started, UTC).strftime("%Y-%m-%dT%H:%M:%S")
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n{_open("testsuites", name=f"clfarm {run.id}")}\n'
    for target in run.targets:
        kinds = Counter(map(_kind, history.results(run, target=target.number)))
        counts = {"failures": kinds["failure"], "errors": kinds["error"], "skipped": kinds["skipped"]}
        yield _open("testsuite", name=target.title, tests=kinds.total(), timestamp=stamp, **counts) + "\n"
        yield from (_test_case(run, result) for result in history.results(run, target=target.number))
        yield "</testsuite>\n"
    # Without these a CI server would show the run as green.
    if board.status is Status.INCOMPLETE:
        yield _own_test("the run is complete", "error", "incomplete", shortfalls(board), stamp)
    if run.slowdowns and run.gate.fails_on_slower:
        yield _own_test("no kernel is slower", "failure", "slower", slowdown_lines(run), stamp)
    yield "</testsuites>\n"


def _own_test(name: str, kind: str, cause: str, reasons: Iterable[str], stamp: str) -> str:
    counts = {"failures": int(kind == "failure"), "errors": int(kind == "error"), "skipped": 0}
    start = _open("testsuite", name="clfarm", tests=1, **counts, timestamp=stamp)
    inside = _element(kind, "", type=cause, message="; ".join(reasons))
    return f"{start}{_open('testcase', classname='clfarm', name=name)}{inside}</testcase></testsuite>\n"
