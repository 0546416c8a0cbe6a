"""Works out what a local run lacks, and the commands that get it."""

import os
import shlex
import shutil
import subprocess
import sys
from enum import Enum
from typing import NamedTuple

from farm import folders
from farm.local.diagnostics import probe_failure
from farm.local.machine import discover
from farm.local.private_server import find_server
from kernels.errors import FarmError, InputError


class _Names(NamedTuple):
    title: str
    conda: str
    apt: str


class Need(Enum):
    SERVER = _Names("a Redis or Valkey server", "valkey-server", "redis-server")
    DRIVER = _Names("a CPU OpenCL driver", "pocl-cpu", "pocl-opencl-icd")


def needs() -> list[Need]:
    """Return what this machine lacks. A driver counts only if its device passes the probe."""
    cpus = [location for location in discover().result().locations if location.facts.kind == "cpu"]
    have = {Need.SERVER: find_server(), Need.DRIVER: any(probe_failure(cpu) is None for cpu in cpus)}
    return [need for need in Need if not have[need]]


def describe(missing: list[Need]) -> str:
    return " and ".join(need.value.title for need in missing)


def commands(missing: list[Need]) -> list[list[str]]:
    names = [need.value for need in missing]
    if conda := next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None):
        prefix = folders.tools()
        verb = "install" if (prefix / "conda-meta").is_dir() else "create"
        options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
        return [[conda, verb, *options, "--prefix", str(prefix), *(name.conda for name in names)]]
    if shutil.which("apt-get") and (os.geteuid() == 0 or shutil.which("sudo")):
        apt = [*(["sudo"] if os.geteuid() else []), "apt-get", "--quiet"]
        packages = [name.apt for name in names]
        return [[*apt, "update"], [*apt, "install", "--yes", "--no-install-recommends", *packages]]
    raise InputError(
        f"this machine lacks {describe(missing)}, and has no micromamba, mamba, conda or apt "
        "that we can use. Install Valkey or Redis, and PoCL, with its package manager"
    )


def install(steps: list[list[str]]) -> None:
    for step in steps:
        if status := subprocess.run(step, stdout=sys.stderr, check=False).returncode:
            raise FarmError(f"`{shlex.join(step)}` failed with status {status}")
    if still := needs():
        raise FarmError(f"this machine still lacks {describe(still)}; `clfarm doctor` says why")
