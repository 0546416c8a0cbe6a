"""Accepts a run's failures as known, and lists those that are."""

import logging
from collections.abc import Sequence
from pathlib import Path

from farm.analysis.known_failures import Entry, entries_of, expectations_of, runs_that_expect
from farm.client.client import Client
from farm.config.expectations import read_expectations
from farm.config.known_failures import checked_date
from farm.history.columns import Columns
from farm.model.records import Run
from farm.remote.queries import ListFlakes
from farm.triage import baselines
from farm.triage.groups import groups_of, known_groups, results_by_number
from kernels.errors import InputError
from suites.model.expectations import KnownFailure

_SEARCHED = 1000
_log = logging.getLogger(__name__)


def reason_of(bug: str, owner: str, until: str) -> KnownFailure:
    reason = KnownFailure(
        bug=bug.strip(), owner=owner.strip(), until=until and checked_date(until, "--until")
    )
    if reason.has_expired:
        _log.warning("--until %s has passed already", reason.until)
    return reason


def folder_of(run: Run) -> Path:
    folders = {part.request.expect for part in run.parts if part.request.expect}
    if len(folders) != 1 or not (folder := Path(folders.pop())).is_dir():
        raise InputError(f"give --out DIR, since run {run.id} has no one --expect folder on this machine")
    return folder


def accept(
    client: Client, run: Run, numbers: Sequence[int], reason: KnownFailure, folder: Path, by_driver: bool
) -> tuple[list[str], list[str]]:
    """Accept the groups with these numbers, or else the whole run. Returns the changes and the warnings."""
    history = client.history
    if not numbers:
        return baselines.write_baselines(
            history.results(run), folder, by_driver, baselines.Acceptance.of(run, reason)
        )
    red = groups_of(history.results(run, red_only=True), Columns(history, run))
    groups = results_by_number(red, known_groups(run, history))
    if max(numbers) > len(groups):
        raise InputError(f"--group {max(numbers)}: `clfarm triage {run.id}` shows {len(groups)} groups")
    results = [result for number in numbers for result in groups[number]]
    acceptance = baselines.Acceptance.of(run, reason, updates_lines=reason != KnownFailure())
    return baselines.accept(results, run, history, folder, by_driver, acceptance)


def entries(client: Client, folder: Path | None, schedule: str | None) -> list[Entry]:
    """Those of a folder, or else those that the latest runs had."""
    recent = client.lookup.recent(_SEARCHED, schedule)
    if folder:
        expectations = list(read_expectations(folder))
    elif latest := runs_that_expect(recent):
        _log.info(
            "as run %s had them; --expect DIR reads a folder as it is now",
            ", ".join(run.id for run in latest),
        )
        expectations = expectations_of(client.lookup.copied(latest), client.history)
    else:
        raise InputError("no recent run has a baseline; name its folder with --expect DIR")
    after = recent[-1].started if recent else 0.0
    return entries_of(expectations, recent, client.flakes(ListFlakes(schedule, after)))
