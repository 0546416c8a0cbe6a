"""Spares a local run the discovery of devices, where the one before it has just made it."""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from farm import __version__, folders
from farm.local.machine import discover
from workers.host.device_discovery import DiscoveredDevices, fingerprint, host_name
from workers.protocol import MALFORMED, DeviceLocation

_FORMAT = 1
_KEPT_SECONDS = 600
_SHELL_VARIABLES = ("_", "OLDPWD", "PWD", "SHLVL")


class _Record(Struct, frozen=True):
    format: int
    setting: str
    locations: list[DeviceLocation]


def _setting() -> str:
    """A hash of all that is known to change what the drivers list. Each executor checks its device too."""
    environment = sorted(item for item in os.environ.items() if item[0] not in _SHELL_VARIABLES)
    nodes = sorted(str(node) for pattern in ("nvidia*", "dri/*") for node in Path("/dev").glob(pattern))
    facts = (__version__, host_name(), os.sched_getaffinity(0), fingerprint([folders.tools()]))
    return hashlib.sha256(ascii((facts, environment, nodes)).encode()).hexdigest()


def recent_or_discovered() -> Callable[[], DiscoveredDevices]:
    """A discovery starts at once, if one is needed. The function waits for it."""
    path, setting = folders.caches() / "devices.json", _setting()
    with suppress(OSError, *MALFORMED):
        record = msgspec.json.decode(path.read_bytes(), type=_Record)
        is_recent = 0 <= time.time() - path.stat().st_mtime < _KEPT_SECONDS
        if is_recent and (record.format, record.setting) == (_FORMAT, setting):
            return lambda: DiscoveredDevices(record.locations, {})
    discovery = discover()

    def result() -> DiscoveredDevices:
        found = discovery.result()
        with suppress(OSError):
            if found.locations and not found.problems:  # A driver may work the next time.
                path.write_bytes(msgspec.json.encode(_Record(_FORMAT, setting, found.locations)))
        return found

    return result
