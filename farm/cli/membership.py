"""`clfarm worker`, `drain`, `restore`, `retire`, `reserve` and `release`."""

from typing import Annotated

from typer import Argument, Option

from farm.cli import options
from farm.cli.messages import log_with_times, note, warn
from farm.cli.options import command
from farm.config.options import Options
from farm.printable import printable

Selectors = Annotated[
    list[str], Argument(metavar="SEL", help="A unit's id, a worker's name, or anything that --device takes.")
]
Reason = Annotated[str, Option(metavar="TEXT", help="Shown beside the unit.")]


@command(
    "device", "platform", "backend", "config", config="These options in TOML, and drivers and `recover`."
)
def worker(
    client: "options.Client",
    given: Options,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="By default the host's.")] = None,
    tag: Annotated[
        list[str] | None, Option("--tag", metavar="TAG", help="For --device tag:TAG. Repeatable.")
    ] = None,
    accept_kernels: Annotated[
        bool,
        Option("--accept-kernels", help="Run the packs and build options of anyone who can reach the farm."),
    ] = False,
    accept_tests: Annotated[
        bool,
        Option("--accept-tests", help="Run their Python tests too, which can do all that this user can."),
    ] = False,
    accept_builds: Annotated[
        bool, Option("--accept-builds", help="Load their --icd, --build and --env, which can do as much.")
    ] = False,
) -> None:
    """Offer this machine's devices to a farm, until stopped."""
    from farm.service.worker import run_worker

    log_with_times()
    try:
        accepted = {
            "accept_kernels": accept_kernels,
            "accept_tests": accept_tests,
            "accept_builds": accept_builds,
        }
        run_worker({**given, "farm": client.url, "name": name, "tag": tag, **accepted})
    except KeyboardInterrupt:
        note("stopped")


@command()
def drain(
    client: "options.Client",
    selectors: Selectors,
    reason: Reason = "",
    wait: Annotated[bool, Option("--wait", help="Return only when they have finished.")] = False,
) -> None:
    """Take units out of service. Each finishes the batch that it holds."""
    roster, members = client.named_members(selectors, retired=False)
    for unit, _ in members:
        roster.drain(unit, reason)
        print(printable(f"drained {unit.id}"), flush=True)
    if wait:
        from farm.client.reservations import wait_until_idle

        wait_until_idle(roster, [unit for unit, _ in members])


@command()
def restore(client: "options.Client", selectors: Selectors) -> None:
    """Take drained or retired units back into service."""
    roster, members = client.named_members(selectors, retired=True)
    for unit, heartbeat in members:
        name = printable(unit.id)
        print(f"restored {name}" if roster.restore(unit) else f"{name} was neither drained nor retired")
        if not (heartbeat.is_healthy or heartbeat.state in ("drained", "reserved")):
            warn(f"{unit.id} cannot work yet: {heartbeat.why_unavailable}")


@command()
def retire(client: "options.Client", selectors: Selectors) -> None:
    """Take units off the roster, so that sweeps no longer lack them."""
    roster, members = client.named_members(selectors, retired=True)
    for unit, _ in members:
        roster.retire(unit)
        print(printable(f"retired {unit.id}"))


@command()
def reserve(
    client: "options.Client",
    selectors: Selectors,
    duration: Annotated[str, Option("--for", metavar="DURATION", help="Such as 90m or 2d.")],
    reason: Reason = "",
) -> None:
    """Keep units for your own runs. You are CLFARM_USER, or else your login name."""
    from farm.client import reservations

    units, reservation = reservations.reserve(client, selectors, duration, reason)
    for unit in units:
        print(printable(f"reserved {unit.id}: {reservation}"))


@command()
def release(
    client: "options.Client",
    selectors: Selectors,
    force: Annotated[bool, Option("--force", help="Also end the reservations of others.")] = False,
) -> None:
    """End your reservation of units ahead of its time."""
    from farm.client import reservations

    for unit in (released := reservations.release(client, selectors, force)):
        print(printable(f"released {unit.id}"))
    if not released:
        note("none of those units is reserved")
