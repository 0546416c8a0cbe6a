"""The process in which `clfarm serve` coordinates one run. If it dies, the next resumes the run."""

import logging
import sys
import time
from contextlib import nullcontext, suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from farm import folders, launch
from farm.history import History
from farm.history.copying import is_whole
from farm.history.database import HistoryError
from farm.history.precedents import Precedents
from farm.history.pruning import forget
from farm.history.store import Superseded
from farm.hub.desk import Desk, Taken, open_desk
from farm.hub.library import Library
from farm.hub.notifying import Message, Recipient, message_of, notify
from farm.hub.orders import Order, Orders
from farm.hub.schedules import plan_to_sweep
from farm.judging import Status
from farm.records import Run
from farm.reports import files
from farm.request import Request, Selection
from farm.scoreboard import Scoreboard
from farm.workload import loads_of
from kernels.errors import ClfarmError, FarmError
from workers.address import Address
from workers.processes import tether
from workers.server import Server, ServerError

_log = logging.getLogger(__name__)


class Commission(Struct, frozen=True):
    """A deputy's orders. They come on standard input, since they hold secrets."""

    address: Address
    order: Order
    recipients: list[Recipient]
    give_up: str = ""  # Why the run is to be ended as it stands.


class Deputy:
    def __init__(self, commission: Commission, server: Server, history: History, desk: Desk) -> None:
        self._commission, self._order, self._history = commission, commission.order, history
        self._site = launch.Site(server, lambda: None, desk)

    def conduct(self) -> Scoreboard:
        order, history, server = self._order, self._history, self._site.server
        run = Library(server, history).fetch(order.run)
        if run and run.finished:
            return launch.board_of(run, history)
        if self._commission.give_up:
            return self._ended(run, self._commission.give_up)
        if run and is_whole(history, run):
            run = launch.take_over(run, self._site, history, _log.warning, insist=True)
        elif order.schedule:
            if run:
                with history.writing():
                    forget(history, run)
            try:
                plan = plan_to_sweep(order.schedule.plan)
                loads = loads_of(plan.parts, _log.warning, keep_empty=True)
            except ClfarmError as error:
                return self._ended(None, f"its plan cannot be used: {error}")
            run = launch.begin(self._new(plan.whole), loads, self._site, history, _log.warning)
        else:
            raise FarmError(f"no history on the farm has all the cases of run {order.run}")
        _log.info("run %s has %s results to give", run.id, f"{run.expected - history.done(run):,}")
        return launch.conduct(run, self._site, history, lambda _: nullcontext(), attended=False)

    def _new(self, request: Request) -> Run:
        order = self._order
        run = launch.new_run(request, self._commission.address, order.run)
        return replace(run, schedule=order.schedule.name if order.schedule else None, deadline=order.deadline)

    def _ended(self, run: Run | None, reason: str) -> Scoreboard:
        """So that the sweep before does not stand as the latest."""
        sources = (self._order.schedule.plan,) if self._order.schedule else ()
        run = run or self._new(Request(selection=Selection(sources=sources)))
        changes = Precedents(self._history, self._history.update(run)).changes()
        run = self._history.update(
            replace(run, finished=time.time(), gaps=(*run.gaps, reason), changes=changes)
        )
        return launch.board_of(run, self._history)

    def announce(self, board: Scoreboard, schedule: str) -> None:
        """Leave the report and notify, unless an earlier deputy did."""
        folder = folders.reports() / board.run.id
        if (mark := folder / ".announced").exists():
            return
        try:
            self._report(board, folder)
            written: Path | None = folder
        except ClfarmError as error:
            _log.warning("run %s has no report: %s", board.run.id, error)
            written = None
        notify(self._commission.recipients, schedule, message_of(board, written))
        with suppress(OSError):
            mark.touch()

    def _report(self, board: Scoreboard, folder: Path) -> None:
        from farm.console.summary import summary_lines

        run, history = board.run, self._history
        files.check_writable(folder / "summary.txt")
        lines = summary_lines(board, history.results(run, red_only=True), history.results(run))
        files.write(folder / "summary.txt", (f"{line.plain}\n" for line in lines))
        files.write_results(board, history, folder / "results.json", folder / "junit.xml")
        if self._order.schedule and run.parts:
            try:
                plan = plan_to_sweep(self._order.schedule.plan)
                for path in filter(None, (plan.json_file, plan.junit_file)):
                    files.check_writable(path)
                files.write_results(board, history, plan.json_file, plan.junit_file)
            except ClfarmError as error:
                _log.warning("the files that the plan of %s names were not written: %s", run.id, error)


def carry_out(commission: Commission) -> None:
    server, order = Server(commission.address), commission.order
    orders = Orders(server)
    with open_desk(server, order.run, folders.history_file()) as desk:
        if order not in orders.all():
            return  # Another's deputy finished it a moment ago.
        try:
            with History(folders.history_file()) as history:
                deputy = Deputy(commission, server, history, desk)
                board = deputy.conduct()
                _log.info("run %s is %s", order.run, board.status.name.lower())
                if order.schedule:
                    deputy.announce(board, order.schedule.name)
        except HistoryError as error:
            if not commission.give_up:
                raise
            if order.schedule:
                title = f"clfarm: {order.schedule.name} is incomplete"
                notify(
                    commission.recipients, order.schedule.name, Message(title, str(error), Status.INCOMPLETE)
                )
        orders.close(order)


def main() -> None:
    tether()
    commission = msgspec.json.decode(sys.stdin.buffer.read(), type=Commission)
    logging.basicConfig(format="%(asctime)s %(message)s")
    _log.setLevel(logging.INFO)
    logging.getLogger("suites").setLevel(logging.INFO)
    try:
        carry_out(commission)
    except Taken:
        pass  # Another `clfarm serve` was quicker.
    except ClfarmError as error:
        _log.warning("run %s stopped: %s", commission.order.run, error)
        # What is not this run's fault does not count towards giving it up.
        sys.exit(0 if isinstance(error, Superseded | ServerError) else 3)


if __name__ == "__main__":
    main()
