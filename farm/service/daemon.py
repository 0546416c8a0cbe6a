"""`clfarm serve`: fires sweeps, finds each order a coordinator, and keeps a copy of every run."""

import logging
import os
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from farm import __version__, folders
from farm.history import History
from farm.remote.farm_history import FarmHistory
from farm.remote.orders import Order, Orders, sweep_order
from farm.remote.presence import Peer, list_peers
from farm.remote.queries import Unanswered
from farm.remote.query_server import serve_queries
from farm.remote.schedules import due
from farm.service import background_run
from farm.service.notifications import Recipient
from farm.service.order_backup import OrderBackup
from farm.service.preparation import Allowed
from farm.web.server import WebProcess
from kernels.errors import ClfarmError
from workers import processes
from workers.transport.roster import Roster
from workers.transport.server import Server, ServerError

_TICK_SECONDS = 0.25
_CATCH_UP_SECONDS = 30.0
_MOST_CRASHES = 5  # Of one run's coordinator processes.

_log = logging.getLogger(__name__)


class _FaultLog:
    """Lets work go on after a fault, and logs each fault once for as long as it lasts."""

    def __init__(self) -> None:
        self._latest: dict[str, str] = {}

    @contextmanager
    def tolerating(self, task: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Whatever a peer has stored or sent, the farm's other work goes on.
            if self._latest.get(task) != str(error):
                _log.warning("cannot %s: %s", task, error, exc_info=not isinstance(error, ClfarmError))
            self._latest[task] = str(error)
        else:
            if self._latest.pop(task, None):
                _log.warning("can %s again", task)


class _BackgroundRuns:
    """Use it from the main thread: a coordinator process dies with the thread that started it."""

    def __init__(self, server: Server, recipients: list[Recipient], allowed: Allowed, web_url: str) -> None:
        self._server, self._recipients, self._allowed, self._web_url = server, recipients, allowed, web_url
        self._working: dict[str, subprocess.Popen[bytes]] = {}
        self._crashes: Counter[str] = Counter()
        self._not_before: dict[str, float] = {}

    def supervise(self, orders: list[Order]) -> None:
        for run, process in list(self._working.items()):
            if (status := process.poll()) is not None:
                del self._working[run]
                if status:
                    _log.warning("the coordinator of %s %s", run, processes.describe_exit(status))
                    self._crashes[run] += 1
                self._not_before[run] = time.monotonic() + min(60, 1 + self._crashes[run])
        attended = {peer.run for peer in list_peers(self._server)} | self._working.keys() if orders else set()
        for order in orders:
            if order.run not in attended and time.monotonic() >= self._not_before.get(order.run, 0):
                self._start(order)

    def _start(self, order: Order) -> None:
        crashes = self._crashes[order.run]
        give_up = f"its coordinator died {crashes} times; the log of `clfarm serve` says how"
        reason = give_up if crashes >= _MOST_CRASHES else ""
        config = background_run.BackgroundRunConfig(
            self._server.address, order, self._recipients, self._allowed, self._web_url, reason
        )
        self._working[order.run] = processes.spawn_with(config, background_run.__name__, os.environ)


def _keep_copies(server: Server, own: Peer) -> NoReturn:
    faults = _FaultLog()
    caught_up: dict[Peer, float] = {}
    while True:
        time.sleep(_TICK_SECONDS)
        with faults.tolerating("look for runs to copy"), suppress(ServerError):  # The main loop says that.
            caught_up = {peer: caught_up.get(peer, 0.0) for peer in list_peers(server) if peer != own}
            for peer, when in caught_up.items():
                with faults.tolerating(f"copy {peer.run or 'runs'}"), suppress(Unanswered, ServerError):
                    if peer.run or time.time() - when > _CATCH_UP_SECONDS:
                        with History() as history:
                            FarmHistory(server, history).catch_up(peer, everything=not (peer.run and when))
                        caught_up[peer] = time.time()


def _fire(server: Server, orders: Orders, faults: _FaultLog) -> None:
    now = server.time()
    for schedule in orders.schedules():
        with faults.tolerating(f"fire {schedule.name}"):
            slot = due(schedule, orders.fired(schedule), now)
            if slot and orders.fire(order := sweep_order(schedule, now, slot), slot):
                _log.info("fired %s as run %s", schedule.name, order.run)


def _back_up(server: Server, backup: OrderBackup, faults: _FaultLog) -> None:
    with faults.tolerating("back up the schedules"), suppress(ServerError):  # The main loop says that.
        if backup.update():
            Roster(server).declare_protocol(__version__)


def serve(server: Server, recipients: list[Recipient], allowed: Allowed, web: WebProcess | None) -> NoReturn:
    """Serve until an exception, such as Ctrl-C. Unfinished runs go on when `serve` is started again."""
    server.version()
    with History() as history:
        history.check_writable()
        history.runs(1)
    orders, faults = Orders(server), _FaultLog()
    background_runs = _BackgroundRuns(server, recipients, allowed, web.url if web else "")
    _back_up(server, backup := OrderBackup(server), faults)
    with serve_queries(server, None, folders.history_file(), check_plan=allowed.check) as peer:
        threading.Thread(target=_keep_copies, args=(server, peer.claim.peer), daemon=True).start()
        Roster(server).declare_protocol(__version__)
        _log.info("serving %s from %s", server.address, folders.history_file())
        while True:
            if web:
                with faults.tolerating("start the dashboard"):
                    web.supervise()
            with faults.tolerating("serve"):
                _fire(server, orders, faults)
                _back_up(server, backup, faults)
                background_runs.supervise(orders.all())
            time.sleep(_TICK_SECONDS)
