"""Where the farm's password comes from, and how it is kept out of the list of processes."""

import os
import re
import sys
from pathlib import Path
from urllib.parse import unquote

_URL = re.compile(
    r"((?:--farm=)?(?:rediss?|valkeys?|unix|redis\+socket)://[^:/?#]*):([^/?#]+)(@.*)", re.IGNORECASE
)


def password(file: str | None = None) -> str:
    from kernels.textfile import read_text

    if given := os.environ.get("CLFARM_PASSWORD"):
        return given
    name = os.environ.get("CLFARM_PASSWORD_FILE") or file
    return read_text(Path(name)).strip("\n") if name else ""


def hide_from_process_list() -> None:
    """If an argument holds a password, start again with that in the environment."""
    for index, argument in enumerate(sys.orig_argv):
        if parts := _URL.fullmatch(argument):
            arguments = [*sys.orig_argv[:index], parts[1] + parts[3], *sys.orig_argv[index + 1 :]]
            os.execve(sys.executable, arguments, {**os.environ, "CLFARM_PASSWORD": unquote(parts[2])})
