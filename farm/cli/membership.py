"""`clfarm worker`, `drain`, `restore` and `retire`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from farm.cli import options
from farm.cli.messages import note, warn
from kernels.errors import InputError

if TYPE_CHECKING:
    from workers.transport.roster import Member, Roster

Selectors = Annotated[
    list[str], Argument(metavar="SEL", help="A unit's id, a worker's name, or anything that --device takes.")
]


def worker(
    farm: options.Farm = None,
    device: options.Devices = None,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="By default the host's.")] = None,
    tag: Annotated[
        list[str] | None, Option("--tag", metavar="TAG", help="For --device tag:TAG. Repeatable.")
    ] = None,
    accept_kernels: Annotated[
        bool,
        Option("--accept-kernels", help="Run the packs and build options of anyone who can reach the farm."),
    ] = False,
    platform: options.Platform = "",
    backend: options.Backends = None,
    config: Annotated[
        Path | None,
        Option(metavar="FILE", help="These options in TOML, and drivers, variables and `recover`."),
    ] = None,
) -> None:
    """Offer this machine's devices to a farm, until stopped."""
    import logging

    from msgspec.structs import replace

    from farm.config.worker_config import read_config
    from farm.service.worker import offer_devices

    logging.basicConfig(format="%(asctime)s %(message)s", force=True)
    lists = {"device": tuple(device or ()), "tag": tuple(tag or ()), "backend": tuple(backend or ())}
    typed = {"farm": farm, "name": name, "accept_kernels": accept_kernels, "platform": platform, **lists}
    settings = replace(read_config(config), **{key: value for key, value in typed.items() if value})
    folder = config.parent if config and not farm else None
    if not (address := options.address_of(settings.farm, settings.password_file, folder)):
        raise InputError("a worker needs a farm: give --farm URL, or set CLFARM_URL")
    settings.export()
    try:
        offer_devices(address, settings.worker(), settings.device, note, warn)
    except KeyboardInterrupt:
        note("stopped")


def drain(
    selectors: Selectors,
    reason: Annotated[str, Option(metavar="TEXT", help="Shown beside the unit.")] = "",
    farm: options.Farm = None,
) -> None:
    """Take units out of service. Each finishes the batch that it holds."""
    roster, members = _named(selectors, farm, retired=False)
    for unit, _ in members:
        roster.drain(unit, reason)
        print(f"drained {unit.id}")


def restore(selectors: Selectors, farm: options.Farm = None) -> None:
    """Take drained or retired units back into service."""
    from workers.protocol import UnitState

    roster, members = _named(selectors, farm, retired=True)
    for unit, heartbeat in members:
        print(f"restored {unit.id}" if roster.restore(unit) else f"{unit.id} was neither drained nor retired")
        if not (heartbeat.is_healthy or heartbeat.state is UnitState.DRAINED):
            warn(f"{unit.id} cannot work yet: {heartbeat.why_unavailable}")


def retire(selectors: Selectors, farm: options.Farm = None) -> None:
    """Take units off the roster, so that sweeps no longer lack them."""
    roster, members = _named(selectors, farm, retired=True)
    for unit, _ in members:
        roster.retire(unit)
        print(f"retired {unit.id}")


def _named(selectors: list[str], farm: str | None, retired: bool) -> "tuple[Roster, list[Member]]":
    from farm.model.targets import check_selectors, matching
    from workers.transport.roster import Roster

    roster = Roster(options.server_of(farm, "this command"))
    members = roster.members(retired)
    everyone = [member.unit for member in members]
    check_selectors(everyone, selectors, option="")
    # Retiring lab1 must not take lab10 along.
    named = {
        unit
        for selector in selectors
        for unit in [u for u in everyone if u.worker.casefold() == selector.casefold()]
        or matching(everyone, selector)
    }
    return roster, [member for member in members if member.unit in named]
