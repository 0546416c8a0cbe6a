"""Runs a batch with one of the programs that the unit's owner has configured."""

import math
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from kernels.errors import ProgramUnusable
from suites.model.case import Finding, Outcome, Phase
from suites.model.context import Context, Mode
from suites.programs.program import ExternalProgram, Invocation, ProgramKind
from workers.external.crash_isolation import CrashIsolator
from workers.external.installation import InstalledProgram
from workers.external.trial_reading import Problems, Tests, TrialReader
from workers.locks.device_lock import DeviceLock
from workers.progress import Progress
from workers.protocol import DeviceLocation, Report, Trial, TrialBatch, Unit, program_refusal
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
        if refusal := program_refusal(
            self._unit.programs, name, has_problems=False if batch.listing else None
        ):
            raise ProgramUnusable(refusal)
        if batch.listing:
            self._progress.announce(f"the list of {name}", Phase.RUN)
            yield from _pages(self._names(self._installed[name], batch.timeout), batch.number)
            return
        skips, trials = UnitSkips(self._unit, context), {}
        for trial in batch.trials:
            if not context.check_skips and (place := skips.place_of(trial.case)):
                yield skipped(trial, place)
            else:
                trials[trial.number] = trial
        is_timed = context.mode is Mode.PERF
        for report in self._run(self._installed[name], trials, batch.timeout, is_timed, deadline):
            yield with_skip(confirm(report), skips.place_of(trials[report.trial].case))

    def _names(self, installed: InstalledProgram, timeout: float | None) -> list[str]:
        with tempfile.TemporaryDirectory(prefix="clfarm-") as folder:
            names = installed.tests(timeout, self._progress, afresh=True).names(Path(folder))
        if not names:
            raise ProgramUnusable(f"`{installed.command_line(Invocation())}` listed no tests")
        return list(dict.fromkeys(names))

    def _run(
        self,
        installed: InstalledProgram,
        trials: dict[int, Trial],
        timeout: float | None,
        is_timed: bool,
        deadline: float,
    ) -> Iterator[Report]:
        """In perf mode, the cases that pass their check are then timed."""

        def isolator(reader: TrialReader, perf: bool = False) -> CrashIsolator:
            return CrashIsolator(installed, reader, self._device_lock, timeout, perf, self._progress)

        has_problems, passes = installed.program.kind is ProgramKind.BENCHDNN, []
        reader = Problems() if has_problems else Tests(installed.tests(timeout, self._progress))
        for report in isolator(reader).reports(list(trials.values()), deadline):
            if is_timed and has_problems and report.finding.outcome is Outcome.PASS:
                passes.append(trials[report.trial])
            else:
                yield report
        yield from isolator(Problems(is_timed=True), perf=True).reports(passes, math.inf)


def _pages(names: Iterable[str], number: int) -> Iterator[Report]:
    pages, size = [list[str]()], 0
    for name in names:
        if (size := size + len(name)) > _PAGE_CHARACTERS and pages[-1]:
            pages, size = [*pages, []], len(name)
        pages[-1].append(name)
    for offset, page in enumerate([*pages, []]):
        yield Report(number + offset, Finding(Outcome.PASS), 0.0, tests=tuple(page))
