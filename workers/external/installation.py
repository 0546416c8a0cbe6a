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
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self

from kernels.errors import ProgramUnusable
from suites.programs.kinds import KINDS, gtest
from suites.programs.listing import LeasedDevice, TestList
from suites.programs.messages import with_cause
from suites.programs.program import BUILD, ExternalProgram, Invocation, command_line
from suites.programs.transcript import Excerpt
from workers import processes
from workers.progress import TICK_SECONDS, Progress
from workers.protocol import DeviceLocation, Unit

_REAPER = Path(__file__).with_name("reaper.py")
_END_SECONDS = 2.0  # A process that is stuck in a driver may never go.
_CHUNK = 1 << 20
_LISTING_SECONDS = 120.0
_LISTING_BYTES = 256 << 20


def _executable(program: ExternalProgram, word: str) -> str | None:
    found = shutil.which(
        str(Path(program.folder, word)) if "/" in word else word, path=program.env.get("PATH")
    )
    return found and str(Path(found).absolute())


def files_of(program: ExternalProgram) -> list[Path]:
    """Return the program's executables, the files that its commands name, and the files of `build`."""
    if program.needs_build:
        raise ProgramUnusable(f"the program {program.name} is in {BUILD}, so the run must bring --build DIR")
    if not (folder := Path(program.folder)).is_dir():
        raise ProgramUnusable(
            f"the program {program.name} is to run in {folder}, and there is no such folder"
        )
    files = []
    for first, *rest in program.commands.values() or [program.command]:
        found = str(folder / first) if program.is_list else _executable(program, first)
        if not (found or program.commands):  # Among several, it is an error of its own test.
            problem = "is not executable" if (folder / first).is_file() else "is missing"
            raise ProgramUnusable(f"the program {program.name} cannot start, since {first} {problem}")
        files += [Path(found)] if found else []
        files += [folder / word for word in rest if os.path.isfile(folder / word)]  # noqa: PTH113  It never raises.
    return list(dict.fromkeys((*files, *(folder / file for file in program.build))))


class InstalledProgram:
    def __init__(self, program: ExternalProgram, unit: Unit, location: DeviceLocation, caches: Path) -> None:
        is_ambiguous = unit.ordinal > 0 and program == program.placed(location.index, unit.id)
        facts, program = unit.facts, program.placed(location.index, unit.id)
        self.program, self._tests = program, dict[str, TestList]()  # Those of its latest build.
        self._device = LeasedDevice(location.index, facts.name, facts.platform, facts.kind, is_ambiguous)
        # The program sees the unit's driver alone, or {index} would mean another device.
        self._settings = {"OCL_ICD_VENDORS": f"{location.driver.vendors_folder(caches)}/"} | program.env
        inherited = {name: value for name, value in os.environ.items() if not gtest.steers(name)}
        self._environment = location.driver.environment(processes.without_secrets(inherited))
        del self._environment["OCL_ICD_FILENAMES"]
        self._environment |= self._settings
        self._stamps: list[object] = []
        self._build = ""

    def _words(self, invocation: Invocation) -> list[str]:
        return [*(invocation.command or self.program.command), *invocation.arguments]

    def _variables(self, invocation: Invocation) -> dict[str, str]:
        """The owner's settings come first, but a search path that we extend has them already."""
        return {
            name: value
            for name, value in invocation.env.items()
            if name.endswith("PATH") or name not in self.program.env
        }

    def command_line(self, invocation: Invocation) -> str:
        return command_line(
            self.program.folder, self._settings | self._variables(invocation), self._words(invocation)
        )

    def tests(self, timeout: float | None, progress: Progress, afresh: bool = False) -> TestList:
        if (build := self.build(progress)) not in self._tests or afresh:
            ask = partial(self._output_of, max(timeout or 0.0, _LISTING_SECONDS), progress)
            self._tests = {build: KINDS[self.program.kind](self.program, self._device, ask)}
        return self._tests[build]

    def _output_of(self, allowance: float, progress: Progress, invocation: Invocation) -> str:
        left, output = allowance, bytearray()
        with self.start(invocation) as running:
            for data, seconds in running.output():
                output += data
                if (left := left - seconds) <= 0 or len(output) > _LISTING_BYTES:
                    break
                progress.tick()
        if running.status == 0:
            return output.decode(errors="replace")
        if running.status is not None:
            problem = processes.describe_exit(running.status)
        elif left <= 0:
            problem = f"did not end within {allowance:g} s"
        else:
            problem = f"printed over {_LISTING_BYTES >> 20} MB"
        (said := Excerpt()).add(bytes(output))
        raise ProgramUnusable(with_cause(f"`{self.command_line(invocation)}` {problem}", str(said)))

    def build(self, progress: Progress) -> str:
        """Return the SHA-256 of its file. With several files, hash their hashes, one on each line."""
        files = files_of(self.program)
        try:
            stamps: list[object] = [(s.st_ino, s.st_size, s.st_ctime_ns) for s in map(Path.stat, files)]
            if stamps != self._stamps or not self._build:
                hashes = [_hash(file, progress) for file in files]
                joined = hashlib.sha256("".join(f"{digest}\n" for digest in hashes).encode()).hexdigest()
                self._stamps, self._build = stamps, hashes[0] if len(hashes) == 1 else joined
        except OSError as error:
            problem = f"{error.filename} cannot be read: {error.strerror}"
            raise ProgramUnusable(f"the program {self.program.name} cannot start, since {problem}") from None
        return self._build

    def start(self, invocation: Invocation) -> "ProgramProcess":
        words, environment = self._words(invocation), self._environment | self._variables(invocation)
        file = _executable(self.program, words[0]) or words[0]  # The reaper says why it cannot start that.
        return ProgramProcess((file, words, environment, self.program.folder))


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
