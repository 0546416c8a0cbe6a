"""One run from start to end: find a farm, muster its units, coordinate, and keep the results."""

import gc
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple, Protocol

from msgspec.structs import replace

from farm import __version__, folders, naming
from farm.contexts import remarks_on_skips
from farm.history import History, totals
from farm.history.database import HistoryError
from farm.history.store import Superseded
from farm.local.private_farm import private_farm
from farm.planning import CaseList, Seen
from farm.records import Part, Result, Run
from farm.request import Request
from farm.scoreboard import Scoreboard
from farm.tuning.store import tunings_of
from farm.worker_config import read_config
from farm.workload import Load, require_cases
from kernels.errors import FarmError
from workers.address import Address
from workers.discovery import host_name

if TYPE_CHECKING:
    from farm.hub.desk import Desk
    from farm.muster import Muster
    from workers.roster import Member
    from workers.server import Server

_ASK_SECONDS = 0.5  # How often a run looks whether it has been cancelled.

Warn = Callable[[str], None]


class Display(Protocol):
    def show(self, results: Sequence[Result], members: Sequence["Member"], trouble: str) -> None:
        """Called several times a second, once the scoreboard has the new results."""


DisplayFor = Callable[[Scoreboard], AbstractContextManager[Display | None]]


class Site(NamedTuple):
    """Where a run takes place."""

    server: "Server"
    tend: Callable[[], None]  # To be called often.
    desk: "Desk | None" = None  # On a shared farm.


@contextmanager
def site_of(run: Run, address: Address | None, warn: Warn) -> Iterator[Site]:
    if address:
        from farm.hub.desk import open_desk
        from farm.hub.presence import CLAIM_SECONDS
        from workers.server import Server

        with open_desk(server := Server(address), run.id, folders.history_file(), CLAIM_SECONDS + 1) as desk:
            yield Site(server, lambda: None, desk)
        return
    request = run.request
    config = read_config(request.config)
    for one in [part.request for part in run.parts] or [request]:
        if one.program:
            config.check_program(one.program, one.program_kind)
    config.export()
    own = config.worker()
    worker = replace(
        own,
        name=own.name or host_name(),
        accepts_kernels=True,
        platform=request.platform or own.platform,
        backends=request.backends or own.backends,
    )
    with private_farm(worker, request.devices or config.device, warn) as (server, tend):
        yield Site(server, tend)


def new_run(request: Request, address: Address | None, run_id: str = "") -> Run:
    return Run(
        id=run_id or naming.run_id(),
        request=request,
        release=__version__,
        farm=str(address) if address else None,
        host=host_name(),
        pid=os.getpid(),
        started=time.time(),
    )


def staffed(run: Run, site: Site, warn: Warn, insist: bool = False) -> "Muster":
    import farm.coordinator  # noqa: F401  Celery loads while the units are probed.
    from farm.muster import muster
    from workers.roster import Roster

    found = muster(Roster(site.server), run, site.tend, insist or bool(run.schedule))
    for unit, reason in found.run.absent.items():
        warn(f"{unit} takes no part: {reason}")
    return found


def with_parts(run: Run, loads: Sequence[Load]) -> Run:
    return replace(run, parts=tuple(Part(request=load.request) for load in loads))


def with_tests(run: Run, loads: Sequence[Load], site: Site, warn: Warn) -> Run:
    """Has workers list the tests of the gtest programs. A list that is missing leaves a gap."""
    waiting = [(r, cases) for r, _, cases in loads if isinstance(cases, CaseList) and cases.awaits_tests]
    if not waiting:
        return run
    from farm.listing import tests_of

    problems = []
    for number, (request, cases) in enumerate(waiting):
        names, gaps = tests_of(request, site.server, f"{run.id}.list.{os.getpid()}.{number}", site.tend, warn)
        cases.add_tests(names)
        problems += gaps
    if not run.schedule and len(waiting) == len(loads):
        if problems and not any(cases.unfiltered for _, cases in waiting):
            raise FarmError("\n  ".join(problems))
        require_cases(waiting, warn)
    return replace(run, gaps=(*run.gaps, *problems))


def begin(run: Run, loads: Sequence[Load], site: Site, history: History, warn: Warn) -> Run:
    """Give a new run its targets, and store it."""
    run, units = staffed(with_parts(run, loads), site, warn)
    run = with_tests(run, loads, site, warn)
    if any(load.context.tunings is None for load in loads):  # A stored context keeps those that it had.
        tunings = tunings_of(units, site.server if run.farm else None, warn)
        loads = [load._replace(context=load.context.with_tunings(tunings)) for load in loads]
    contexts = [load.context for load in loads]
    brought = [k.name for c in contexts if c.packs and not c.kernel for k in c.kernels() if k.origin]
    remarks: list[str] = []
    for context in {context.skips: context for context in contexts}.values():
        sharing = [load for load in loads if load.context.skips == context.skips]
        remarks += remarks_on_skips(context, units, (one for load in sharing for one in load.cases.ids()))
    seen = Seen()
    run = replace(run, brought=tuple(dict.fromkeys(brought)), remarks=tuple(remarks))
    return history.begin(run, [(load.context, load.cases.numbered(seen)) for load in loads])


def take_over(run: Run, site: Site, history: History, warn: Warn, insist: bool = False) -> Run:
    """Become the coordinator of a run that has none. With `insist`, also where no unit can work."""
    # From the clock, so that two who resume from different copies still differ.
    run = replace(run, epoch=max(run.epoch + 1, int(time.time())), host=host_name(), pid=os.getpid())
    return history.update(staffed(replace(run, finished=None, changes=None), site, warn, insist).run)


def board_of(run: Run, history: History) -> Scoreboard:
    with rare_collections():
        return totals.board_of(run, history)


def conduct(
    run: Run, site: Site, history: History, display_for: DisplayFor, attended: bool = True
) -> Scoreboard:
    """A run that is not `attended` outlasts its server, and leaves signals to end its process."""
    from farm.coordinator import Coordinator

    board, stop, asked = board_of(run, history), "", time.monotonic()
    try:
        with (
            _interruptions(attended) as signals,
            rare_collections(),
            closing(Coordinator(run, site.server, history, outlasts_server=not attended)) as coordinator,
            display_for(board) as display,
        ):
            while not (coordinator.is_done or stop):
                site.tend()
                results = coordinator.step()
                board.add_all(results)
                if display:
                    display.show(results, coordinator.members, coordinator.trouble)
                if signals:
                    stop = f"it was stopped by {signals[0].name}"
                elif time.monotonic() - asked >= _ASK_SECONDS:
                    stop, asked = _reason_to_stop(run, site, history), time.monotonic()
            run = coordinator.outcome("" if coordinator.is_done else stop)
            remarks = tuple(dict.fromkeys((*run.remarks, *board.build_remarks())))
            board.run = history.update(replace(run, finished=time.time(), remarks=remarks))
    except HistoryError as error:
        raise HistoryError(f"{error}. After that, `clfarm resume {run.id}` goes on with the run") from None
    totals.keep(board, history)
    if site.desk:
        _leave_with_the_farm(board.run, site.desk, site.server, history)
    return board


def _reason_to_stop(run: Run, site: Site, history: History) -> str:
    cancelled = history.is_cancelled(run)
    if site.desk:
        from farm.hub.orders import Orders

        if site.desk.claim.is_lost:
            raise Superseded(run.id)
        with suppress(FarmError):
            cancelled = cancelled or Orders(site.server).is_cancelled(run.id)
    if run.deadline and time.time() > run.deadline:
        return "it reached its deadline"
    return "it was cancelled" if cancelled else ""


def _leave_with_the_farm(run: Run, desk: "Desk", server: "Server", history: History) -> None:
    """Where that fails, `clfarm serve` copies the run during this machine's next."""
    from farm.hub.library import Library

    with suppress(FarmError):
        Library(server, history).hand_over(run)
    desk.linger()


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
