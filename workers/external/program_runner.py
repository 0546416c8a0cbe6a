"""Runs a batch with one of the programs that the unit's owner has configured."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from suites.model.case import Finding, Outcome, Phase
from suites.model.context import Context, Mode
from suites.programs.program import ExternalProgram, ProgramKind
from workers.external.crash_isolation import CrashIsolator, list_tests
from workers.external.installation import InstalledProgram, ProgramUnusable
from workers.locks.device_lock import DeviceLock
from workers.progress import Progress
from workers.protocol import DeviceLocation, Report, TrialBatch, Unit, program_refusal
from workers.skip_lists import UnitSkips, skipped, with_skip

_PAGE_CHARACTERS = 100_000  # JSON may need six bytes for each, and an event has at most 1 MB.


class ProgramRunner:
    def __init__(
        self,
        programs: Iterable[ExternalProgram],
        unit: Unit,
        location: DeviceLocation,
        caches: Path,
        progress: Progress,
    ) -> None:
        self._installed = {each.name: InstalledProgram(each, unit, location, caches) for each in programs}
        self._unit, self._progress, self._device_lock = unit, progress, DeviceLock(location, progress)

    def reports(
        self, batch: TrialBatch, context: Context, confirm: Callable[[Report], Report], deadline: float
    ) -> Iterator[Report]:
        """`confirm` probes the unit after a failure. Raises `ProgramUnusable` if the program cannot run."""
        name = context.program or ""
        kind = ProgramKind.GTEST if batch.listing else None
        if refusal := program_refusal(self._unit.programs, name, kind):
            raise ProgramUnusable(refusal)
        if batch.listing:
            self._progress.announce(f"the list of {name}", Phase.RUN)
            yield from _pages(list_tests(self._installed[name], batch.timeout, self._progress), batch.number)
            return
        skips, trials = UnitSkips(self._unit, context), {}
        for trial in batch.trials:
            if not context.check_skips and (place := skips.place_of(trial.case)):
                yield skipped(trial, place)
            else:
                trials[trial.number] = trial
        program, perf = self._installed[name], context.mode is Mode.PERF
        isolator = CrashIsolator(program, self._device_lock, batch.timeout, perf, self._progress)
        for report in isolator.reports(list(trials.values()), deadline):
            yield with_skip(confirm(report), skips.place_of(trials[report.trial].case))


def _pages(names: Iterable[str], number: int) -> Iterator[Report]:
    pages, size = [list[str]()], 0
    for name in names:
        if (size := size + len(name)) > _PAGE_CHARACTERS and pages[-1]:
            pages, size = [*pages, []], len(name)
        pages[-1].append(name)
    for offset, page in enumerate([*pages, []]):
        yield Report(number + offset, Finding(Outcome.PASS), 0.0, tests=tuple(page))
