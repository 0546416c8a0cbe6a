"""The process in which `clfarm serve` coordinates one run. If it dies, the next resumes the run."""

import logging
import sys
import time
from contextlib import nullcontext, suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from farm import folders, output_files
from farm.history import History
from farm.history.database import HistoryError
from farm.history.previous_sweeps import PreviousSweeps
from farm.history.replication import is_whole
from farm.history.retention import forget
from farm.history.store import Superseded
from farm.model.records import Run
from farm.model.request import Request, Selection
from farm.model.scoreboard import Scoreboard
from farm.model.verdicts import Status
from farm.remote.farm_history import FarmHistory
from farm.remote.orders import Order, Orders
from farm.remote.query_server import AlreadyCoordinated, QueryServer, serve_queries
from farm.remote.schedules import plan_to_sweep
from farm.reports.result_files import write_results
from farm.runs import lifecycle
from farm.scheduler.workload import workloads_of
from farm.service.notifications import Notification, Recipient, notification_of, notify
from kernels.errors import ClfarmError, FarmError
from workers.processes import die_with_parent
from workers.transport.address import Address
from workers.transport.server import Server, ServerError

_log = logging.getLogger(__name__)


class BackgroundRunConfig(Struct, frozen=True):
    """A coordinator process's orders. They come on standard input, since they hold secrets."""

    address: Address
    order: Order
    recipients: list[Recipient]
    give_up: str = ""  # Why the run is to be ended as it stands.


class BackgroundRun:
    def __init__(
        self, config: BackgroundRunConfig, server: Server, history: History, query_server: QueryServer
    ) -> None:
        self._config, self._order, self._history = config, config.order, history
        self._connection = lifecycle.FarmConnection(server, lambda: None, query_server)

    def conduct(self) -> Scoreboard:
        order, history, server = self._order, self._history, self._connection.server
        run = FarmHistory(server, history).fetch(order.run)
        if run and run.finished:
            return lifecycle.board_of(run, history)
        if self._config.give_up:
            return self._ended(run, self._config.give_up)
        if run and is_whole(history, run):
            run = lifecycle.take_over(run, self._connection, history, _log.warning, insist=True)
        elif order.schedule:
            if run:
                with history.writing():
                    forget(history, run)
            try:
                plan = plan_to_sweep(order.schedule.plan)
                workloads = workloads_of(plan.parts, _log.warning, keep_empty=True)
            except ClfarmError as error:
                return self._ended(None, f"its plan cannot be used: {error}")
            run = lifecycle.begin(self._new(plan.whole), workloads, self._connection, history, _log.warning)
        else:
            raise FarmError(f"no history on the farm has all the cases of run {order.run}")
        _log.info("run %s has %s results to give", run.id, f"{run.expected - history.done(run):,}")
        return lifecycle.coordinate(run, self._connection, history, lambda _: nullcontext(), attended=False)

    def _new(self, request: Request) -> Run:
        order = self._order
        run = lifecycle.new_run(request, self._config.address, order.run)
        return replace(run, schedule=order.schedule.name if order.schedule else None, deadline=order.deadline)

    def _ended(self, run: Run | None, reason: str) -> Scoreboard:
        """So that the sweep before does not stand as the latest."""
        sources = (self._order.schedule.plan,) if self._order.schedule else ()
        run = run or self._new(Request(selection=Selection(sources=sources)))
        changes = PreviousSweeps(self._history, self._history.update(run)).changes()
        run = self._history.update(
            replace(run, finished=time.time(), gaps=(*run.gaps, reason), changes=changes)
        )
        return lifecycle.board_of(run, self._history)

    def announce(self, board: Scoreboard, schedule: str) -> None:
        """Leave the report and notify, unless an earlier coordinator process did."""
        folder = folders.reports() / board.run.id
        if (mark := folder / ".announced").exists():
            return
        try:
            self._report(board, folder)
            written: Path | None = folder
        except ClfarmError as error:
            _log.warning("run %s has no report: %s", board.run.id, error)
            written = None
        notify(self._config.recipients, schedule, notification_of(board, written))
        with suppress(OSError):
            mark.touch()

    def _report(self, board: Scoreboard, folder: Path) -> None:
        from farm.console.summary import summary_lines

        run, history = board.run, self._history
        output_files.check_writable(folder / "summary.txt")
        lines = summary_lines(board, history.results(run, red_only=True), history.results(run))
        output_files.write(folder / "summary.txt", (f"{line.plain}\n" for line in lines))
        write_results(board, history, folder / "results.json", folder / "junit.xml")
        if self._order.schedule and run.parts:
            try:
                plan = plan_to_sweep(self._order.schedule.plan)
                for path in filter(None, (plan.json_file, plan.junit_file)):
                    output_files.check_writable(path)
                write_results(board, history, plan.json_file, plan.junit_file)
            except ClfarmError as error:
                _log.warning("the files that the plan of %s names were not written: %s", run.id, error)


def execute_order(config: BackgroundRunConfig) -> None:
    server, order = Server(config.address), config.order
    orders = Orders(server)
    with serve_queries(server, order.run, folders.history_file()) as query_server:
        if order not in orders.all():
            return  # Another's coordinator process finished it a moment ago.
        try:
            with History(folders.history_file()) as history:
                background_run = BackgroundRun(config, server, history, query_server)
                board = background_run.conduct()
                _log.info("run %s is %s", order.run, board.status.name.lower())
                if order.schedule:
                    background_run.announce(board, order.schedule.name)
        except HistoryError as error:
            if not config.give_up:
                raise
            if order.schedule:
                title = f"clfarm: {order.schedule.name} is incomplete"
                notify(
                    config.recipients, order.schedule.name, Notification(title, str(error), Status.INCOMPLETE)
                )
        orders.close(order)


def main() -> None:
    die_with_parent()
    config = msgspec.json.decode(sys.stdin.buffer.read(), type=BackgroundRunConfig)
    logging.basicConfig(format="%(asctime)s %(message)s")
    _log.setLevel(logging.INFO)
    logging.getLogger("suites").setLevel(logging.INFO)
    try:
        execute_order(config)
    except AlreadyCoordinated:
        pass  # Another `clfarm serve` was quicker.
    except ClfarmError as error:
        _log.warning("run %s stopped: %s", config.order.run, error)
        # What is not this run's fault does not count towards giving it up.
        sys.exit(0 if isinstance(error, Superseded | ServerError) else 3)


if __name__ == "__main__":
    main()
