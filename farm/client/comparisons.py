"""Compares two runs, and follows one case through many."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from farm.analysis import noise, sides
from farm.analysis.comparison import RunComparison
from farm.analysis.timeline import Timeline, timelines
from farm.client.client import Client
from farm.history.columns import Columns, results_of_case
from farm.model.targets import check_selectors, chosen
from farm.runs.lookup import RunLookup
from kernels.errors import InputError


@contextmanager
def compare(
    client: Client, before: str, after: str, bits: bool = False, speeds: bool = True
) -> Iterator[RunComparison]:
    """Each side reads RUN or RUN@SEL. The comparison reads from history, so use it inside the block."""
    (old_name, old_selector), (new_name, new_selector) = sides.split(before), sides.split(after)
    history, lookup = client.history, client.lookup
    old, new = RunLookup(history, client.address).find(old_name), lookup.find(new_name)
    calibration = []
    if speeds and noise.is_timed(old) and noise.is_timed(new):
        calibration = lookup.copied(noise.calibration_runs(lookup.recent(noise.SEARCHED), old, new))
    with history.snapshot():
        old_side = sides.side_of(Columns(history, old), old_selector)
        new_side = sides.side_of(Columns(history, new), new_selector)
        yield RunComparison(old_side, new_side, noise.measure(history, calibration), bits, speeds)


def case_history(
    client: Client, case_id: str, selectors: Sequence[str], limit: int, schedule: str | None
) -> list[Timeline]:
    runs = client.lookup.copied(client.lookup.recent(limit, schedule))
    if not (found := list(results_of_case(client.history, runs, case_id))):
        raise InputError(
            f"none of the latest {len(runs):,} runs has a result for {case_id}; `clfarm list` prints ids"
        )
    check_selectors(units := list({result.unit for _, result in found}), selectors)
    wanted = chosen(units, selectors) if selectors else units
    return timelines(((run, result) for run, result in found if result.unit in wanted), client.history)
