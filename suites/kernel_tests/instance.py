"""A Python test with a value for each parameter, and what a run's context says about it."""

import hashlib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any, Self

from kernels.devices import DeviceFacts
from kernels.errors import InputError, TestError, unknown
from kernels.planning.kernel import Tunables
from kernels.selection.tunings import Tuning, Variant, tunings_for
from suites.kernel_tests.declarations import DeclaredTest, declared_tests, spelt
from suites.model.context import Context, TestFolder
from suites.model.domains import Size

SUITE = "python"
_INTEGER = re.compile(r"0|[1-9][0-9]{0,17}")


@dataclass(frozen=True, slots=True)
class Instance:
    file: str  # Its name, as ids spell it.
    test: str = ""  # Empty for the one case of a file that cannot be read.
    values: tuple[tuple[str, str], ...] = ()

    @property
    def id(self) -> str:
        words = (SUITE, self.file, self.test, *(f"{name}={text}" for name, text in self.values))
        return "/".join(filter(None, words))

    @property
    def suite(self) -> str:
        return f"{SUITE}/{self.test or self.file}"

    def sizes(self) -> dict[str, int]:
        return {name: int(text) for name, text in self.values if _INTEGER.fullmatch(text)}

    def resized(self, sizes: dict[str, int]) -> Self:
        return replace(self, values=tuple((name, str(sizes.get(name, text))) for name, text in self.values))

    def folder(self, context: Context) -> TestFolder:
        if not (folder := context.folder_of_test(self.file)):
            raise TestError(f"the run does not bring the file {self.file}")
        return folder

    def declared(self, context: Context) -> DeclaredTest:
        folder = self.folder(context)
        path = folder.tests[self.file]
        return self.among(declared_tests(dict(folder.pack.files)[path], path))

    def among(self, tests: dict[str, DeclaredTest]) -> DeclaredTest:
        """Its own test. Raises `InputError` if there is none, or if that takes other values."""
        if self.test not in tests:
            raise InputError(f"{self.file}: {unknown('test', self.test, tests)}")
        self.arguments(tests[self.test])
        return tests[self.test]

    def arguments(self, test: DeclaredTest) -> dict[str, Any]:
        if sorted(name for name, _ in self.values) != sorted(test.domains):
            raise InputError(
                f"{self.id}: the parameters of {test.name} are {', '.join(test.domains) or 'none'}"
            )
        arguments = {}
        for name, text in self.values:
            domain = test.domains[name]
            if isinstance(domain, Size):
                fitting = [int(text)] if _INTEGER.fullmatch(text) and int(text) in domain else []
            else:
                fitting = [value for value in domain if spelt(value) == text]
            if not fitting:
                raise InputError(f"{self.id}: {name}={text} is outside its domain, {domain}")
            arguments[name] = fitting[0]
        return arguments

    def domains(self, context: Context) -> dict[str, Size]:
        """Of its sizes. A choice among whole numbers counts as one."""
        domains = self.declared(context).domains

        def as_size(domain: Size | list[Any]) -> Size:
            if isinstance(domain, Size):
                return domain
            numbers = [int(text) for text in map(spelt, domain) if _INTEGER.fullmatch(text)]
            return Size(min(numbers), min(numbers), also=numbers)

        return {name: as_size(domains[name]) for name in self.sizes()}

    @property
    def problem(self) -> str:
        """What its tunings are stored under."""
        return hashlib.sha256(self.id.encode()).hexdigest()[:16]

    def source(self, context: Context) -> str:
        """It changes with the test's file, with each file that it names, and with those that they name."""
        folder = self.folder(context)
        others = dict(folder.pack.files)
        texts = [others.pop(folder.tests[self.file])]
        for text in texts:
            named = [name for name in others if re.search(rf"\b{re.escape(PurePath(name).stem)}\b", text)]
            texts += map(others.pop, named)
        return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]

    def settings(self, context: Context) -> Iterator[Variant]:
        """Each combination of its tunables that the run allows. The default comes first."""
        space = dict(self.declared(context).space)
        if context.variant and context.variant.kernel == self.test:
            space |= {name: (value,) for name, value in context.variant.tunables.items()}
        return (
            Variant(self.test, dict(zip(space, row, strict=True)))
            for row in itertools.product(*space.values())
        )

    def tuning(self, context: Context, device: DeviceFacts) -> Tuning | None:
        """What `clfarm tune` found, unless the run forces tunables or the source has changed since."""
        found = () if context.variant else tunings_for(context.tunings or (), self.problem, device)
        return next((each for each in found if each.time_us and each.source == self.source(context)), None)

    def tunables(self, context: Context, device: DeviceFacts) -> Tunables:
        return (self.tuning(context, device) or next(self.settings(context))).tunables
