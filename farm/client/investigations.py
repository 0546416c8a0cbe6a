"""Runs one failing case again, to shrink it, to experiment on it or to write its reproducer."""

import logging
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from farm.client.client import Client
from farm.config.contexts import context_of
from farm.config.farm_url import address_of
from farm.config.options import Options
from farm.config.plans import plan_of
from farm.config.user import user_name
from farm.config.worker_config import config_for
from farm.history import History
from farm.history.tuning_store import store_of
from farm.local.machine import all_units, discover
from farm.model.records import Attempt, Run
from farm.runs.scratch import scratch_farm
from farm.scheduler.workload import case_lists
from farm.triage import reproducer
from farm.triage.experiments import Experiment, experiments
from farm.triage.failing_case import FailingCase, failing_case_in
from farm.triage.minimal_case import MinimalCase, minimize
from kernels.errors import InputError
from suites.kernel_tests.case import is_test
from suites.model.context import Context
from suites.model.ordinals import without_ordinal
from workers.transport.roster import Roster
from workers.transport.server import Server

_RUNS_SEARCHED = 200
_OWN_OPTIONS = frozenset("sources kernels kernel build_options config program exec icd build env".split())
_log = logging.getLogger(__name__)


def _newest_with(case_id: str, latest: Run, history: History) -> Run:
    """If no run has it, take the latest, whose failures may differ from it only in their sizes."""
    runs = (latest, *history.runs(_RUNS_SEARCHED))
    return next((run for run in runs if history.results_of_cases(run, [case_id])), latest)


def _subject(context: Context) -> str:
    if context.program:
        return f"the program {context.program}"
    if context.tests:
        return "its Python test"
    return "its kernel packs" if context.packs else "clfarm's own kernels"


class Investigation:
    """Uses the kernels or the program that `options` name, or else those of the run that failed."""

    def __init__(
        self, client: Client, case_id: str, run_name: str | None, options: Options, file: str | None = None
    ) -> None:
        case_id, self._address = without_ordinal(case_id.strip()), client.address
        if file and not is_test(case_id):
            raise InputError(f"{file}: only the case of a Python test takes a file")
        options = {**options, "sources": [file]} if file else options
        request, failing = plan_of({**options, "case": [case_id]}).whole, None
        is_own = not _OWN_OPTIONS.isdisjoint(options)
        if run_name and is_own:
            raise InputError("--run brings its own kernels and options; give it or them")
        if run_name or (not is_own and client.history.runs(1)):
            run = client.lookup.find(run_name)
            run = run if run_name else _newest_with(case_id, run, client.history)
            if failing := failing_case_in(
                run, case_id, client.history, request.devices, may_have_passed=not run_name
            ):
                _log.info("with the options of run %s, and so with %s", run.id, _subject(failing.context))
                overrides = {name: options[name] for name in options.keys() & {"timeout", "repeat", "data"}}
                context = replace(failing.context, data=options.get("data", failing.context.data))
                failing = failing._replace(request=replace(failing.request, **overrides), context=context)
                self._address = self._address or address_of(run.farm)
            elif run_name:
                raise InputError(f"{case_id} did not fail in run {run.id}")
        if not failing:
            ((request, (planned,)),) = case_lists([request])
            failing = FailingCase(planned.id, request, context_of(request), planned.data)
            if not is_own:
                _log.info("no recent run has this case, so it runs with %s", _subject(failing.context))
        if self._address:
            failing.request.check_fits_shared_farm()
        if failing.context.tunings is None:
            tunings = store_of(Server(self._address) if self._address else None).tunings()
            failing = failing._replace(context=failing.context.with_tunings(tunings))
        self.failing = failing

    def shrink(self) -> MinimalCase:
        with scratch_farm(self.failing.request, self._address) as launcher:
            return minimize(self.failing, launcher)

    def experiments(self) -> Iterator[Experiment]:
        if self._address:
            members = Roster(Server(self._address)).members(user=user_name())
            units = [unit for unit, heartbeat in members if heartbeat.is_healthy]
        else:
            config = config_for(self.failing.request)
            config.export()
            units = list(all_units(discover().result(), config.local_worker(self.failing.request)))
        return experiments(self.failing, units, self._address)

    def reproduce(self, folder: Path) -> Attempt:
        """Write the reproducer, and return the attempt that it repeats."""
        failing = self.failing.plain()
        if failing.context.program:
            if not (result := failing.seen):
                with scratch_farm(failing.request, self._address) as launcher:
                    result = failing.failure(launcher)[1]
            reproducer.write_folder(folder, reproducer.program_files(failing.case_id, result.attempt))
            return result.attempt
        with scratch_farm(failing.request, self._address) as launcher:
            capture = reproducer.captured(failing, launcher)
        reproducer.write_folder(folder, reproducer.files_for(failing, capture))
        return capture.attempt
