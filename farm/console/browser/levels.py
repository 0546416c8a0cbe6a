"""What the browser shows at each depth: matrix, groups, cases, mismatch."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rich.text import Text

from farm.console import cells
from farm.console.cells import BAD, DOUBTFUL, GOOD, QUIET, text
from farm.console.matrix import counted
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
    headings: Sequence[Text]  # None at all for a level without a table.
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
            return [
                [
                    text(suite or "all", "" if suite else "bold"),
                    *(
                        counted(
                            board.cells[suite, t.number] if suite else board.targets[t.number],
                            run.share(t.number, suite),
                        )
                        for t in run.targets
                    ),
                ]
                for suite in suites
            ]

        def choice_at(row: int, column: int) -> Choice:
            suite, target = suites[row], column - 1
            inside = [
                (
                    group,
                    [r for r in group.results if suite in (None, r.case.suite) and target in (-1, r.target)],
                )
                for group in self._groups
            ]
            inside = [pair for pair in inside if pair[1]]
            title = f"{suite or 'all suites'} on {run.targets[target].title if column else 'all devices'}"
            lines = [text(title, "bold"), *(_tally(*pair) for pair in inside)]
            lines += [text("Nothing is red here.", GOOD)] * (not inside)
            lines += [text(f"incomplete: {reason}", DOUBTFUL) for reason in shortfalls(board)]
            results = [result for _, some in inside for result in some]
            return Choice(results, lines, (lambda: self._groups_in(title, inside)) if inside else None)

        headings = [text("Suite"), *(cells.clipped(target.title, 28) for target in run.targets)]
        return Level(f"Run {run.id}", headings, rows, choice_at, by_cell=True)

    def _groups_in(self, title: str, inside: Sequence[tuple[Group, list[Result]]]) -> Level:
        def rows(marks: Marks) -> list[list[Text]]:
            return [
                [
                    *(
                        text(group.pattern, BAD),
                        cells.clipped(group.kernel or group.message or "", 40),
                        cells.count(len(results)),
                    ),
                    *(text(group.blame.culprit), text(group.shared or ""), _summed(results, marks)),
                ]
                for group, results in inside
            ]

        def choice_at(row: int, _: int) -> Choice:
            group, results = inside[row]
            first, *rest = list(group_lines(self._run, [group]))[2:]
            return Choice(results, [first[len("1. ") :], *rest], lambda: self._cases(group, results))

        return Level(title, _headings("Pattern,kernel,red,blame,only where,now"), rows, choice_at)

    def _cases(self, group: Group, results: Sequence[Result]) -> Level:
        def rows(marks: Marks) -> list[list[Text]]:
            return [
                [
                    *(text(cells.tail(result.case.id, _LONGEST_CASE)), cells.label(result)),
                    *(marks.get((result.case.number, result.target), Text()), text(result.unit.id)),
                ]
                for result in results[:MOST_CASES]
            ]

        def choice_at(row: int, _: int) -> Choice:
            result = results[row]
            return Choice([result], list(mismatch_lines(result)), lambda: self._mismatch(result))

        cut = f" (the first {MOST_CASES:,} of {len(results):,})" * (len(results) > MOST_CASES)
        return Level(_name(group) + cut, _headings("Case,outcome,now,unit"), rows, choice_at)

    def _mismatch(self, result: Result) -> Level:
        choice = Choice([result], list(self._close_up(result)))
        return Level("mismatch", (), lambda _: [], lambda *_: choice)

    def _close_up(self, result: Result) -> Iterator[Text]:
        kernel = f" with {result.finding.kernel}" if result.finding.kernel else ""
        yield Text.assemble(cells.label(result), text(f" {result.case.id}{kernel}"))
        yield text(f"on {result.unit.id}, driver {result.unit.facts.driver}", QUIET)
        yield Text()
        brief, whole = list(mismatch_lines(result)), list(map(text, details(result)))
        yield from (*whole, Text(), *(line for line in brief if line not in whole), Text())
        yield text(rerun_command(self._run, result), "bold")


def _headings(names: str) -> list[Text]:
    return list(map(text, names.split(",")))


def _name(group: Group) -> str:
    if group.message:
        return f"{group.pattern}: {group.message}"
    return f"{group.pattern} with {group.kernel}" if group.kernel else group.pattern


def _tally(group: Group, results: Sequence[Result]) -> Text:
    return Text.assemble((f"{len(results):>7,} ", BAD), text(f"{_name(group)}; blame: {group.blame.culprit}"))


def _summed(results: Sequence[Result], marks: Marks) -> Text:
    found = [mark for result in results if (mark := marks.get((result.case.number, result.target)))]
    words = [mark.plain for mark in found]
    kinds = {mark.plain: mark.style for mark in found}
    return Text(", ").join(Text(f"{words.count(word):,} {word}", style) for word, style in kinds.items())
