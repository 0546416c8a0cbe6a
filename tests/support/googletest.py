"""Finds googletest for the tests. As a script it fetches a missing one, into this environment alone."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

_PREFIX = Path(sys.prefix) / "googletest"
_COMPILER = [os.environ.get("CXX", "c++"), "-std=c++17"]


def _compiles(flags):
    try:
        command = [*_COMPILER, *flags, "-E", "-x", "c++", "-o", os.devnull, "-"]
        source = b"#include <gtest/gtest-message.h>"
        return subprocess.run(command, input=source, capture_output=True, check=False).returncode == 0
    except OSError:
        return False


def build(source, binary):
    """Why it cannot be built here, or nothing."""
    include, lib = ["-I", _PREFIX / "include"], ["-L", _PREFIX / "lib", f"-Wl,-rpath,{_PREFIX / 'lib'}"]
    if not _PREFIX.is_dir():
        include = lib = []
    if not _compiles(include):
        return "there is no C++ compiler with googletest; `make test` fetches it where micromamba or conda is"
    subprocess.run([*_COMPILER, *include, source, "-o", binary, *lib, "-lgtest", "-pthread"], check=True)
    return None


def fetch():
    if _PREFIX.is_dir() or _compiles([]):
        return 0
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if not (conda and shutil.which(_COMPILER[0])):
        return "the tests of gtest programs need a C++ compiler and googletest, such as libgtest-dev"
    channel = ["--override-channels", "--channel", "conda-forge"]
    return subprocess.call([conda, "create", "--yes", "--quiet", "--prefix", _PREFIX, *channel, "gtest"])


if __name__ == "__main__":
    sys.exit(fetch())
