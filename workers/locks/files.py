"""Lock files in the temporary folder, which every user and every worker of a host can take."""

import fcntl
import os
import tempfile
from pathlib import Path


def lock_file(name: str) -> int:
    """Reading is enough for a lock, so it works between users too."""
    path = Path(tempfile.gettempdir(), f"clfarm.{name}")
    for flags in (0, os.O_CREAT):  # Linux refuses O_CREAT on another user's file in /tmp.
        try:
            return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | flags, 0o644)
        except OSError:
            continue
    descriptor, private = tempfile.mkstemp()
    Path(private).unlink()
    return descriptor


def try_lock(descriptor: int, how: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, how | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
