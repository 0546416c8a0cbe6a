"""`clfarm worker`, `drain`, `restore` and `retire`."""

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
    reason: Annotated[str, Option(metavar="TEXT", help="Shown beside the unit.")] = "",
) -> None:
    """Take units out of service. Each finishes the batch that it holds."""
    roster, members = client.named_members(selectors, retired=False)
    for unit, _ in members:
        roster.drain(unit, reason)
        print(printable(f"drained {unit.id}"))


@command()
def restore(client: "options.Client", selectors: Selectors) -> None:
    """Take drained or retired units back into service."""
    roster, members = client.named_members(selectors, retired=True)
    for unit, heartbeat in members:
        name = printable(unit.id)
        print(f"restored {name}" if roster.restore(unit) else f"{name} was neither drained nor retired")
        if not (heartbeat.is_healthy or heartbeat.state == "drained"):
            warn(f"{unit.id} cannot work yet: {heartbeat.why_unavailable}")


@command()
def retire(client: "options.Client", selectors: Selectors) -> None:
    """Take units off the roster, so that sweeps no longer lack them."""
    roster, members = client.named_members(selectors, retired=True)
    for unit, _ in members:
        roster.retire(unit)
        print(printable(f"retired {unit.id}"))
