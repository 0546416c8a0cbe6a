"""Builds programs for one device, through the cache."""

import hashlib
import warnings
from contextlib import suppress

import pyopencl as cl

from kernels.devices import DeviceFacts
from kernels.errors import DriverError
from kernels.plan import Program
from kernels.runtime.cache import CacheFolder


class Compiler:
    def __init__(self, context: cl.Context, facts: DeviceFacts, cache: CacheFolder) -> None:
        self._context, self._facts, self._cache = context, facts, cache
        self._programs: dict[Program, cl.Program] = {}

    def build(self, program: Program) -> cl.Program:
        if program not in self._programs:
            with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
                self._programs[program] = self._build(program.source(), list(program.options))
        return self._programs[program]

    def _build(self, source: str, options: list[str]) -> cl.Program:
        facts = self._facts
        key = repr((facts.platform_version, facts.name, facts.driver, options, source))
        name = f"{hashlib.sha256(key.encode()).hexdigest()}.bin"
        if binary := self._cache.read(name):
            with suppress(cl.Error):
                loaded: cl.Program = cl.Program(self._context, self._context.devices, [binary]).build(options)
                return loaded
        try:
            built: cl.Program = cl.Program(self._context, source).build(options)
        except cl.Error:
            self._cache.empty()  # The driver's own cache may be the cause.
            try:
                built = cl.Program(self._context, source).build(options)
            except cl.Error as error:
                raise DriverError(f"the build failed: {error}") from None
        # PoCL caches by itself, and would compile every kernel once more to make a binary.
        if facts.stack != "pocl":
            self._cache.write(name, built.binaries[0])
        return built
