"""Finds the first run that showed a group of failures, and what changed in that run."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from farm.analysis.sources import source_diff
from farm.history import History
from farm.history.columns import Columns
from farm.model.records import Result, Run
from farm.model.verdicts import baseline_status
from farm.runs.lookup import RunLookup
from farm.triage.groups import Group, Origin, groups_of, key_of
from kernels.errors import ClfarmError
from suites.model.case import Outcome
from suites.model.ordinals import without_ordinal

_FURTHEST = 60  # Runs back, when looking for the first that showed a group.
_SEARCHED = 1000
_SAMPLE = 50  # Cases of each group.


class _Occurrence(NamedTuple):
    run: Run
    results: list[Result]  # The results that show the group's failure.


def traced_groups(run: Run, lookup: RunLookup) -> list[Group]:
    with lookup.history.snapshot():
        groups = groups_of(lookup.history.results(run, red_only=True), Columns(lookup.history, run))
    trace(groups, run, _runs_before(run, lookup), lookup.history)
    return groups


def _runs_before(run: Run, lookup: RunLookup) -> Iterator[Run]:
    """Yield a sweep's own predecessors, or else the runs that share a suite with it, the newest first.

    A gate looks no further than the run that it is held against, since others may be of other branches.
    """
    if run.gate.against and not run.schedule:
        with suppress(ClfarmError):  # It may have been pruned.
            yield RunLookup(lookup.history, lookup.address).find(run.gate.against)
            return
    known = lookup.recent(_SEARCHED, run.schedule)
    if not run.schedule:
        known = list({other.id: other for other in (*known, *lookup.history.runs(_SEARCHED))}.values())
    alike = [other for other in known if other.started < run.started and other.suites.keys() & run.suites]
    for earlier in sorted(alike, key=lambda other: -other.started)[:_FURTHEST]:
        yield from lookup.copied([earlier])


def trace(groups: Sequence[Group], run: Run, earlier: Iterable[Run], history: History) -> None:
    """Give each group its origin. `earlier` has the newest run first, and is read only as far as needed.

    A run that lacks the group's cases or models is passed over.
    """
    open_ones = {id(group): group for group in groups}
    numbers = {result.case.id: result.case.number for group in groups for result in group.results}
    picked = {key: group.cases[:: 1 + len(group.cases) // _SAMPLE] for key, group in open_ones.items()}
    samples = {key: set(map(without_ordinal, cases)) for key, cases in picked.items()}
    first = {key: _Occurrence(run, group.results) for key, group in open_ones.items()}
    for before in earlier if groups else ():
        wanted = {numbers[case]: case for key in open_ones for case in picked[key]}
        results = history.results_numbered(before, wanted)
        for key, group in list(open_ones.items()):
            models = {unit.facts.model for unit in group.units}
            on_models = [result for result in results if result.unit.facts.model in models]
            alike = [result for result in on_models if without_ordinal(result.case.id) in samples[key]]
            if failed := [result for result in alike if _is_of(group, result)]:
                first[key] = _Occurrence(before, failed)
            elif pair := _nearest(first[key].results, _opposites(group, alike)):
                changes = tuple(_changes(before, pair[1], first[key].run, pair[0]))
                sides = (before, pair[1].case.number), (first[key].run, pair[0].case.number)
                diff = source_diff(history, pair[0].case.id, group.kernel, *sides)
                group.origin = Origin(first[key].run.id, None if group.is_fix else before.id, changes, diff)
                del open_ones[key]
        if not open_ones:
            return
    for key, group in open_ones.items():
        group.origin = Origin(first[key].run.id, None, ())


def _is_of(group: Group, result: Result) -> bool:
    is_bad = result.verdict.is_red or result.verdict.is_excused
    return is_bad and key_of(result) == (group.kernel, group.pattern, group.message, group.failed_on)


def _opposites(group: Group, results: Sequence[Result]) -> list[Result]:
    """Return the passes, or the failures if the group is a fix."""
    if group.is_fix:
        return [result for result in results if baseline_status(result.finding.outcome)]
    return [result for result in results if result.finding.outcome is Outcome.PASS]


def _nearest(later: Sequence[Result], before: Sequence[Result]) -> tuple[Result, Result] | None:
    """Pair a result with an earlier one of the same case, on the most similar unit."""
    earlier = {likeness: result for result in before for likeness in _likenesses(result)}
    for level in range(3):
        for result in later:
            if match := earlier.get(_likenesses(result)[level]):
                return result, match
    return None


def _likenesses(result: Result) -> list[tuple[str, ...]]:
    case, facts = without_ordinal(result.case.id), result.unit.facts
    return [(case, result.unit.id), (case, facts.model, facts.driver), (case, facts.model)]


def _circumstances(run: Run, result: Result, other: Result) -> dict[str, str | None]:
    finding, unit = result.finding, result.unit
    request = run.part_of(result.case.number).request
    options = " ".join((*unit.build_options, request.build_options)).strip()
    return {
        "driver": unit.facts.driver_beside(other.unit.facts),
        "unit": unit.id,
        "kernel": finding.kernel,
        "kernel source": finding.source,
        "program": finding.build and finding.build[:12],
        "build options": options,
        "data": request.data,
        **{f"--env {name}": value for name, value in request.env.items()},
        "clfarm": unit.release,
        **{f"label {key}": value for key, value in run.request.labels.items() if key != "rerun-of"},
    }


def _changes(good_run: Run, good: Result, bad_run: Run, bad: Result) -> Iterator[str]:
    before, after = _circumstances(good_run, good, bad), _circumstances(bad_run, bad, good)
    for name in before | after:
        old, new = before.get(name, ""), after.get(name, "")
        if name.startswith("label ") and not (old and new):
            continue
        if old != new and None not in (old, new):  # A crash leaves no fingerprint.
            yield f"{name} {old or 'none'} to {new or 'none'}"
