"""Tells the fault of a case from the fault of its device, and tries to recover the device."""

import logging
import subprocess
import time
from collections.abc import Sequence

from msgspec.structs import replace

from kernels.errors import DriverError
from suites.programs.program import filled
from workers import processes
from workers.device.supervisor import Supervisor
from workers.protocol import FAILURES, DeviceLocation, Report, Unit

_RECOVER_SECONDS = 300.0  # How long the owner's command may take, and how long until it may run again.
# No fault in a kernel raises these. An operator does, or a host that is short of memory.
_SENT_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP")

_log = logging.getLogger(__name__)


def confirm_failure(report: Report, supervisor: Supervisor) -> tuple[Report, str]:
    """Probe the unit after a failure, and void the report if need be. Also return the probe's error."""
    if report.finding.outcome not in FAILURES:
        return report, ""
    try:
        sound = supervisor.probe()
    except DriverError as error:
        return replace(report, void=f"the unit then failed its probe: {error}"), str(error)
    if not sound:
        return replace(report, void="its executor then failed the probe, which a new one passed"), ""
    if report.evidence and report.evidence.signal in _SENT_FROM_OUTSIDE:
        victim = "program" if report.finding.build else "executor"
        return replace(report, void=f"its {victim} was ended from outside, by {report.evidence.signal}"), ""
    return report, ""


class Recovery:
    """The owner's `recover` command, for one unit."""

    def __init__(self, command: Sequence[str], unit: Unit, location: DeviceLocation) -> None:
        self._unit, self._tried = unit, -_RECOVER_SECONDS
        self._command = [filled(word, location.index, unit.id) for word in command]

    @property
    def is_due(self) -> bool:
        return bool(self._command) and time.monotonic() - self._tried >= _RECOVER_SECONDS

    def succeeded(self) -> None:
        """Note that the unit is back, so that its next fault runs the command at once."""
        self._tried = -_RECOVER_SECONDS

    def run(self) -> str:
        """Run the command. Return how it went wrong, or an empty string."""
        _log.warning("running %s for %s", self._command[0], self._unit.id)
        try:
            command = subprocess.Popen(self._command, stdin=subprocess.DEVNULL, start_new_session=True)
        except OSError as error:
            ending = f"could not start: {error.strerror}"
        else:
            processes.wait(command, _RECOVER_SECONDS)
            ending = processes.describe_exit(command.returncode) if command.returncode != 0 else ""
            processes.kill(command)
        self._tried = time.monotonic()
        return ending and f"`recover` {ending}"
