"""`clfarm setup`, `doctor` and `devices`."""

import shlex
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from typer import Exit

from farm.cli import options
from farm.cli.messages import confirm, note, warn
from kernels.errors import InputError

if TYPE_CHECKING:
    from workers.protocol import Heartbeat, Unit

T = TypeVar("T")


def setup(yes: options.Yes = False) -> None:
    """Install the server and the CPU driver that a local run lacks."""
    from farm.local import installer

    if missing := installer.needs():
        steps = installer.commands(missing)
        note(f"This machine lacks {installer.describe(missing)}. To be run:")
        for step in steps:
            note(f"  {shlex.join(step)}")
        if not (yes or confirm("Go ahead?")):
            raise InputError("nothing was installed; `clfarm setup --yes` does not ask")
        installer.install(steps)
    print("This machine is ready. Try `clfarm run smoke`.")


def with_setup_offered(action: Callable[[], T]) -> T:
    from farm.local.machine import NotSetUp

    try:
        return action()
    except NotSetUp:
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            raise
    setup()
    return action()


def doctor(farm: options.Farm = None) -> None:
    """Check server, drivers and devices, and say how to mend faults."""
    from farm.console.listings import print_check
    from farm.local.diagnostics import check_farm, check_machine

    address, faults = options.address_of(farm), 0
    for check in check_farm(address) if address else check_machine():
        print_check(check)
        faults += bool(check.remedy)
    raise Exit(1 if faults else 0)


def devices(
    farm: options.Farm = None,
    device: options.Devices = None,
    as_json: options.JsonLines = False,
) -> None:
    """List this machine's units, or the farm's."""
    from farm.model.targets import check_selectors, chosen
    from farm.reports.json_lines import device_line

    members = members_of(farm)
    if device:
        check_selectors(list(members), device)
        members = {unit: members[unit] for unit in chosen(list(members), device)}
    if as_json:
        sys.stdout.writelines(device_line(unit, heartbeat) for unit, heartbeat in members.items())
    elif members:
        from farm.console.listings import print_devices

        print_devices(list(members.items()))
    if not members:
        note(
            "the farm has no workers"
            if farm
            else "this machine has no OpenCL device; `clfarm setup` installs one"
        )


def members_of(farm: str | None) -> "dict[Unit, Heartbeat | None]":
    if address := options.address_of(farm):
        from workers.transport.roster import Roster
        from workers.transport.server import Server

        return dict(Roster(Server(address)).members())

    from farm.local.machine import all_units, discover, warn_of_drivers

    found = discover().result()
    warn_of_drivers(found, warn)
    return dict.fromkeys(all_units(found))
