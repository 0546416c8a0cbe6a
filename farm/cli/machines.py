"""`clfarm setup`, `doctor` and `devices`."""

import shlex
import sys
from collections.abc import Callable
from typing import TypeVar

from typer import Exit

from farm.cli import options
from farm.cli.messages import confirm, note
from farm.cli.options import command
from farm.config.options import Options
from kernels.errors import InputError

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


@command()
def doctor(client: "options.Client") -> None:
    """Check server, drivers and devices, and say how to mend faults."""
    from farm.console.listings import print_check
    from farm.local.diagnostics import check_farm, check_machine

    has_faults = False
    for check in check_farm(client.address) if client.address else check_machine():
        print_check(check)
        has_faults |= bool(check.remedy)
    raise Exit(1 if has_faults else 0)


@command("device")
def devices(client: "options.Client", given: Options, as_json: options.JsonLines = False) -> None:
    """List this machine's units, or the farm's."""
    from farm.console.listings import print_devices
    from farm.reports.json_lines import device_line

    if not (units := client.units(given.get("device", ()))):
        no_device = "this machine has no OpenCL device; `clfarm setup` installs one"
        note("the farm has no workers" if client.url else no_device)
    elif as_json:
        sys.stdout.writelines(device_line(unit, heartbeat) for unit, heartbeat in units.items())
    else:
        print_devices(list(units.items()))
