"""Compares two runs, devices or drivers, case by case."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from farm.analysis.changes import ChangeKind, kind_of, ran
from farm.analysis.noise import Noise, is_timed
from farm.analysis.sides import ComparedRun, ComparedTarget, apart, paired
from farm.analysis.sources import source_diff
from farm.analysis.speed import KernelPair, Speeds, judge
from farm.history.columns import FindingRow, ResultState
from farm.model.verdicts import Status, exit_status
from suites.model.case import Outcome

_LOOKED_AT = 50_000  # Results of check runs whose kernels are compared, beside those that changed.

Link = tuple[int, int]  # A case's number before and after.


class Change(NamedTuple):
    kind: ChangeKind
    case: str
    before: ResultState
    after: ResultState
    kernels: KernelPair
    message: str  # Of the later failure, or else of the earlier.


@dataclass(slots=True)
class TargetPair:
    """The two devices that are compared, or one device at two times."""

    before: ComparedTarget
    after: ComparedTarget
    compared: int = 0
    ran: int = 0  # On a device, on both sides.
    changed: defaultdict[ChangeKind, list[Link]] = field(default_factory=lambda: defaultdict(list))
    kernels: Counter[KernelPair] = field(default_factory=Counter)  # Those that changed, by number of cases.
    diffs: dict[KernelPair, tuple[str, ...]] = field(default_factory=dict)  # Of those with a new source.
    stride: int = 1  # `kernels` has one case in so many.
    speeds: Speeds = field(default_factory=Speeds)

    @property
    def title(self) -> str:
        old, new = self.before.title_beside(self.after), self.after.title_beside(self.before)
        return new if old == new else f"{old} → {new}"

    @property
    def driver_changed(self) -> bool:
        before, after = self.before, self.after
        is_rebuilt = before.hashes and after.hashes and before.hashes != after.hashes
        return before.driver != after.driver or bool(is_rebuilt)

    @property
    def counts(self) -> Counter[ChangeKind]:
        shifts = Counter(shift.kind for shift in self.speeds.shifts if shift.kind)
        return shifts + Counter({kind: len(links) for kind, links in self.changed.items()})


class RunComparison:
    def __init__(
        self,
        before: ComparedRun,
        after: ComparedRun,
        noises: Mapping[str, Noise],
        bits: bool = False,
        speeds: bool = True,
    ) -> None:
        """`noises` gives the measured noise of each device model. With `bits`, digests are compared too."""
        self.before, self.after = before, after = apart(before, after)
        self._compares_speeds = speeds
        self.gaps: list[str] = []  # Why it is incomplete.
        self.remarks: list[str] = []
        self.pairs = [TargetPair(*places) for places in paired(before.places, after.places)]
        is_one_run = before.run.id == after.run.id
        self._later = after.columns.states()
        self._earlier = self._later if is_one_run else before.columns.states()
        self._numbers = self._earlier_numbers()
        self._check_runs()
        self._check_places()
        for pair in self.pairs:
            self._compare(pair)
            if bits:
                self._compare_bits(pair)
        judge([pair.speeds for pair in self.pairs], noises)
        if self.pairs and not any(pair.ran for pair in self.pairs):
            self.gaps.append("no case ran on a device on both sides")

    @cached_property
    def _ids(self) -> dict[int, str]:
        return self.after.columns.ids()

    def _earlier_numbers(self) -> Sequence[int]:
        """Return the earlier run's number for each case of the later run, or -1 for a new case."""
        if self.after.columns.has_cases_of(self.before.columns):
            return range(self.after.columns.size)
        numbers = {case: number for number, case in self.before.columns.ids().items()}
        return [numbers.get(case, -1) for case in self._ids.values()]

    def _check_runs(self) -> None:
        for side, states in ((self.before, self._earlier), (self.after, self._later)):
            run = side.run
            for place in side.places:
                column, due = states[place.target.number], run.share(place.target.number)
                if (missing := due - len(column) + column.count(None)) > 0:
                    self.gaps.append(f"run {run.id} lacks {missing:,} of {due:,} results on {place.title}")
            if run.finished is None:
                self.gaps.append(f"run {run.id} has not finished")
            # What a run lacks elsewhere says nothing of the devices that were asked about.
            notes = self.remarks if side.selector else self.gaps
            notes += [f"run {run.id} is incomplete: {gap}" for gap in run.gaps]
        self.gaps, self.remarks = list(dict.fromkeys(self.gaps)), list(dict.fromkeys(self.remarks))

    def _check_places(self) -> None:
        before, after = self.before, self.after
        if not self.pairs:
            self.gaps.append("the sides have no device in common; choose one of each with RUN@SEL")
            return
        for place in before.places:
            if all(place != pair.before for pair in self.pairs) and (before.selector or not after.selector):
                self.gaps.append(f"{place.title} has no counterpart in run {after.run.id}")
        for place in after.places:
            if all(place != pair.after for pair in self.pairs) and (after.selector or not before.selector):
                is_red = any(state and state.verdict.is_red for state in self._later[place.target.number])
                notes = self.gaps if is_red or after.selector else self.remarks
                suffix = ", and is red" if is_red else ""
                notes.append(f"{place.title} has no counterpart in run {before.run.id}{suffix}")
        if before.run.id == after.run.id and all(pair.before == pair.after for pair in self.pairs):
            if before.selector == after.selector:
                self.remarks.append("both sides are the same results")
            else:
                self.gaps.append("both sides are the same results; twins get their own with --spread unit")

    def _compare(self, pair: TargetPair) -> None:
        column = [*self._earlier[pair.before.target.number], None]
        later = self._later[pair.after.target.number]
        earlier = [column[number] for number in self._numbers]
        kinds, added, red = {}, 0, 0
        for (old, new), count in Counter(zip(earlier, later, strict=True)).items():
            if old and new:
                pair.compared += count
                pair.ran += count if ran(old) and ran(new) else 0
                if kind := kind_of(old, new):
                    kinds[old, new] = kind
            elif new:
                added, red = added + count, red + count if new.verdict.is_red else red
        for number, states in enumerate(zip(earlier, later, strict=True)) if kinds else ():
            if kind := kinds.get(states):  # type: ignore[arg-type]
                pair.changed[kind].append((self._numbers[number], number))

        if dropped := len(column) - column.count(None) - pair.compared:
            self.gaps.append(f"{dropped:,} of the earlier results on {pair.title} have no later one")
        if added:
            notes = self.gaps if red else self.remarks
            notes.append(f"{added:,} of the later results on {pair.title} have no earlier one")
            notes[-1] += f", and {red:,} of those are red" if red else ""

        timed = [self._compares_speeds and is_timed(side.run) for side in (self.before, self.after)]
        pair.stride = 1 if all(timed) else 1 + pair.compared * len(self.pairs) // _LOOKED_AT
        numbers = (n for n in range(0, len(later), pair.stride) if earlier[n] and later[n])
        self._compare_findings(pair, [(self._numbers[number], number) for number in numbers], all(timed))
        if timed[0] != timed[1] and pair is self.pairs[0]:
            notes = self.gaps if timed[0] else self.remarks
            notes.append("only one of the runs had --mode perf, so speeds are not compared")

    def _compare_bits(self, pair: TargetPair) -> None:
        earlier, later = self._earlier[pair.before.target.number], self._later[pair.after.target.number]

        def passes(state: ResultState | None) -> bool:
            return bool(state and state.outcome is Outcome.PASS)

        links = [(old, new) for new, old in enumerate(self._numbers) if old >= 0]
        links = [(old, new) for old, new in links if passes(earlier[old]) and passes(later[new])]
        unlike = 0
        for link, ((*_, old), (*_, new)) in zip(links, self._findings(pair, links), strict=True):
            if not (old.digest and new.digest and old.data_version == new.data_version):
                unlike += bool(old.digest or new.digest or new.kernel)
            elif old.digest != new.digest:
                pair.changed[ChangeKind.CHANGED_BITS].append(link)
        if unlike:
            notes = self.remarks if unlike < len(links) else self.gaps
            why = "a side has no digest, or had another version of the data"
            notes.append(
                f"the bits of {unlike:,} of {len(links):,} passes on {pair.title} were not compared: {why}"
            )

    def _findings(self, pair: TargetPair, links: Sequence[Link]) -> Iterator[tuple[FindingRow, ...]]:
        earlier = self.before.columns.findings(pair.before.target.number, [link[0] for link in links])
        later = self.after.columns.findings(pair.after.target.number, [link[1] for link in links])
        return zip(earlier, later, strict=True)

    def _compare_findings(self, pair: TargetPair, links: Sequence[Link], timed: bool) -> None:
        speeds, columns, untimed = pair.speeds, self.after.columns, 0
        speeds.models = set(pair.before.models | pair.after.models)
        old_device, new_device = ((side.models, side.driver) for side in (pair.before, pair.after))
        speeds.devices_differ = old_device != new_device or pair.driver_changed
        is_mixed = max(len(pair.before.models), len(pair.after.models)) > 1  # By --spread any.
        for (first, old_unit, old), (number, new_unit, new) in self._findings(pair, links):
            if (kernels := KernelPair.of(old, new)).change:
                pair.kernels[kernels] += 1
                if kernels.source_differs and kernels not in pair.diffs:
                    [case], sides = (
                        columns.ids_of([number]),
                        ((self.before.run, first), (self.after.run, number)),
                    )
                    pair.diffs[kernels] = source_diff(columns.history, case, kernels.after, *sides)
            if timed and old.timings and new.outcome is Outcome.PASS:
                is_alike = new.timings and not (is_mixed and old_unit.facts.model != new_unit.facts.model)
                untimed += not (is_alike and speeds.add(self._ids[number], old.timings, new.timings))
        if untimed:
            notes = self.remarks if speeds.picks else self.gaps
            notes.append(
                f"{untimed:,} cases on {pair.title} were not timed alike, so their speed is not compared"
            )

    def changes(self, pair: TargetPair, kind: ChangeKind, most: int | None = None) -> Iterator[Change]:
        earlier, later = self._earlier[pair.before.target.number], self._later[pair.after.target.number]
        links = pair.changed.get(kind, [])[:most]
        ids = self.after.columns.ids_of([link[1] for link in links])
        for case, ((first, _, old), (second, _, new)) in zip(ids, self._findings(pair, links), strict=True):
            before, after = earlier[first], later[second]
            assert before and after
            message = old.message if new.outcome is Outcome.PASS else new.message
            yield Change(kind, case, before, after, KernelPair.of(old, new), message)

    @property
    def counts(self) -> Counter[ChangeKind]:
        return sum((pair.counts for pair in self.pairs), Counter())

    @property
    def status(self) -> Status:
        worse = sum(count for kind, count in self.counts.items() if kind.is_worse)
        return exit_status(worse, sum(pair.ran for pair in self.pairs), not self.gaps)
