"""Gets a sweep's build, within what the hub's owner allows."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from msgspec import Struct

from farm.config.plans import RunPlan, key_values
from kernels.errors import FarmError, InputError
from suites.programs.messages import with_cause
from workers import processes

_LABEL = re.compile(r"[\w.-]+=\S.*")  # Any other line is the command's own business.
_SECONDS = 4 * 3600.0  # For a sweep without a deadline.


class Allowed(Struct, frozen=True):
    """Anyone who can reach the farm can schedule any plan that lies on the hub. Paths are resolved."""

    folders: tuple[str, ...] = ()  # In which `icd` and `build` may lie.
    commands: tuple[str, ...] = ()  # The executables that `prepare` may name.

    @classmethod
    def of(cls, folders: Sequence[Path], commands: Sequence[str]) -> Self:
        if missing := [folder for folder in folders if not folder.is_dir()]:
            raise InputError(f"--allow-builds {missing[0]}: no such folder")
        if unknown := [command for command in commands if not shutil.which(command)]:
            raise InputError(f"--allow-command {unknown[0]}: no such executable")
        return cls(tuple(map(os.path.realpath, folders)), tuple(map(_executable, commands)))

    def check(self, plan: RunPlan) -> None:
        if (command := plan.options.get("prepare")) and _executable(command[0]) not in self.commands:
            raise InputError(
                f"prepare: the hub runs {command[0]} only if `clfarm serve --allow-command` names it"
            )
        for path in (path for part in plan.parts for path in (part.icd, part.build) if path):
            if not any(Path(os.path.realpath(path)).is_relative_to(folder) for folder in self.folders):
                raise InputError(f"{path} is in no folder that `clfarm serve --allow-builds` names")


def _executable(word: str) -> str:
    return os.path.realpath(shutil.which(word) or word)


def prepared(
    command: Sequence[str], folder: Path, labels: dict[str, str], seconds: float | None
) -> dict[str, str]:
    """Run a plan's `prepare`, and return the labels that it prints. It gets the sweep's as variables."""
    given = {f"CLFARM_LABEL_{key.upper().replace('-', '_')}": value for key, value in labels.items()}
    with (
        tempfile.TemporaryFile("w+", errors="replace") as output,
        tempfile.TemporaryFile("w+", errors="replace") as errors,
    ):
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=processes.without_secrets(os.environ) | given,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise FarmError(f"prepare: {command[0]} cannot start: {error}") from None
        processes.wait(process, seconds or _SECONDS)
        status = process.returncode
        processes.kill(process)
        for stream in (output, errors):
            stream.seek(0)
        if status != 0:
            raise FarmError(
                with_cause(f"prepare: {command[0]} {processes.describe_exit(status)}", errors.read()[-2000:])
            )
        return key_values((line.strip() for line in output if _LABEL.fullmatch(line.strip())), "prepare")
