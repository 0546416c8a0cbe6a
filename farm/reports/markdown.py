"""`--markdown`: a summary that fits in a comment on a pull request."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from farm.model.scoreboard import Scoreboard, status_name
from farm.printable import counted, printable
from farm.reports import descriptions
from farm.triage.groups import Group

_MARKS = {"green": "✅", "red": "❌"}
# With these the text stays under the 65,536 characters that GitHub allows a comment.
_GROUPS, _ROWS, _LINES, _LONGEST_LINE = 5, 20, 12, 300


def markdown_lines(board: Scoreboard, groups: Sequence[Group]) -> Iterator[str]:
    run, status = board.run, status_name(board.run, board.total)
    yield f"## {_MARKS.get(status, '⚠️')} clfarm is {status}\n\n"
    about = [f"Run {run.id}", *(_code(f"{key}={value}") for key, value in run.request.labels.items())]
    yield f"{' · '.join(about[:_ROWS])}\n\n"
    yield "| Device | Pass | Red | Known | Other |\n| --- | ---: | ---: | ---: | ---: |\n"
    for target in run.targets[:_ROWS]:
        score = board.targets[target.number]
        counts = (f"{n:,}" for n in (score.passed, score.red, score.excused, score.not_run))
        title = _code(target.title).replace("|", "\\|")
        yield f"| {title} | {' | '.join(counts)} |\n"
    remarks = [
        *(f"Incomplete: {reason}" for reason in descriptions.shortfalls(board)),
        *descriptions.slowdown_lines(run),
        *descriptions.gate_lines(board),
        *descriptions.baseline_lines(board),
        *descriptions.known_lines(board),
        *[f"The table lacks {len(run.targets) - _ROWS:,} more devices"] * (len(run.targets) > _ROWS),
    ]
    yield _block(remarks, _ROWS)
    for number, group in enumerate(groups[:_GROUPS], 1):
        yield from _group(board, number, group)
    if more := groups[_GROUPS:]:
        yield f"\n`clfarm triage {run.id}` has {counted(len(more), 'more group')}.\n"


def _group(board: Scoreboard, number: int, group: Group) -> Iterator[str]:
    example, kernel = group.results[0], f" with {_code(group.kernel)}" if group.kernel else ""
    yield f"\n### {number}. {_code(group.pattern)}{kernel}: {counted(len(group.cases), 'case')}\n"
    facts = [f"blame: {group.blame.culprit.label}; {group.blame.reason}"]
    facts += [f"only where: {group.shared}"] if group.shared else []
    facts += [f"changed: {'; '.join(group.origin.changes)}"] if group.origin and group.origin.changes else []
    yield _block([*facts, f"such as {example.case.id} on {example.unit.id}:", *descriptions.details(example)])
    yield _block(group.origin.diff if group.origin else (), language="diff")
    yield _block([descriptions.rerun_command(board.run, example)], language="sh", longest=10 * _LONGEST_LINE)


def _fence(text: str, least: int) -> str:
    """Names and logs stand only in code, which nothing in them can end."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    text = " ".join(printable(text).split())[:_LONGEST_LINE]
    return f"{_fence(text, 1)} {text} {_fence(text, 1)}" if "`" in text else f"`{text}`"


def _block(lines: Iterable[str], most: int = _LINES, language: str = "", longest: int = _LONGEST_LINE) -> str:
    *shown, last = [*(printable(line)[:longest] for line in islice(lines, most + 1)), ""][: most + 1]
    text = "\n".join((*shown, "…") if last else shown)
    return f"\n{_fence(text, 3)}{language}\n{text}\n{_fence(text, 3)}\n" if text else ""
