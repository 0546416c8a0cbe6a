"""A run's results for the page's script: in columns, and with each text only once."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import msgspec

from farm.model.records import Result, Run
from farm.printable import printable
from farm.triage.groups import Group

_DETAILED = 100  # Results of each group that bring their logs and maps.
_LONGEST_MESSAGE = 300


class Table:
    def __init__(self, run: Run, groups: Sequence[Group]) -> None:
        self._run = run
        self._groups = {r.key: n for n, group in enumerate(groups) for r in group.results}
        self._texts = {"": 0}
        self._columns: defaultdict[str, list[float]] = defaultdict(list)
        self.detailed: dict[int, Result] = {}  # By row.
        self._detailed_of: Counter[int] = Counter()

    def _text(self, content: str | None) -> int:
        return self._texts.setdefault(content or "", len(self._texts))

    def add(self, result: Result) -> None:
        finding, group = result.finding, self._groups.get(result.key, -1)
        if group >= 0 and self._detailed_of[group] < _DETAILED:
            self._detailed_of[group] += 1
            self.detailed[len(self._columns["case"])] = result
        row = {
            "case": self._text(result.case.id),
            "suite": self._text(result.case.suite),
            "target": result.target,
            "outcome": self._text(finding.outcome),
            "verdict": self._text(result.verdict),
            "kernel": self._text(finding.kernel),
            "message": self._text(finding.message[:_LONGEST_MESSAGE]),
            "group": group,
            "time": float(f"{finding.time_us or 0:.3g}"),
            "flops": finding.flops,
        }
        for name, value in row.items():
            self._columns[name].append(value)

    def as_json(self) -> str:
        """The text contains no <, so it cannot end the HTML element that holds it."""
        content = {
            "targets": [printable(target.title) for target in self._run.targets],
            "texts": list(map(printable, self._texts)),
            "columns": self._columns,
        }
        return msgspec.json.encode(content).decode().replace("<", "\\u003c")
