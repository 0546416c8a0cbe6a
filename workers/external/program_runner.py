"""The programs that a unit's owner allows, and what a batch may ask of them."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from suites.model.case import Finding, Outcome
from suites.model.context import Context, Mode
from suites.programs.program import Kind, Program
from workers.external.crash_isolation import CrashIsolator, list_tests
from workers.external.installation import InstalledProgram, ProgramUnusable
from workers.locks.device_lock import DeviceLock
from workers.protocol import DeviceLocation, Report, TrialBatch, Unit, program_refusal
from workers.skip_lists import skipped, skipper_for, unless_skipped

_PAGE_CHARACTERS = 100_000  # JSON may need six bytes for each, and an event has at most 1 MB.


class ProgramRunner:
    def __init__(
        self,
        programs: Iterable[Program],
        unit: Unit,
        location: DeviceLocation,
        tick: Callable[[], None],
        announce: Callable[[str], None],
    ) -> None:
        self._installed = {program.name: InstalledProgram(program, unit, location) for program in programs}
        self._unit, self._tick, self._announce = unit, tick, announce
        self._device_lock = DeviceLock(location, tick, tick)

    def reports(
        self,
        batch: TrialBatch,
        context: Context,
        confirm: Callable[[Report], Report],
        is_late: Callable[[], bool],
    ) -> Iterator[Report]:
        """Raises `ProgramUnusable`."""
        name = context.program or ""
        if refusal := program_refusal(self._unit.programs, name, Kind.GTEST if batch.listing else None):
            raise ProgramUnusable(refusal)
        if batch.listing:
            self._announce(f"the list of {name}")
            yield from _pages(list_tests(self._installed[name], batch.timeout, self._tick), batch.number)
            return
        place_of, trials = skipper_for(self._unit, context), {}
        for trial in batch.trials:
            if not context.check_skips and (place := place_of(trial.case)):
                yield skipped(trial, place)
            else:
                trials[trial.number] = trial
        perf = context.mode is Mode.PERF
        isolator = CrashIsolator(
            self._installed[name], self._device_lock, batch.timeout, perf, self._tick, self._announce
        )
        for report in isolator.reports(list(trials.values()), is_late):
            yield unless_skipped(trials[report.trial], place_of, True, partial(confirm, report))


def _pages(names: Iterable[str], number: int) -> Iterator[Report]:
    pages, size = [list[str]()], 0
    for name in names:
        if (size := size + len(name)) > _PAGE_CHARACTERS and pages[-1]:
            pages, size = [*pages, []], len(name)
        pages[-1].append(name)
    for offset, page in enumerate([*pages, []]):
        yield Report(number + offset, Finding(Outcome.PASS), 0.0, tests=tuple(page))
