"""A worker's own program on one unit: finds its files, hashes them and starts it."""

import hashlib
import marshal
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from kernels.errors import ClfarmError
from suites.programs import gtest
from suites.programs.program import ExternalProgram, command_line
from workers import processes
from workers.progress import TICK_SECONDS, Progress
from workers.protocol import DeviceLocation, Unit

_REAPER = Path(__file__).with_name("reaper.py")
_END_SECONDS = 2.0  # A process that is stuck in a driver may never go.
_CHUNK = 1 << 20


class ProgramUnusable(ClfarmError):
    """The program cannot be started on this worker."""


def files_of(program: ExternalProgram) -> list[Path]:
    """Return the program's executable, the files that its command names, and the files of `build`."""
    folder, (first, *rest) = Path(program.folder), program.command
    if not folder.is_dir():
        raise ProgramUnusable(
            f"the program {program.name} is to run in {folder}, and there is no such folder"
        )
    found = shutil.which(str(folder / first) if "/" in first else first, path=program.env.get("PATH"))
    if not found:
        problem = "is not executable" if (folder / first).is_file() else "is missing"
        raise ProgramUnusable(f"the program {program.name} cannot start, since {first} {problem}")
    named = [folder / word for word in rest if os.path.isfile(folder / word)]  # noqa: PTH113  It never raises.
    return list(dict.fromkeys((Path(found).absolute(), *named, *(folder / file for file in program.build))))


class InstalledProgram:
    def __init__(self, program: ExternalProgram, unit: Unit, location: DeviceLocation, caches: Path) -> None:
        self.program = program = program.placed(location.index, unit.id)
        # The program sees the unit's driver alone, or {index} would mean another device.
        self._settings = {"OCL_ICD_VENDORS": f"{location.driver.vendors_folder(caches)}/"} | program.env
        inherited = {name: value for name, value in os.environ.items() if not gtest.steers(name)}
        self._environment = location.driver.environment(processes.without_secrets(inherited))
        del self._environment["OCL_ICD_FILENAMES"]
        self._environment |= self._settings
        self._stamps: list[object] = []
        self._build = ""

    def command_line(self, arguments: Sequence[str]) -> str:
        return command_line(self.program.folder, self._settings, [*self.program.command, *arguments])

    def build(self, progress: Progress) -> str:
        """Return the SHA-256 of its file. With several files, hash their hashes, one on each line."""
        files = files_of(self.program)
        try:
            stamps: list[object] = [(s.st_ino, s.st_size, s.st_ctime_ns) for s in map(Path.stat, files)]
            if stamps != self._stamps:
                hashes = [_hash(file, progress) for file in files]
                joined = hashlib.sha256("".join(f"{digest}\n" for digest in hashes).encode()).hexdigest()
                self._stamps, self._build = stamps, joined if hashes[1:] else hashes[0]
        except OSError as error:
            problem = f"{error.filename} cannot be read: {error.strerror}"
            raise ProgramUnusable(f"the program {self.program.name} cannot start, since {problem}") from None
        return self._build

    def start(self, arguments: Sequence[str]) -> "ProgramProcess":
        words = [*self.program.command, *arguments]
        return ProgramProcess((str(files_of(self.program)[0]), words, self._environment, self.program.folder))


def _hash(file: Path, progress: Progress) -> str:
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        while data := stream.read(_CHUNK):
            digest.update(data)
            progress.tick()
    return digest.hexdigest()


class ProgramProcess:
    """One start of a program, under its reaper. Leaving the block ends it, and all that it started."""

    def __init__(self, order: tuple[str, list[str], dict[str, str], str]) -> None:
        self._reaper = subprocess.Popen(
            [sys.executable, "-I", "-S", _REAPER],
            env=processes.without_secrets(os.environ),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        assert self._reaper.stdin and self._reaper.stdout and self._reaper.stderr
        self._line, self._answers, self._output = self._reaper.stdin, self._reaper.stdout, self._reaper.stderr
        self._said = b""
        self._is_over = False
        with suppress(BrokenPipeError):
            self._line.write(marshal.dumps(order))
            self._line.flush()

    def __enter__(self) -> Self:
        return self

    @property
    def status(self) -> int | None:
        """The exit status, which is negative for a signal and None while the program runs."""
        if not self._is_over:
            return None
        numbers = self._said.split()
        return int(numbers[1]) if numbers[1:] else self._reaper.wait()

    def output(self) -> Iterator[tuple[bytes, float]]:
        """Yield its output and the seconds that passed, at least every `TICK_SECONDS`, until it ends.

        Time is counted one wait at a time, so that a worker that was frozen does not blame its case.
        """
        answers, output = self._answers.fileno(), self._output.fileno()
        watched, before, is_alive = [answers, output], time.monotonic(), True
        while (ready := select.select(watched, [], [], TICK_SECONDS if is_alive else 0)[0]) or is_alive:
            data = os.read(output, _CHUNK) if output in ready else b""
            if output in ready and not data:
                watched.remove(output)
            if answers in ready:
                self._said += (said := os.read(answers, 64))
                if not (is_alive := bool(said)):
                    watched.remove(answers)
                    self._end_if_orphaned()
            now = time.monotonic()
            yield data, min(now - before, 2 * TICK_SECONDS)
            before = now
        self._is_over = True

    def _end_if_orphaned(self) -> None:
        if len(numbers := self._said.split()) == 1 and int(numbers[0]):
            with suppress(OSError):
                os.killpg(int(numbers[0]), signal.SIGKILL)

    def __exit__(self, *_: object) -> None:
        for stream in (self._line, self._answers, self._output):
            with suppress(OSError):
                stream.close()
        processes.wait(self._reaper, _END_SECONDS)
