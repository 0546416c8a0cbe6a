"""One run from start to end: find a farm, muster its units, coordinate, and keep the results."""

import os
import secrets
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from typing import TYPE_CHECKING, Protocol

from msgspec.structs import replace

from farm import __version__
from farm.contexts import remarks_on_skips
from farm.history import History
from farm.local.private_farm import private_farm
from farm.planning import CaseList
from farm.records import Result, Run
from farm.request import Request
from farm.scoreboard import Scoreboard
from farm.targets import targets_of
from suites.context import Context
from workers.address import Address
from workers.discovery import host_name
from workers.protocol import Unit, Worker

if TYPE_CHECKING:
    from workers.roster import Member
    from workers.server import Server

_ID_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"


class Display(Protocol):
    def show(self, results: Sequence[Result], members: Sequence["Member"], trouble: str) -> None:
        """Called several times a second, once the scoreboard has the new results."""


@contextmanager
def staffed(
    request: Request, address: Address | None, warn: Callable[[str], None]
) -> Iterator[tuple[Run, list[Unit], "Server", Callable[[], None]]]:
    """A run with its targets, its units, its server, and a function to call often while it goes on."""
    started = time.time()
    with _farm(request, address, warn) as (server, tend):
        import farm.coordinator  # noqa: F401  Celery loads while the units are probed.
        from farm.muster import muster
        from workers.roster import Roster

        units, absent, gaps = muster(Roster(server), request, address is not None, tend)
        for unit, reason in absent.items():
            warn(f"{unit} takes no part: {reason}")
        run = Run(
            id=time.strftime("%y%m%d-%H%M-") + "".join(secrets.choice(_ID_LETTERS) for _ in range(4)),
            request=request,
            release=__version__,
            farm=str(address) if address else None,
            host=host_name(),
            pid=os.getpid(),
            started=started,
            targets=targets_of(units, request.spread),
            absent=absent,
            gaps=tuple(gaps),
        )
        yield run, units, server, tend


def _farm(
    request: Request, address: Address | None, warn: Callable[[str], None]
) -> AbstractContextManager[tuple["Server", Callable[[], None]]]:
    if address is None:
        worker = Worker(
            host_name(), accepts_kernels=True, platform=request.platform, backends=request.backends
        )
        return private_farm(worker, request.devices, warn)

    from workers.server import Server

    return nullcontext((Server(address), lambda: None))


def launch(
    request: Request,
    context: Context,
    cases: CaseList,
    address: Address | None,
    history: History,
    display_for: Callable[[Scoreboard], AbstractContextManager[Display]],
    warn: Callable[[str], None],
) -> Scoreboard:
    with staffed(request, address, warn) as (run, units, server, tend):
        from farm.coordinator import Coordinator

        brought = (
            [k.name for k in context.kernels() if k.origin and not context.kernel] if context.packs else []
        )
        run = replace(
            run, brought=tuple(brought), remarks=tuple(remarks_on_skips(context, units, cases.ids()))
        )
        board = Scoreboard(run := history.begin(run, context, cases))
        with (
            _interruptions() as signals,
            closing(Coordinator(run, server, history)) as coordinator,
            display_for(board) as display,
        ):
            while not (coordinator.is_done or signals):
                tend()
                results = coordinator.step()
                for result in results:
                    board.add(result)
                display.show(results, coordinator.members, coordinator.trouble)
            gaps = [*run.gaps, *coordinator.gaps]
            if not coordinator.is_done:
                gaps.append(f"it was stopped by {signals[0].name}")
            board.run = history.update(replace(run, finished=time.time(), gaps=tuple(gaps)))
    return board


@contextmanager
def _interruptions() -> Iterator[list[signal.Signals]]:
    """Collects the signals that ask us to stop, so that we do between two steps and lose nothing."""
    received: list[signal.Signals] = []
    wanted = [
        s for s in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) != signal.SIG_IGN
    ]
    before = {s: signal.signal(s, lambda number, _: received.append(signal.Signals(number))) for s in wanted}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
