"""Builds programs for one device, through the cache."""

import hashlib
import re
import warnings
from contextlib import suppress
from typing import Any

import pyopencl as cl

from kernels.devices import DeviceFacts
from kernels.errors import DriverError
from kernels.planning.plan import Program, salt
from kernels.runtime.cache import CacheFolder
from kernels.runtime.signature import ARGUMENT_INFO

_LONGEST_LOG = 6000
# What Intel's compiler says of its progress and its optimisations would bury the error.
_CHATTER = re.compile(
    r"^(?:.*\bremark: .*|(?:Compilation|Linking|Device build) (?:started|done))\n", re.MULTILINE
)


class Compiler:
    def __init__(self, context: cl.Context, facts: DeviceFacts, cache: CacheFolder) -> None:
        self._context, self._facts, self._cache = context, facts, cache
        self._programs: dict[Program, cl.Program | str] = {}  # A string says why it does not build.
        self._names: dict[Program, str] = {}

    def build(self, program: Program) -> cl.Program:
        if program not in self._programs:
            with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
                self._programs[program] = self._build(program)
        if isinstance(built := self._programs[program], str):
            raise DriverError(built)
        return built

    def report(self, program: Program) -> tuple[list[str], str]:
        """The names of its kernels, and the compiler's warnings."""
        built = self.build(program)
        log = located(self._log_of(built), program.source()).splitlines()
        entries = list(filter(None, built.kernel_names.split(";")))
        return entries, "\n".join(line for line in log if "warning:" in line)[:_LONGEST_LOG]

    def _log_of(self, built: Any) -> str:
        return str(built.get_build_info(self._context.devices[0], cl.program_build_info.LOG))

    def inspect(self, program: Program) -> tuple[str, bytes | None]:
        """The log and the binary of a build from source."""
        source, options = program.source(), list(program.options)
        try:
            with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
                built = cl.Program(self._context, source).build(options)
        except cl.Error as error:
            return located(_explained(error, options), source), None
        return self._log_of(built), built.binaries[0]

    def cache_name(self, program: Program) -> str:
        if program not in self._names:
            facts, options = self._facts, list(program.options)
            key = repr((facts.platform_version, facts.name, facts.driver, options, program.source()))
            self._names[program] = hashlib.sha256(key.encode()).hexdigest()
        return self._names[program]

    def _build(self, program: Program) -> cl.Program | str:
        facts, source, options = self._facts, program.source(), list(program.options)
        name = f"{self.cache_name(program)}.bin"
        # A binary does not say what its parameters are, and a user's program needs them checked.
        options += [] if program.is_built_in else [ARGUMENT_INFO]
        keeps_binary = program.is_built_in and facts.kind != "simulator"
        if keeps_binary and (binary := self._cache.read(name)):
            with suppress(cl.Error):
                loaded: cl.Program = cl.Program(self._context, self._context.devices, [binary]).build(options)
                return loaded
        try:
            built: cl.Program = cl.Program(self._context, source).build(options)
        except cl.Error:
            # The driver's own cache may be the cause, and it cannot have seen this source.
            cold = source + salt()
            try:
                built = cl.Program(self._context, cold).build(options)
            except cl.Error as error:
                return located(_explained(error, list(program.options)), source)
        if facts.kind == "simulator" and not _is_simulable(built):
            built = cl.Program(self._context, source).build([*options, "-cl-opt-disable"])
        # PoCL caches by itself, and would compile every kernel once more to make a binary.
        if keeps_binary and facts.stack != "pocl":
            self._cache.write(name, built.binaries[0])
        return built


def _is_simulable(program: cl.Program) -> bool:
    """Oclgrind's optimiser makes calls, such as llvm.abs, that its interpreter does not know."""
    try:
        for name in filter(None, program.kernel_names.split(";")):
            cl.Kernel(program, name)
    except cl.Error:
        return False
    return True


def _explained(error: cl.Error, options: list[str]) -> str:
    """The build log, without what pyopencl puts around it."""
    status = re.search(r"failed: (\w+)", str(error))
    log = re.sub(r"(?s)^.*?Build on <[^\n]*>:|\n\(options: .*$", "", str(error))
    log = _CHATTER.sub("", log).strip()[:_LONGEST_LOG]
    given = f", with options {' '.join(options)}" if options else ""
    return f"the build failed ({status[1] if status else error.code}{given}):\n{log}"


def located(log: str, source: str) -> str:
    """NVIDIA's log ignores #line, and counts the lines of the whole source."""
    places, file, number = [], "<kernel>", 1
    for line in source.split("\n"):
        places.append(f"{file}:{number}:")
        directive = re.match(r'#line (\d+) "(.*)"', line)
        file, number = (directive[2], int(directive[1])) if directive else (file, number + 1)
    return re.sub(r"<kernel>:(\d+):", lambda found: places[min(int(found[1]), len(places)) - 1], log)
