"""`clfarm serve` and `clfarm schedule`."""

import sys
import time
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from farm.cli import options
from farm.cli.messages import note, warn
from farm.cli.past_runs import open_history
from kernels.errors import FarmError, InputError

Name = Annotated[str, Argument(metavar="NAME", help="The schedule's name, such as nightly.")]


def serve(
    farm: options.Farm = None,
    notify: Annotated[
        Path | None, Option(metavar="FILE", help="apprise URLs to tell of each sweep, one a line.")
    ] = None,
    metrics: Annotated[
        str | None, Option(metavar="[HOST:]PORT", help="Answer Prometheus there. By default on 127.0.0.1.")
    ] = None,
) -> None:
    """Be the farm's standing coordinator. It keeps the history, and runs sweeps and detached runs."""
    import logging

    from farm import folders
    from farm.service import daemon
    from farm.service.notifications import read_recipients

    logging.basicConfig(format="%(asctime)s %(message)s", force=True)
    if notify and ":/" in str(notify):
        raise InputError(
            "--notify takes a file of URLs, since every user of a machine can read a command line"
        )
    server, recipients = options.server_of(farm, "`clfarm serve`"), read_recipients(notify)
    if metrics:
        from farm.service.metrics import export

        note(f"metrics are at {export(server, metrics)}")
    try:
        daemon.serve(
            server, recipients, lambda: note(f"serving {server.address} from {folders.history_file()}")
        )
    except KeyboardInterrupt:
        note("stopped")


def add(
    name: Name,
    plan: Annotated[Path, Argument(metavar="PLAN", help="Its path on the machine of `clfarm serve`.")],
    cron: Annotated[str, Option(metavar="EXPR", help="MINUTE HOUR DAY MONTH WEEKDAY, such as '30 2 * * *'.")],
    timezone: Annotated[
        str | None, Option("--timezone", "--tz", metavar="ZONE", help="By default this machine's.")
    ] = None,
    deadline: Annotated[
        str | None, Option(metavar="TIME", help="End a sweep as incomplete after so long, such as 6h.")
    ] = None,
    farm: options.Farm = None,
) -> None:
    """Add a schedule, or replace the one of that name."""
    from farm.remote import schedules
    from farm.remote.farm_history import NO_SERVE, FarmHistory
    from farm.remote.orders import Orders
    from farm.remote.queries import CheckPlan
    from farm.scheduler.workload import workloads_of

    server = options.server_of(farm, "a schedule")
    zone = timezone or _own_timezone()
    schedule = schedules.Schedule(
        name=name, plan=str(plan.absolute()), cron=cron, timezone=zone, deadline=deadline
    )
    schedules.check(schedule, time.time())
    with open_history() as history:
        farm_history = FarmHistory(server, history)
        daemons = farm_history.daemons()
        if plan.exists() or not daemons:
            workloads_of(schedules.plan_to_sweep(schedule.plan).parts, warn)
        if daemons:
            try:
                farm_history.ask_daemons(CheckPlan(schedule.plan), None)
            except FarmError as error:
                raise InputError(f"{error}. A sweep reads its plan on that machine") from None
        else:
            warn(f"{NO_SERVE}, and nothing fires until one is")
    replaced = Orders(server).add_schedule(schedule, now := server.time())
    first = datetime.fromtimestamp(next(schedules.slots(schedule, now)), schedules.zone_of(schedule))
    print(f"{'replaced' if replaced else 'added'} {name}; it next fires at {first:%Y-%m-%d %H:%M} {zone}")


def _own_timezone() -> str:
    import tzlocal

    try:
        return tzlocal.get_localzone_name() or "UTC"
    except (LookupError, ValueError):
        raise InputError(
            "this machine's time zone has no name; give --timezone, such as Europe/Oslo"
        ) from None


def list_schedules(farm: options.Farm = None, as_json: options.JsonLines = False) -> None:
    """List the schedules, and when each fires next."""
    import msgspec

    from farm.console.listings import print_schedules
    from farm.remote.farm_history import NO_SERVE
    from farm.remote.orders import Orders
    from farm.remote.presence import list_peers
    from farm.remote.schedules import slots, zone_of
    from farm.reports.json_lines import line

    server = options.server_of(farm, "a schedule")
    orders, rows = Orders(server), []
    running = {order.field: order.run for order in orders.all()}
    for schedule in orders.schedules():
        slot = next(slots(schedule, orders.fired(schedule)), None)
        when = slot and datetime.fromtimestamp(slot, zone_of(schedule)).isoformat()
        rows.append({**msgspec.structs.asdict(schedule), "next": when, "running": running.get(schedule.name)})
    if not rows:
        note("the farm has no schedules; `clfarm schedule add` makes one")
        return
    if as_json:
        sys.stdout.writelines(map(line, rows))
    else:
        print_schedules(rows)
    if all(peer.run for peer in list_peers(server)):
        warn(f"{NO_SERVE}, and nothing fires until one is")


def run_now(name: Name, farm: options.Farm = None) -> None:
    """Start a sweep now, and print its id. The schedule's slots are not affected."""
    from farm.remote.farm_history import NO_SERVE, FarmHistory
    from farm.remote.orders import Orders, sweep_order
    from farm.remote.queries import ListRuns

    server = options.server_of(farm, "a schedule")
    orders = Orders(server)
    if not (schedule := next((stored for stored in orders.schedules() if stored.name == name), None)):
        raise InputError(f"no schedule is named {name}; `clfarm schedule list` lists them")
    with open_history() as history:
        farm_history = FarmHistory(server, history)
        if not farm_history.daemons():
            raise FarmError(f"{NO_SERVE} to run it")
        if farm_history.is_ordered(name) or not orders.place(order := sweep_order(schedule, server.time())):
            raise InputError(f"a sweep of {name} is running already; `clfarm watch {name}` follows it")
        # So that the next command of a script finds it under the schedule's name.
        while order in orders.all() and not farm_history.listing(ListRuns(1, order.run, name)):
            time.sleep(0.2)
    print(order.run)
    note(f"`clfarm watch {name}` follows it")


def remove(name: Name, farm: options.Farm = None) -> None:
    """Remove a schedule. Its sweeps stay in history, and one that is running goes on."""
    from farm.remote.orders import Orders

    if not Orders(options.server_of(farm, "a schedule")).remove_schedule(name):
        raise InputError(f"no schedule is named {name}; `clfarm schedule list` lists them")
    print(f"removed {name}")
