"""Writes a report whole or not at all."""

import os
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from farm import folders
from kernels.errors import FarmError, InputError

STANDARD_OUTPUT = Path("-")


def check_writable(path: Path) -> None:
    """Create the file's folder and check that it can be written, before a run rather than after it."""
    if path == STANDARD_OUTPUT or _is_stream(path):
        return
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file for the results")
    if path.resolve() == folders.history_file().resolve():
        raise InputError(f"{path} is the history; name another file for the results")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from None


def _is_stream(path: Path) -> bool:
    return str(path).startswith(("/dev/std", "/dev/fd/")) or path.is_fifo() or path.is_char_device()


def write(path: Path, parts: Iterable[str]) -> None:
    if path == STANDARD_OUTPUT:
        sys.stdout.writelines(parts)
        return
    stream, final = _is_stream(path), path.resolve()
    draft = path if stream else final.with_name(f".{final.name}.{os.getpid()}")
    try:
        with draft.open("a" if stream else "w", encoding="utf-8") as file:
            file.writelines(parts)
        if not stream:
            draft.replace(final)
    except OSError as error:
        raise FarmError(f"{path} cannot be written: {error.strerror}; `clfarm show` can try again") from None
    finally:
        if not stream:
            draft.unlink(missing_ok=True)
