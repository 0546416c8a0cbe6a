"""Takes a run from start to end: finds its units, stores its cases, coordinates it and keeps the results."""

import logging
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from farm import __version__
from farm.analysis.steadiness import remarks_on_bits
from farm.config.contexts import remarks_on_skips
from farm.config.user import user_name
from farm.config.worker_config import config_for
from farm.history import History, totals
from farm.history.database import HistoryError
from farm.history.store import Superseded
from farm.history.tuning_store import tunings_of
from farm.local.private_farm import private_farm
from farm.model import run_names
from farm.model.records import Part, Run
from farm.model.request import SIMULATOR, Request
from farm.model.scoreboard import Scoreboard
from farm.remote.farm_history import FarmHistory
from farm.remote.orders import Orders
from farm.remote.presence import CLAIM_SECONDS
from farm.remote.query_server import QueryServer, serve_queries
from farm.runs import gates
from farm.runs.display import DisplayFactory
from farm.runs.lookup import RunLookup
from farm.scheduler.availability import Availability, wait_for_units
from farm.scheduler.build_delivery import delivered, offering_builds
from farm.scheduler.case_list import CaseList, DigestCounter
from farm.scheduler.workload import Workload, require_cases
from kernels.errors import FarmError
from suites.model.build import Build
from workers.host.agent import Agent
from workers.host.device_discovery import host_name
from workers.transport.address import Address
from workers.transport.server import Server

if TYPE_CHECKING:
    from farm.scheduler.coordinator import Coordinator

DEADLINE_REACHED = "it reached its deadline"
_CANCEL_POLL_SECONDS = 0.5
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_log = logging.getLogger(__name__)


def new_run(request: Request, address: Address | None, workloads: Sequence[Workload] = ()) -> Run:
    return Run(
        id=run_names.run_id(),
        request=request,
        release=__version__,
        farm=str(address) if address else None,
        host=host_name(),
        pid=os.getpid(),
        started=time.time(),
        parts=tuple(Part(request=workload.request) for workload in workloads),
    )


@dataclass(slots=True)
class Launcher:
    """Starts and coordinates runs on one farm, and stores them in one history."""

    server: Server
    history: History
    agent: Agent | None = None  # A local farm has one.
    query_server: QueryServer | None = None  # It lets other machines follow a run on a shared farm.
    user: str = field(default_factory=user_name)
    _warned: set[str] = field(default_factory=set)
    _builds: dict[tuple[object, ...], Build] = field(default_factory=dict)

    @property
    def address(self) -> Address | None:
        return None if self.agent else self.server.address

    @property
    def lookup(self) -> RunLookup:
        return RunLookup(self.history, self.address)

    def supervise(self) -> None:
        if self.agent:
            self.agent.supervise()

    def assign_targets(self, run: Run, insist: bool = False) -> Availability:
        """Raises `FarmError` if no unit can work, unless the run is a sweep or we `insist`."""
        import farm.scheduler.coordinator  # noqa: F401  Celery loads while the units are probed.

        run = replace(run, user=self.user)
        wait = partial(wait_for_units, self, insist=insist or bool(run.schedule))
        if any(part.request.brings_build for part in run.parts):
            run = replace(run, parts=tuple(map(self.with_build, run.parts)))
            wait(run)
            run = replace(run, parts=tuple(map(self._with_built_devices, run.parts)))
        found = wait(run)
        for unit in sorted(found.run.absent.keys() - self._warned):
            _log.warning("%s takes no part: %s", unit, found.run.absent[unit])
        self._warned = set(found.run.absent)
        return found

    def with_build(self, part: Part) -> Part:
        """Read its build, unless it has been. One launcher reads each only once."""
        from farm.config.builds import build_of

        request, build = part.request, part.request.under_test
        if request.brings_build and not build:
            options = (request.icd, request.build, *request.env.items())
            build = self._builds[options] = self._builds.get(options) or build_of(request)
        return replace(part, request=replace(request, under_test=build, built_devices=None))

    def _with_built_devices(self, part: Part) -> Part:
        return replace(part, request=delivered(part.request, self)) if part.request.under_test else part

    def list_tests(self, run: Run, workloads: Sequence[Workload]) -> Run:
        """Ask workers for their programs' tests. A list that is missing leaves a gap in the run."""
        from farm.scheduler.program_listing import tests_of

        pairs = ((part.request, workload.cases) for part, workload in zip(run.parts, workloads, strict=True))
        lists = [(request, cases) for request, cases in pairs if isinstance(cases, CaseList)]
        waiting, problems = [(request, cases) for request, cases in lists if cases.awaits_tests], []
        for request, cases in waiting:
            tests, gaps = tests_of(request, self)
            cases.add_tests(tests)
            problems += gaps
        if not run.schedule and len(waiting) == len(workloads):
            if problems and not any(cases.unfiltered for _, cases in waiting):
                raise FarmError("\n  ".join(problems))
            require_cases(waiting)
        return replace(run, gaps=(*run.gaps, *problems))

    def begin(self, run: Run, workloads: Sequence[Workload]) -> Run:
        """Give a new run its targets and its cases, and store it."""
        run, units = self.assign_targets(run)
        run = self.list_tests(run, workloads)
        if run.gate.budget and workloads:
            from farm.runs.budget import Forecast

            run, workloads = Forecast(run, workloads, units, self.lookup).ordered()
        pairs = zip(workloads, run.parts, strict=True)
        contexts = [replace(workload.context, build=part.request.under_test) for workload, part in pairs]
        if any(context.tunings is None for context in contexts):  # A stored context keeps its own.
            tunings = tunings_of(units, self.server if run.farm else None)
            contexts = [context.with_tunings(tunings) for context in contexts]
        brought = [k.name for c in contexts if c.packs for k in c.kernels() if k.origin and c.allows(k)]
        remarks: list[str] = []
        for skips, context in {context.skips: context for context in contexts}.items():
            lists = [workload.cases for workload in workloads if workload.context.skips == skips]
            remarks += remarks_on_skips(context, units, (case for cases in lists for case in cases.ids()))
        run = replace(run, brought=tuple(dict.fromkeys(brought)))
        run = replace(run, remarks=(*remarks, *gates.untested_kernels(run, self.history)))
        seen = DigestCounter()
        numbered = [workload.cases.numbered(seen) for workload in workloads]
        return self.history.begin(run, zip(contexts, numbered, strict=True))

    def take_over(self, run: Run, insist: bool = False) -> Run:
        """Become the coordinator of a stored run that has none."""
        # The epoch comes from the clock, so that two who resume from different copies still differ.
        ours = replace(run, epoch=max(run.epoch + 1, int(time.time())), host=host_name(), pid=os.getpid())
        if run.gate.against and not self.history.get(run.gate.against):
            self.lookup.find(run.gate.against)
        ours = replace(ours, finished=None, changes=None, left_out=0, slowdowns=())
        ours = self.assign_targets(ours, insist).run
        return self.history.take_over(ours, from_epoch=run.epoch)

    def coordinate(
        self,
        run: Run,
        display_for: DisplayFactory | None = None,
        attended: bool = True,
        conclude: Callable[["Launcher", Run], Run] | None = None,
    ) -> Scoreboard:
        """A run that is not `attended` waits for its server for ever, and lets signals end its process.

        `conclude` may add to the run once its cases have run, and before it counts as finished.
        """
        from farm.scheduler.coordinator import Coordinator

        board, stop, asked = totals.board_of(run, self.history), "", time.monotonic()
        try:
            with (
                _caught(_STOP_SIGNALS if attended else ()) as signals,
                offering_builds(self.server, (part.request for part in run.parts)),
                closing(Coordinator(run, self.server, self.history, not attended)) as coordinator,
                display_for(board) if display_for else nullcontext() as display,
            ):
                while not (coordinator.is_done or stop):
                    self.supervise()
                    results = coordinator.step()
                    board.add_all(results)
                    if display:
                        display.show(results, coordinator.members, coordinator.trouble)
                    stop = f"it was stopped by {signals[0].name}" if signals else gates.reason_to_end(board)
                    if not stop and time.monotonic() - asked >= _CANCEL_POLL_SECONDS:
                        stop, asked = self.reason_to_stop(run), time.monotonic()
                stop = "" if coordinator.is_done else stop
                run = _outcome(coordinator, board, stop)
                coordinator.close()  # So that no unit goes on with what is left.
                run = conclude(self, run) if conclude and stop in ("", gates.BUDGET_SPENT) else run
                on_bits = [] if run.is_soak else remarks_on_bits(run, self.history)
                remarks = tuple(dict.fromkeys((*run.remarks, *board.build_remarks(), *on_bits)))
                board.run = self.history.update(replace(run, finished=time.time(), remarks=remarks))
        except HistoryError as error:
            raise HistoryError(
                f"{error}. After that, `clfarm resume {run.id}` goes on with the run"
            ) from None
        totals.keep(board, self.history)
        if self.query_server:
            with suppress(FarmError):  # `clfarm serve` then copies the run during this machine's next run.
                FarmHistory(self.server, self.history).hand_over(board.run)
            self.query_server.wait_for_readers()
        return board

    def reason_to_stop(self, run: Run) -> str:
        cancelled = self.history.is_cancelled(run)
        if self.query_server:
            if self.query_server.claim.is_lost:
                raise Superseded(run.id)
            with suppress(FarmError):
                cancelled = cancelled or Orders(self.server).is_cancelled(run.id)
        if run.deadline and time.time() > run.deadline:
            return DEADLINE_REACHED
        return "it was cancelled" if cancelled else ""


def _outcome(coordinator: "Coordinator", board: Scoreboard, stop: str) -> Run:
    """The end of a budget leaves no gap, if the run has shown what it must."""
    if stop != gates.BUDGET_SPENT:
        run = coordinator.outcome(stop)
    else:
        board.add_all(coordinator.settle_failures())
        hangs = (f"{case} when the budget ended" for case in coordinator.long_launches(gates.HANG_SECONDS))
        run = coordinator.outcome("")
        run = replace(run, left_out=run.expected - board.total.done, gaps=(*run.gaps, *hangs))
    has_had_its_budget = run.gate.budget and stop in ("", gates.BUDGET_SPENT)
    return replace(run, gaps=(*run.gaps, *gates.unproven(board))) if has_had_its_budget else run


@contextmanager
def connect(run: Run, address: Address | None, history: History) -> Iterator[Launcher]:
    """Claim the run on a shared farm, or start a private farm for it on this machine."""
    history.check_writable()
    if address:
        server = Server(address)
        with serve_queries(server, run.id, history.path, CLAIM_SECONDS + 1) as query_server:
            yield Launcher(server, history, query_server=query_server)
        return
    config = config_for(run.request)
    requests = [part.request for part in run.parts] or [run.request]
    for request in requests:
        if request.program:
            config.check_program(request.program, request.has_problems, bool(request.build))
    config.export()
    devices = run.request.devices or config.device
    with_simulator = any(request.sanitize or SIMULATOR in request.devices for request in requests)
    with private_farm(config.local_worker(run.request), devices, with_simulator) as agent:
        yield Launcher(agent.server, history, agent)


@contextmanager
def _caught(numbers: Sequence[signal.Signals]) -> Iterator[list[signal.Signals]]:
    """Collect the signals that ask us to stop, so that we stop between two steps and lose nothing."""
    received: list[signal.Signals] = []
    before = {
        number: signal.signal(number, lambda caught, _: received.append(signal.Signals(caught)))
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
