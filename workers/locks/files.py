"""Lock files in the temporary folder, which every user and every worker of a host can take."""

import fcntl
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from kernels.errors import ClfarmError


class LockError(ClfarmError):
    """A lock file cannot be opened, so this process could not keep out of the others' way."""


def lock_file(name: str) -> int:
    """Open the file for reading. That is enough for a lock, so it also works between users."""
    path, flags = Path(tempfile.gettempdir(), f"clfarm.{name}"), os.O_RDONLY | os.O_NOFOLLOW
    try:
        with suppress(FileExistsError):  # Plain O_CREAT is refused for another user's file in /tmp.
            created = os.open(path, flags | os.O_CREAT | os.O_EXCL, 0o644)
            os.fchmod(created, 0o644)  # Whatever the umask is.
            return created
        return os.open(path, flags)
    except OSError as error:
        raise LockError(f"cannot open the lock file {path}: {error.strerror}; remove it") from None


def try_lock(descriptor: int, how: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, how | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
