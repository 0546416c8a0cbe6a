"""Runs a unit's batches: with the kernels or a program, on the worker's own driver or a run's build."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from kernels.errors import DriverError, ProgramUnusable
from suites.model.build import Build
from suites.model.case import Finding, Outcome, Phase
from suites.model.context import Context
from workers.device.executor_pool import ExecutorSlot
from workers.device.health import confirm_failure
from workers.device.supervisor import DriverChanged
from workers.locks.files import LockError
from workers.protocol import DeviceLocation, Report, Trial, TrialBatch, Unit, WorkerSettings
from workers.skip_lists import UnitSkips, skipped, with_skip
from workers.transport.address import Address
from workers.transport.server import Server

if TYPE_CHECKING:  # They are slow to load, and most workers never need them.
    from workers.builds.installed_build import InstalledBuild
    from workers.external.program_runner import ProgramRunner

# A batch is meant as a second of work. What is left after this long may be better off with a twin.
_LONGEST_BATCH_SECONDS = 3.0
_KEPT_BUILDS = 3


class UnitWorkerConfig(Struct, frozen=True):
    """What the agent sends on standard input, since the address may hold a password."""

    address: Address
    unit: Unit
    location: DeviceLocation
    caches: str
    worker: WorkerSettings


class Refused(Exception):
    """This unit cannot begin the batch, and another may."""


class BatchRunner:
    def __init__(self, config: UnitWorkerConfig, server: Server, quarantine: Callable[[str], None]) -> None:
        self._config, self._server, self._quarantine = config, server, quarantine
        self._builds: dict[Build, InstalledBuild] = {}
        self._program_runners: dict[InstalledBuild | None, ProgramRunner] = {}

    def reports(self, batch: TrialBatch, context: Context, slot: ExecutorSlot) -> Iterator[Report]:
        """They may end before the batch does. A `DriverError` comes only from the worker's own driver."""
        own = self._config.unit
        refusal = own.refusal(context.brings_code, bool(context.tests), context.build is not None)
        if refusal and (batch.listing or context.program is not None):
            raise Refused(refusal)
        build = self._installed(context.build, slot, batch.listing) if context.build and not refusal else None
        unit, problem = (build.unit, build.problem) if build else (own, refusal)
        if batch.listing and context.program is None:
            reports = iter([Report(batch.number, Finding(Outcome.PASS), 0.0, device=unit.facts)])
        elif problem and batch.listing:
            raise Refused(problem)
        elif problem:
            reports = (_error(trial, problem) for trial in batch.trials)
        elif context.program is not None:
            reports = self._of_program(batch, context, slot, build)
        else:
            reports = self._of_kernels(batch, context, slot, build)
        for report in reports:
            yield replace(report, driver=unit.facts.driver, driver_hash=unit.facts.driver_hash)

    def _installed(self, build: Build, slot: ExecutorSlot, is_new_run: bool) -> "InstalledBuild":
        """One that was unusable gets another try with each run."""
        from workers.builds.cache import GIGABYTES, BuildCache
        from workers.builds.installed_build import InstalledBuild

        if (installed := self._builds.get(build)) and not (is_new_run and installed.problem):
            return installed
        config = self._config
        slot.announce("the run's build", Phase.START)
        try:
            cache = BuildCache(Path(config.caches), config.worker.build_cache or GIGABYTES)
            installed = InstalledBuild(build, config.unit, config.location, cache, self._server, slot.tick)
        except OSError as error:
            raise Refused(f"it cannot take the build: {error}") from None
        self._builds = dict(list(self._builds.items())[1 - _KEPT_BUILDS :]) | {build: installed}
        return installed

    def _of_kernels(
        self, batch: TrialBatch, context: Context, slot: ExecutorSlot, build: "InstalledBuild | None"
    ) -> Iterator[Report]:
        unit, deadline = build.unit if build else self._config.unit, time.monotonic() + _LONGEST_BATCH_SECONDS
        skips = UnitSkips(unit, context)
        if own := unit.build_options:
            context = replace(context, build_options=(*own, *context.build_options))
        for trial in batch.trials:
            if time.monotonic() > deadline:
                return
            slot.announce(trial.case)
            if (place := skips.place_of(trial.case)) and not context.check_skips:
                yield skipped(trial, place)
                continue
            version = skips.expected.data_version(trial.case) or context.data_version
            try:
                report = slot.supervisor_for(build).run(trial, context, batch.timeout, version)
            except (DriverError, DriverChanged) as error:
                if not build:
                    raise
                build.problem = f"the build fails its probe: {error}"
                yield _error(trial, build.problem)
                return
            yield with_skip(self._confirmed(report, slot), place)

    def _confirmed(self, report: Report, slot: ExecutorSlot) -> Report:
        """The worker's own driver judges the unit's health, whatever ran the case."""
        report, problem = confirm_failure(report, slot.supervisor)
        if problem:
            self._quarantine(problem)
        return report

    def _of_program(
        self, batch: TrialBatch, context: Context, slot: ExecutorSlot, build: "InstalledBuild | None"
    ) -> Iterator[Report]:
        """A program has the unit to itself, and so always gets its first slot."""
        from workers.external.program_runner import ProgramRunner

        config, deadline = self._config, time.monotonic() + _LONGEST_BATCH_SECONDS
        try:
            if build not in self._program_runners:
                programs, caches = config.worker.programs, Path(config.caches)
                runner = (
                    ProgramRunner(build.programs(programs), build.unit, build.location, build.caches, slot)
                    if build
                    else ProgramRunner(programs, config.unit, config.location, caches, slot)
                )
                kept = (None, *self._builds.values())
                self._program_runners = {
                    key: own for key, own in self._program_runners.items() if key in kept
                }
                self._program_runners[build] = runner
            confirm = partial(self._confirmed, slot=slot)
            yield from self._program_runners[build].reports(batch, context, confirm, deadline)
        except (ProgramUnusable, LockError) as error:
            raise Refused(str(error)) from None


def _error(trial: Trial, problem: str) -> Report:
    return Report(trial.number, Finding(Outcome.ERROR, problem), 0.0)
