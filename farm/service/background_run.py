"""The process in which `clfarm serve` coordinates one run. If it dies, the next resumes the run."""

import logging
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from farm import added_cases, folders, output_files
from farm.config.plans import RunPlan
from farm.console.summary import summary_lines
from farm.history import History
from farm.history.database import HistoryError
from farm.history.previous_sweeps import PreviousSweeps
from farm.history.replication import is_whole
from farm.history.retention import forget
from farm.history.store import Superseded
from farm.history.totals import board_of
from farm.model.records import Gate, Run
from farm.model.request import Request, Selection
from farm.model.scoreboard import Scoreboard
from farm.model.verdicts import Status
from farm.printable import TimedLogFormatter
from farm.remote.farm_history import FarmHistory
from farm.remote.orders import Order, Orders
from farm.remote.query_server import AlreadyCoordinated, serve_queries
from farm.remote.schedules import plan_to_sweep
from farm.reports.result_files import ResultFiles
from farm.runs.gates import NoReference, gate_of
from farm.runs.launcher import Launcher, new_run
from farm.runs.slowdowns import with_slowdowns
from farm.scheduler.workload import Workload, workloads_of
from farm.service.notifications import Notification, Recipient, notification_of, notify
from farm.service.preparation import Allowed, prepared
from farm.triage.groups import Group
from farm.triage.origins import traced_groups
from kernels.errors import ClfarmError, FarmError
from workers.processes import die_with_parent
from workers.transport.address import Address
from workers.transport.server import Server, ServerError

_log = logging.getLogger(__name__)


class BackgroundRunConfig(Struct, frozen=True):
    """What `clfarm serve` sends on standard input, since the address and recipients hold secrets."""

    address: Address
    order: Order
    recipients: list[Recipient]
    allowed: Allowed
    web_url: str  # Of the dashboard, if there is one.
    give_up: str = ""  # Why the run is to be ended as it stands.


class _Unusable(Exception):
    """A sweep cannot begin, for a reason that lies in its plan."""


class BackgroundRun:
    def __init__(self, config: BackgroundRunConfig, launcher: Launcher) -> None:
        self._config, self._order = config, config.order
        self._launcher, self._history = launcher, launcher.history

    def coordinate(self) -> Scoreboard:
        order, history = self._order, self._history
        run = FarmHistory(self._launcher.server, history).fetch(order.run)
        if run and run.finished:
            return board_of(run, history)
        if self._config.give_up:
            return self._end(run, self._config.give_up)
        if run and is_whole(history, run):
            self._launcher.user = run.user
            run = self._launcher.take_over(run, insist=True)
        elif order.schedule:
            if run:
                with history.writing():
                    forget(history, run)
            try:
                run = self._begin(order.schedule.plan)
            except _Unusable as error:
                return self._end(None, f"its plan cannot be used: {error}")
        else:
            raise FarmError(f"no history on the farm has all the cases of run {order.run}")
        _log.info("run %s has %s results to give", run.id, f"{run.expected - history.done(run):,}")
        return self._launcher.coordinate(run, attended=False, conclude=with_slowdowns)

    def _begin(self, path: str) -> Run:
        order, allowed = self._order, self._config.allowed
        try:
            allowed.check(plan := plan_to_sweep(path, order.labels))
            if command := plan.options.get("prepare"):
                seconds = order.deadline and max(1.0, order.deadline - time.time())
                labels = prepared(command, Path(path).parent, order.labels, seconds) | order.labels
                allowed.check(plan := plan_to_sweep(path, labels))  # It may have changed the plan, or a link.
            workloads = workloads_of(plan.parts, keep_empty=True)
            run = replace(self._new(plan.whole, workloads), gate=self._gate(plan))
            run = replace(run, parts=tuple(map(self._launcher.with_build, run.parts)))
        except (ServerError, HistoryError):
            raise
        except ClfarmError as error:
            raise _Unusable(error) from None
        return added_cases.begin(self._launcher, run, workloads, folders.reports() / order.run / "fuzz.toml")

    def _gate(self, plan: RunPlan) -> Gate:
        """The first sweep of a schedule has none before it to be held against."""
        try:
            return gate_of(plan.options, self._launcher.lookup)
        except NoReference:
            if plan.options["against"] != self._order.field:
                raise
            return gate_of({**plan.options, "against": None}, self._launcher.lookup)

    def _new(self, request: Request, workloads: Sequence[Workload] = ()) -> Run:
        order, run = self._order, new_run(request, self._config.address, workloads)
        schedule = order.schedule.name if order.schedule else None
        return replace(run, id=order.run, schedule=schedule, deadline=order.deadline)

    def _end(self, run: Run | None, reason: str) -> Scoreboard:
        """Store the run as incomplete, so that the sweep before it does not pass for the latest."""
        sources = (self._order.schedule.plan,) if self._order.schedule else ()
        run = run or self._new(Request(selection=Selection(sources=sources), labels=self._order.labels))
        changes = PreviousSweeps(self._history, self._history.update(run)).changes()
        run = replace(run, finished=time.time(), gaps=(*run.gaps, reason), changes=changes)
        return board_of(self._history.update(run), self._history)

    def announce(self, board: Scoreboard, schedule: str) -> None:
        """Write the report and send the notifications, unless an earlier process did."""
        folder = folders.reports() / board.run.id
        if (mark := folder / ".announced").exists():
            return
        try:
            self._report(board, folder)
            written: Path | None = folder
        except ClfarmError as error:
            _log.warning("run %s has no report: %s", board.run.id, error)
            written = None
        if self._config.recipients:
            message = notification_of(board, self._groups(board.run), written, self._config.web_url)
            notify(self._config.recipients, schedule, message)
        with suppress(OSError):
            mark.touch()

    def _groups(self, run: Run) -> list[Group]:
        try:
            return traced_groups(run, self._launcher.lookup)
        except ClfarmError as error:
            _log.warning("the failures of run %s were not sorted: %s", run.id, error)
            return []

    def _report(self, board: Scoreboard, folder: Path) -> None:
        run, history, lookup = board.run, self._history, self._launcher.lookup
        output_files.check_writable(folder / "summary.txt")
        lines = summary_lines(board, history)
        output_files.write(folder / "summary.txt", (f"{line.plain}\n" for line in lines))
        ResultFiles(folder / "results.json", folder / "junit.xml").write(board, lookup)
        if self._order.schedule and run.parts:
            try:
                ResultFiles.checked(plan_to_sweep(self._order.schedule.plan).options).write(board, lookup)
            except ClfarmError as error:
                _log.warning("the files that the plan of %s names were not written: %s", run.id, error)


def execute_order(config: BackgroundRunConfig) -> None:
    server, order = Server(config.address), config.order
    orders = Orders(server)
    with serve_queries(server, order.run, folders.history_file()) as query_server:
        if order not in orders.all():
            return  # Another's coordinator process finished it a moment ago.
        try:
            with History() as history:
                background_run = BackgroundRun(
                    config, Launcher(server, history, query_server=query_server, user="")
                )
                board = background_run.coordinate()
                _log.info("run %s is %s", order.run, board.status.name.lower())
                if order.schedule:
                    background_run.announce(board, order.schedule.name)
        except HistoryError as error:
            if not config.give_up:
                raise
            if order.schedule:
                title = f"clfarm: {order.schedule.name} is incomplete"
                notification = Notification(title, str(error), Status.INCOMPLETE)
                notify(config.recipients, order.schedule.name, notification)
        orders.close(order)


def main() -> None:
    die_with_parent()
    config = msgspec.json.decode(sys.stdin.buffer.read(), type=BackgroundRunConfig)
    handler = logging.StreamHandler()
    handler.setFormatter(TimedLogFormatter())
    logging.basicConfig(handlers=[handler])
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
