"""One run from start to end: find a farm, muster its units, coordinate, and keep the results."""

import gc
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple, Protocol

from msgspec.structs import replace

from farm import __version__, folders
from farm.config.contexts import remarks_on_skips
from farm.config.worker_config import read_config
from farm.history import History, totals
from farm.history.database import HistoryError
from farm.history.store import Superseded
from farm.history.tuning_store import tunings_of
from farm.local.private_farm import private_farm
from farm.model import run_names
from farm.model.records import Part, Result, Run
from farm.model.request import Request
from farm.model.scoreboard import Scoreboard
from farm.scheduler.case_list import CaseList, DigestCounter
from farm.scheduler.workload import Workload, require_cases
from kernels.errors import FarmError
from workers.host.device_discovery import host_name
from workers.transport.address import Address

if TYPE_CHECKING:
    from farm.remote.query_server import QueryServer
    from farm.scheduler.availability import Availability
    from workers.transport.roster import Member
    from workers.transport.server import Server

_ASK_SECONDS = 0.5  # How often a run looks whether it has been cancelled.

Warn = Callable[[str], None]


class Display(Protocol):
    def show(self, results: Sequence[Result], members: Sequence["Member"], trouble: str) -> None:
        """Called several times a second, once the scoreboard has the new results."""


DisplayFor = Callable[[Scoreboard], AbstractContextManager[Display | None]]


class FarmConnection(NamedTuple):
    """Where a run takes place."""

    server: "Server"
    supervise: Callable[[], None]  # To be called often.
    query_server: "QueryServer | None" = None  # On a shared farm.


@contextmanager
def connect(run: Run, address: Address | None, warn: Warn) -> Iterator[FarmConnection]:
    if address:
        from farm.remote.presence import CLAIM_SECONDS
        from farm.remote.query_server import serve_queries
        from workers.transport.server import Server

        with serve_queries(
            server := Server(address), run.id, folders.history_file(), CLAIM_SECONDS + 1
        ) as query_server:
            yield FarmConnection(server, lambda: None, query_server)
        return
    request = run.request
    config = read_config(request.config)
    for part_request in [part.request for part in run.parts] or [request]:
        if part_request.program:
            config.check_program(part_request.program, part_request.program_kind)
    config.export()
    own = config.worker()
    worker = replace(
        own,
        name=own.name or host_name(),
        accepts_kernels=True,
        platform=request.platform or own.platform,
        backends=request.backends or own.backends,
    )
    with private_farm(worker, request.devices or config.device, warn) as (server, supervise):
        yield FarmConnection(server, supervise)


def new_run(request: Request, address: Address | None, run_id: str = "") -> Run:
    return Run(
        id=run_id or run_names.run_id(),
        request=request,
        release=__version__,
        farm=str(address) if address else None,
        host=host_name(),
        pid=os.getpid(),
        started=time.time(),
    )


def assign_targets(run: Run, connection: FarmConnection, warn: Warn, insist: bool = False) -> "Availability":
    import farm.scheduler.coordinator  # noqa: F401  Celery loads while the units are probed.
    from farm.scheduler.availability import wait_for_units
    from workers.transport.roster import Roster

    found = wait_for_units(Roster(connection.server), run, connection.supervise, insist or bool(run.schedule))
    for unit, reason in found.run.absent.items():
        warn(f"{unit} takes no part: {reason}")
    return found


def with_parts(run: Run, workloads: Sequence[Workload]) -> Run:
    return replace(run, parts=tuple(Part(request=workload.request) for workload in workloads))


def with_tests(run: Run, workloads: Sequence[Workload], connection: FarmConnection, warn: Warn) -> Run:
    """Has workers list the tests of the gtest programs. A list that is missing leaves a gap."""
    waiting = [(r, cases) for r, _, cases in workloads if isinstance(cases, CaseList) and cases.awaits_tests]
    if not waiting:
        return run
    from farm.scheduler.gtest_listing import tests_of

    problems = []
    for number, (request, cases) in enumerate(waiting):
        names, gaps = tests_of(
            request, connection.server, f"{run.id}.list.{os.getpid()}.{number}", connection.supervise, warn
        )
        cases.add_tests(names)
        problems += gaps
    if not run.schedule and len(waiting) == len(workloads):
        if problems and not any(cases.unfiltered for _, cases in waiting):
            raise FarmError("\n  ".join(problems))
        require_cases(waiting, warn)
    return replace(run, gaps=(*run.gaps, *problems))


def begin(
    run: Run, workloads: Sequence[Workload], connection: FarmConnection, history: History, warn: Warn
) -> Run:
    """Give a new run its targets, and store it."""
    run, units = assign_targets(with_parts(run, workloads), connection, warn)
    run = with_tests(run, workloads, connection, warn)
    if any(
        workload.context.tunings is None for workload in workloads
    ):  # A stored context keeps those that it had.
        tunings = tunings_of(units, connection.server if run.farm else None, warn)
        workloads = [
            workload._replace(context=workload.context.with_tunings(tunings)) for workload in workloads
        ]
    contexts = [workload.context for workload in workloads]
    brought = [k.name for c in contexts if c.packs and not c.kernel for k in c.kernels() if k.origin]
    remarks: list[str] = []
    for context in {context.skips: context for context in contexts}.values():
        sharing = [workload for workload in workloads if workload.context.skips == context.skips]
        remarks += remarks_on_skips(
            context, units, (case_id for workload in sharing for case_id in workload.cases.ids())
        )
    seen = DigestCounter()
    run = replace(run, brought=tuple(dict.fromkeys(brought)), remarks=tuple(remarks))
    return history.begin(run, [(workload.context, workload.cases.numbered(seen)) for workload in workloads])


def take_over(
    run: Run, connection: FarmConnection, history: History, warn: Warn, insist: bool = False
) -> Run:
    """Become the coordinator of a run that has none. With `insist`, also where no unit can work."""
    # From the clock, so that two who resume from different copies still differ.
    run = replace(run, epoch=max(run.epoch + 1, int(time.time())), host=host_name(), pid=os.getpid())
    return history.update(
        assign_targets(replace(run, finished=None, changes=None), connection, warn, insist).run
    )


def board_of(run: Run, history: History) -> Scoreboard:
    with rare_collections():
        return totals.board_of(run, history)


def coordinate(
    run: Run, connection: FarmConnection, history: History, display_for: DisplayFor, attended: bool = True
) -> Scoreboard:
    """A run that is not `attended` outlasts its server, and leaves signals to end its process."""
    from farm.scheduler.coordinator import Coordinator

    board, stop, asked = board_of(run, history), "", time.monotonic()
    try:
        with (
            _interruptions(attended) as signals,
            rare_collections(),
            closing(
                Coordinator(run, connection.server, history, outlasts_server=not attended)
            ) as coordinator,
            display_for(board) as display,
        ):
            while not (coordinator.is_done or stop):
                connection.supervise()
                results = coordinator.step()
                board.add_all(results)
                if display:
                    display.show(results, coordinator.members, coordinator.trouble)
                if signals:
                    stop = f"it was stopped by {signals[0].name}"
                elif time.monotonic() - asked >= _ASK_SECONDS:
                    stop, asked = _reason_to_stop(run, connection, history), time.monotonic()
            run = coordinator.outcome("" if coordinator.is_done else stop)
            remarks = tuple(dict.fromkeys((*run.remarks, *board.build_remarks())))
            board.run = history.update(replace(run, finished=time.time(), remarks=remarks))
    except HistoryError as error:
        raise HistoryError(f"{error}. After that, `clfarm resume {run.id}` goes on with the run") from None
    totals.keep(board, history)
    if connection.query_server:
        _archive(board.run, connection.query_server, connection.server, history)
    return board


def _reason_to_stop(run: Run, connection: FarmConnection, history: History) -> str:
    cancelled = history.is_cancelled(run)
    if connection.query_server:
        from farm.remote.orders import Orders

        if connection.query_server.claim.is_lost:
            raise Superseded(run.id)
        with suppress(FarmError):
            cancelled = cancelled or Orders(connection.server).is_cancelled(run.id)
    if run.deadline and time.time() > run.deadline:
        return "it reached its deadline"
    return "it was cancelled" if cancelled else ""


def _archive(run: Run, query_server: "QueryServer", server: "Server", history: History) -> None:
    """Where that fails, `clfarm serve` copies the run during this machine's next."""
    from farm.remote.farm_history import FarmHistory

    with suppress(FarmError):
        FarmHistory(server, history).hand_over(run)
    query_server.wait_for_readers()


@contextmanager
def rare_collections() -> Iterator[None]:
    """Records make no cycles, yet the collector would walk all that are held again and again."""
    before = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)


@contextmanager
def _interruptions(attended: bool) -> Iterator[list[signal.Signals]]:
    """Collects the signals that ask us to stop, so that we do between two steps and lose nothing."""
    received: list[signal.Signals] = []
    wanted = [
        s for s in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) != signal.SIG_IGN
    ]
    before = {
        s: signal.signal(s, lambda number, _: received.append(signal.Signals(number)))
        for s in wanted * attended
    }
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
