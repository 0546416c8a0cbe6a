"""`--junit`: a test suite for each target, streamed, since a run may have millions of results."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from xml.sax.saxutils import escape, quoteattr

from farm.history import History
from farm.model.records import Result, Run
from farm.model.scoreboard import Scoreboard
from farm.model.verdicts import Status
from farm.reports.descriptions import details, rerun_command, shortfalls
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
    if board.status is Status.INCOMPLETE:  # Or a CI server would show it as green.
        error = _element("error", "", type="incomplete", message="; ".join(shortfalls(board)))
        yield _open("testsuite", name="clfarm", tests=1, failures=0, errors=1, skipped=0, timestamp=stamp)
        yield _open("testcase", classname="clfarm", name="the run is complete")
        yield f"{error}</testcase></testsuite>\n"
    yield "</testsuites>\n"
