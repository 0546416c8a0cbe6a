"""`clfarm serve` and `clfarm schedule`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from farm.cli import options
from farm.cli.messages import log_with_times, note
from farm.cli.options import command
from farm.cli.web import PublicUrl
from farm.config.listening import Place
from farm.config.options import Options
from kernels.errors import InputError

Name = Annotated[str, Argument(metavar="NAME", help="The schedule's name, such as nightly.")]


@command()
def serve(
    client: "options.Client",
    notify: Annotated[
        Path | None, Option(metavar="FILE", help="apprise URLs to tell of each sweep, one a line.")
    ] = None,
    metrics: Annotated[
        str | None, Option(metavar="[HOST:]PORT", help="Answer Prometheus there. By default on 127.0.0.1.")
    ] = None,
    web: Annotated[
        str | None, Option(metavar="[HOST:]PORT", help="Serve the dashboard there. By default on 127.0.0.1.")
    ] = None,
    web_url: PublicUrl = None,
    allow_builds: Annotated[
        list[Path] | None, Option(metavar="DIR", help="A sweep's icd and build may lie in here. Repeatable.")
    ] = None,
    allow_command: Annotated[
        list[str] | None, Option(metavar="FILE", help="A plan's prepare may run this. Repeatable.")
    ] = None,
) -> None:
    """Be the farm's standing coordinator. It keeps the history, and runs sweeps and detached runs."""
    from farm.service import daemon, notifications
    from farm.service.preparation import Allowed
    from farm.web.listener import listen
    from farm.web.server import WebProcess

    log_with_times()
    if notify and ":/" in str(notify):
        raise InputError("--notify takes a file of URLs, since any user of a machine can read a command line")
    server, recipients = client.require_server("`clfarm serve`"), notifications.read_recipients(notify)
    allowed = Allowed.of(allow_builds or (), allow_command or ())
    if metrics:
        from farm.service.metrics import export

        note(f"metrics are at {export(server, metrics)}")
    if web_url and not web:
        raise InputError("--web-url is the address of the dashboard, so it goes with --web")
    if listener := web and listen(Place.parse(web, "--web"), web_url):
        note(listener.announcement)
    try:
        daemon.serve(server, recipients, allowed, WebProcess(listener, server.address) if listener else None)
    except KeyboardInterrupt:
        note("stopped")


@command()
def add(
    client: "options.Client",
    name: Name,
    plan: Annotated[Path, Argument(metavar="PLAN", help="Its path on the machine of `clfarm serve`.")],
    cron: Annotated[str, Option(metavar="EXPR", help="MINUTE HOUR DAY MONTH WEEKDAY, such as '30 2 * * *'.")],
    timezone: Annotated[
        str | None, Option("--timezone", "--tz", metavar="ZONE", help="By default this machine's.")
    ] = None,
    deadline: Annotated[
        str | None, Option(metavar="TIME", help="End a sweep as incomplete after so long, such as 6h.")
    ] = None,
) -> None:
    """Add a schedule, or replace the one of that name."""
    from farm.remote.schedules import Schedule

    sweeps, zone = client.sweeps, timezone or _own_timezone()
    schedule = Schedule(name=name, plan=str(plan.absolute()), cron=cron, timezone=zone, deadline=deadline)
    replaced, first = sweeps.add(schedule)
    print(f"{'replaced' if replaced else 'added'} {name}; it next fires at {first:%Y-%m-%d %H:%M} {zone}")


def _own_timezone() -> str:
    import tzlocal

    try:
        return tzlocal.get_localzone_name() or "UTC"
    except (LookupError, ValueError):
        raise InputError(
            "this machine's time zone has no name; give --timezone, such as Europe/Oslo"
        ) from None


@command()
def list_schedules(client: "options.Client", as_json: options.JsonLines = False) -> None:
    """List the schedules, and when each fires next."""
    from farm.console.listings import print_schedules
    from farm.reports.json_lines import line

    if not (rows := client.sweeps.rows()):
        note("the farm has no schedules; `clfarm schedule add` makes one")
    elif as_json:
        sys.stdout.writelines(line(**row) for row in rows)
    else:
        print_schedules(rows)


@command("label")
def run_now(client: "options.Client", given: Options, name: Name) -> None:
    """Start a sweep now, and print its id. The schedule's slots are not affected."""
    print(client.sweeps.run_now(name, given.get("label", ())))
    note(f"`clfarm watch {name}` follows it")


@command()
def pause(client: "options.Client", name: Name) -> None:
    """Keep a schedule from firing. A sweep that is running goes on, and `schedule run` still works."""
    client.sweeps.set_paused(name, True)
    print(f"paused {name}")


@command()
def resume(client: "options.Client", name: Name) -> None:
    """Let a paused schedule fire again, from its next slot on."""
    client.sweeps.set_paused(name, False)
    print(f"resumed {name}")


@command()
def remove(client: "options.Client", name: Name) -> None:
    """Remove a schedule. Its sweeps stay in history, and one that is running goes on."""
    client.sweeps.remove(name)
    print(f"removed {name}")
