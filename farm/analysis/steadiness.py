"""Finds the units whose bits differ from their twins' or their own. That is how a failing card shows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from farm.history import History
from farm.model.records import Result, Run
from farm.printable import counted
from suites.model.case import Outcome
from suites.model.ordinals import without_ordinal
from workers.protocol import Unit

# Atomics may rightly reorder a sum. If so many mismatches all fall on one of three twins, that is chance
# once in 2,000 times.
_FEWEST_WITH_ATOMICS = 8


class _Work(NamedTuple):
    """Whoever runs it should get the same bits."""

    case: str
    kernel: str
    twin_key: tuple[str, str]
    inputs: tuple[str | None, int]  # The kernel's source, and the version of the data.


@dataclass(slots=True)
class UnitRecord:
    """Of one unit with one kernel."""

    compared: int = 0  # Results that there was another to compare with.
    mismatches: int = 0
    example: str = ""  # A case with one.


class Suspect(NamedTuple):
    unit: Unit
    kernel: str
    record: UnitRecord
    has_twins: bool

    def __str__(self) -> str:
        whom, record = "its twins" if self.has_twins else "itself", self.record
        cause = "its hardware or its settings" if self.has_twins else "its hardware, or a race in the kernel"
        return (
            f"{self.unit.id} differs from {whom} in {record.mismatches:,} of "
            f"{counted(record.compared, 'passing result')} of {self.kernel}, such as {record.example}; "
            f"suspect {cause}"
        )


class Steadiness:
    """Give it results with `add`, and call `settle` once a case will get no more."""

    def __init__(self) -> None:
        self._open: defaultdict[_Work, Counter[tuple[Unit, str]]] = defaultdict(Counter)
        self._with_atomics: set[str] = set()
        self.records: defaultdict[str, defaultdict[Unit, UnitRecord]] = defaultdict(
            lambda: defaultdict(UnitRecord)
        )

    def add(self, result: Result) -> None:
        for attempt in result.attempts:
            finding, unit = attempt.finding, attempt.unit
            if finding.outcome is Outcome.PASS and finding.digest and finding.kernel:
                inputs = finding.source, finding.data_version
                work = _Work(result.case.id, finding.kernel, unit.twin_key, inputs)
                self._open[work][unit, finding.digest] += 1
                self._with_atomics.update([finding.kernel] if finding.has_atomics else [])

    def settle(self) -> None:
        """The commonest digest of a case counts as right. In a tie, none does."""
        for work, seen in self._open.items():
            digests = Counter[str]()
            for (_, digest), count in seen.items():
                digests[digest] += count
            (commonest, most), *others = digests.most_common(2)
            is_tie = any(count == most for _, count in others)
            for (unit, digest), count in seen.items() if seen.total() > 1 else ():
                record = self.records[work.kernel][unit]
                record.compared += count
                if is_tie or digest != commonest:
                    record.mismatches += count
                    record.example = record.example or without_ordinal(work.case)
        self._open.clear()

    def suspects(self) -> list[Suspect]:
        return [suspect for kernel in sorted(self.records) for suspect in self._suspects_on(kernel)]

    def _suspects_on(self, kernel: str) -> Iterator[Suspect]:
        """A kernel must be steady on most of a unit's twins, or if it has none, on most other units."""
        records = self.records[kernel]
        for unit, record in sorted(records.items(), key=lambda item: item[0].id):
            others = {other: theirs for other, theirs in records.items() if other != unit}
            twins = {other: theirs for other, theirs in others.items() if other.twin_key == unit.twin_key}
            fewest = 1
            if kernel in self._with_atomics:
                fewest = _FEWEST_WITH_ATOMICS if twins else record.compared + 1
            if record.mismatches >= fewest and (not others or _are_mostly_steady(twins or others)):
                yield Suspect(unit, kernel, record, bool(twins))

    def unsteady_kernels(self) -> list[str]:
        """Those whose bits vary, but not on a unit that could be blamed."""
        blamed = {suspect.kernel for suspect in self.suspects()}
        varying = (name for name, units in self.records.items() if any(r.mismatches for r in units.values()))
        return sorted(set(varying) - blamed)

    def remarks(self) -> list[str]:
        remarks = list(map(str, self.suspects()))
        if kernels := self.unsteady_kernels():
            remarks.append(
                f"the bits of {', '.join(kernels)} vary within the bound, and no one unit stands out"
            )
        return remarks


def _are_mostly_steady(records: Mapping[Unit, UnitRecord]) -> bool:
    return 2 * sum(not record.mismatches for record in records.values()) > len(records)


def of_results(results: Iterable[Result]) -> Steadiness:
    """They are in the order of their cases."""
    steadiness = Steadiness()
    for _, of_one_case in groupby(results, lambda result: result.case.number):
        for result in of_one_case:
            steadiness.add(result)
        steadiness.settle()
    return steadiness


def remarks_on_bits(run: Run, history: History) -> list[str]:
    """There are none unless the run has had a case twice on one kind of device."""
    kinds = Counter((target.model, target.driver) for target in run.targets)
    is_repeated = any(part.request.repeat > 1 for part in run.parts) or len(kinds) < kinds.total()
    return of_results(history.results(run)).remarks() if is_repeated and history.has_digests(run) else []
