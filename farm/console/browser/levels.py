"""What the browser shows at each depth: matrix, groups, cases, mismatch."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import NamedTuple

from rich.text import Text

from farm.console import cells
from farm.console.cells import BAD, DOUBTFUL, GOOD, QUIET, text
from farm.console.matrix import count_cell, scores_of
from farm.console.triage import group_lines, mismatch_lines
from farm.model.records import Result
from farm.model.scoreboard import Scoreboard
from farm.reports.descriptions import details, rerun_command, shortfalls
from farm.triage.groups import Group

MOST_CASES = 2000  # In a list. A terminal's table gets slow beyond that, and nobody reads so far.
_LONGEST_CASE = 64

Marks = Mapping[tuple[int, int], Text]  # What has become of results, by case and target.


class Choice(NamedTuple):
    """What lies under the cursor."""

    results: Sequence[Result]  # All red. The keys act on them.
    lines: Sequence[Text]
    deeper: Callable[[], "Level"] | None = None


@dataclass(slots=True)
class Level:
    title: str
    headings: Sequence[Text | str]  # None at all for a level without a table.
    rows: Callable[[Marks], list[list[Text]]]
    choice_at: Callable[[int, int], Choice]  # Row and column.
    by_cell: bool = False
    cursor: tuple[int, int] = (0, 0)


class Levels:
    def __init__(self, board: Scoreboard, groups: Sequence[Group]) -> None:
        self._board, self._run, self._groups = board, board.run, groups

    def matrix(self) -> Level:
        """Its first row is all suites, and its first column all devices."""
        board, run = self._board, self._run
        suites = [None, *run.suites]

        def rows(_: Marks) -> list[list[Text]]:
            totals = [count_cell(board.targets[t.number], run.share(t.number)) for t in run.targets]
            by_suite = [[text(s), *starmap(count_cell, scores_of(board, s, run.targets))] for s in run.suites]
            return [[text("all", "bold"), *totals], *by_suite]

        def choice_at(row: int, column: int) -> Choice:
            suite, target = suites[row], column - 1
            inside = []
            for group in self._groups:
                if red := [
                    r for r in group.results if suite in (None, r.case.suite) and target in (-1, r.target)
                ]:
                    inside.append((group, red))
            title = f"{suite or 'all suites'} on {run.targets[target].title if column else 'all devices'}"
            lines = [text(title, "bold"), *(_tally(*pair) for pair in inside)]
            lines += [] if inside else [text("Nothing is red here.", GOOD)]
            lines += [text(f"incomplete: {reason}", DOUBTFUL) for reason in shortfalls(board)]
            results = [result for _, some in inside for result in some]
            return Choice(results, lines, (lambda: self._groups_in(title, inside)) if inside else None)

        headings = [text("Suite"), *(cells.clipped(target.title, 28) for target in run.targets)]
        return Level(f"Run {run.id}", headings, rows, choice_at, by_cell=True)

    def _groups_in(self, title: str, inside: Sequence[tuple[Group, list[Result]]]) -> Level:
        def rows(marks: Marks) -> list[list[Text]]:
            table = []
            for group, results in inside:
                subject = cells.clipped(group.kernel or group.message or "", 40)
                table.append([text(group.pattern, BAD), subject])
                table[-1] += [cells.count(len(results)), text(group.blame.culprit.label)]
                table[-1] += [text(group.shared or ""), _summed(results, marks)]
            return table

        def choice_at(row: int, _: int) -> Choice:
            group, results = inside[row]
            first, *rest = list(group_lines(self._run, [group]))[2:]
            return Choice(results, [first[len("1. ") :], *rest], lambda: self._cases(group, results))

        return Level(title, ("Pattern", "kernel", "red", "blame", "only where", "now"), rows, choice_at)

    def _cases(self, group: Group, results: Sequence[Result]) -> Level:
        def rows(marks: Marks) -> list[list[Text]]:
            table = []
            for result in results[:MOST_CASES]:
                table.append([text(cells.tail(result.case.id, _LONGEST_CASE)), text(result.label, BAD)])
                table[-1] += [marks.get(result.key, Text()), text(result.unit.id)]
            return table

        def choice_at(row: int, _: int) -> Choice:
            result = results[row]
            return Choice([result], list(mismatch_lines(result)), lambda: self._mismatch(result))

        cut = f" (the first {MOST_CASES:,} of {len(results):,})" if len(results) > MOST_CASES else ""
        return Level(_name(group) + cut, ("Case", "outcome", "now", "unit"), rows, choice_at)

    def _mismatch(self, result: Result) -> Level:
        choice = Choice([result], list(self._close_up(result)))
        return Level("mismatch", (), lambda _: [], lambda *_: choice)

    def _close_up(self, result: Result) -> Iterator[Text]:
        kernel = cells.with_kernel(result.finding.kernel)
        yield Text.assemble(text(result.label, BAD), text(f" {result.case.id}{kernel}"))
        yield text(f"on {result.unit.id}, driver {result.unit.facts.driver}", QUIET)
        yield Text()
        brief, whole = list(mismatch_lines(result)), list(map(text, details(result)))
        yield from (*whole, Text(), *(line for line in brief if line not in whole), Text())
        yield text(rerun_command(self._run, result), "bold")


def _name(group: Group) -> str:
    if group.message:
        return f"{group.pattern}: {group.message}"
    return group.pattern + cells.with_kernel(group.kernel)


def _tally(group: Group, results: Sequence[Result]) -> Text:
    summary = f"{_name(group)}; blame: {group.blame.culprit.label}"
    return Text.assemble((f"{len(results):>7,} ", BAD), text(summary))


def _summed(results: Sequence[Result], marks: Marks) -> Text:
    found = [mark for result in results if (mark := marks.get(result.key))]
    words = [mark.plain for mark in found]
    kinds = {mark.plain: mark.style for mark in found}
    return Text(", ").join(Text(f"{words.count(word):,} {word}", style) for word, style in kinds.items())
