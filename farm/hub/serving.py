"""`clfarm serve`: fires sweeps, finds each order a coordinator, and keeps a copy of every run."""

import logging
import os
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

import msgspec

from farm import __version__, folders
from farm.history import History
from farm.hub.deputy import Commission
from farm.hub.desk import open_desk
from farm.hub.library import Library
from farm.hub.notifying import Recipient
from farm.hub.orders import Order, Orders, sweep_order
from farm.hub.presence import Presence, present
from farm.hub.questions import Unanswered
from farm.hub.schedules import due
from kernels.errors import ClfarmError
from workers import processes
from workers.roster import Roster
from workers.server import Server, ServerError

_TICK_SECONDS = 0.25
_CATCH_UP_SECONDS = 30.0
_MOST_DEATHS = 5  # Of one run's deputies.

_log = logging.getLogger(__name__)


class _Troubles:
    """Outlasts faults, and logs each once for as long as it lasts."""

    def __init__(self) -> None:
        self._latest: dict[str, str] = {}

    @contextmanager
    def outlasted(self, task: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Whatever a peer has stored or sent, the farm's other work goes on.
            if self._latest.get(task) != str(error):
                _log.warning("cannot %s: %s", task, error, exc_info=not isinstance(error, ClfarmError))
            self._latest[task] = str(error)
        else:
            if self._latest.pop(task, None):
                _log.warning("can %s again", task)


class _Deputies:
    """Use it from the main thread: a deputy dies with the thread that started it."""

    def __init__(self, server: Server, recipients: list[Recipient]) -> None:
        self._server, self._recipients = server, recipients
        self._working: dict[str, subprocess.Popen[bytes]] = {}
        self._deaths: Counter[str] = Counter()
        self._not_before: dict[str, float] = {}

    def tend(self, orders: list[Order]) -> None:
        for run, deputy in list(self._working.items()):
            if (status := deputy.poll()) is not None:
                del self._working[run]
                if status:
                    _log.warning("the coordinator of %s %s", run, processes.ending(status))
                    self._deaths[run] += 1
                self._not_before[run] = time.monotonic() + min(60, 1 + self._deaths[run])
        attended = {one.run for one in present(self._server)} | self._working.keys() if orders else set()
        for order in orders:
            if order.run not in attended and time.monotonic() >= self._not_before.get(order.run, 0):
                self._start(order)

    def _start(self, order: Order) -> None:
        deaths = self._deaths[order.run]
        give_up = f"its coordinator died {deaths} times; the log of `clfarm serve` says how"
        commission = Commission(
            self._server.address, order, self._recipients, give_up * (deaths >= _MOST_DEATHS)
        )
        deputy = self._working[order.run] = processes.spawn(
            "farm.hub.deputy", os.environ, stdin=subprocess.PIPE
        )
        assert deputy.stdin
        with suppress(BrokenPipeError), deputy.stdin:
            deputy.stdin.write(msgspec.json.encode(commission))


def _keep_copies(server: Server, own: Presence) -> NoReturn:
    troubles = _Troubles()
    caught_up: dict[Presence, float] = {}
    while True:
        time.sleep(_TICK_SECONDS)
        with troubles.outlasted("look for runs to copy"), suppress(ServerError):  # The main loop says that.
            caught_up = {desk: caught_up.get(desk, 0.0) for desk in present(server) if desk != own}
            for desk, when in caught_up.items():
                with troubles.outlasted(f"copy {desk.run or 'runs'}"), suppress(Unanswered, ServerError):
                    if desk.run or time.time() - when > _CATCH_UP_SECONDS:
                        _copy_from(server, desk, everything=not (desk.run and when))
                        caught_up[desk] = time.time()


def _copy_from(server: Server, desk: Presence, everything: bool) -> None:
    with History(folders.history_file()) as history:
        library = Library(server, history)
        if desk.run:
            library.copy(desk, desk.run)
        if everything:
            library.copy_all(desk)


def _fire(server: Server, orders: Orders, troubles: _Troubles) -> None:
    now = server.time()
    for schedule in orders.schedules():
        with troubles.outlasted(f"fire {schedule.name}"):
            slot = due(schedule, orders.fired(schedule), now)
            if slot and orders.fire(order := sweep_order(schedule, now, slot), slot):
                _log.info("fired %s as run %s", schedule.name, order.run)


def serve(server: Server, recipients: list[Recipient], ready: Callable[[], None]) -> NoReturn:
    """Ends only by an exception, such as KeyboardInterrupt. Its runs go on when one is started again."""
    _log.setLevel(logging.INFO)
    server.version()
    with History(folders.history_file()) as history:
        history.runs(1)
    orders, deputies, troubles = Orders(server), _Deputies(server, recipients), _Troubles()
    with open_desk(server, None, folders.history_file()) as desk:
        threading.Thread(target=_keep_copies, args=(server, desk.claim.presence), daemon=True).start()
        Roster(server).declare_protocol(__version__)
        ready()
        while True:
            with troubles.outlasted("serve"):
                _fire(server, orders, troubles)
                deputies.tend(orders.all())
            time.sleep(_TICK_SECONDS)
