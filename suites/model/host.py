"""How many cores and how much memory this process may use on its host."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

# The variable that names a folder through which its executors share parts of references.
SHARED_PRODUCTS = "CLFARM_SHARED_PRODUCTS"


def host_cores() -> int:
    return len(os.sched_getaffinity(0))


def host_memory(root: Path = Path("/")) -> int:
    """In a container or a systemd unit that is less than the machine has."""
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_cgroup_limits(root)])


def _cgroup_limits(root: Path) -> Iterator[int]:
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if controllers and "memory" not in controllers.split(","):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"  # Versions 1 and 2.
        own = PurePosixPath(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):  # No limit reads "max".
                yield int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())
