"""Imports a test's file in an executor, and tells the author's lines from ours."""

import hashlib
import importlib
import importlib.util
import linecache
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any, ClassVar

from kernels.errors import TestError, Unsupported, at_place
from kernels.runtime.cache import CacheFolder
from suites.model.context import TestFolder


class Unpacked:
    """A test's folder on this machine's disk. A process has one at a time."""

    _current: ClassVar["Unpacked | None"] = None

    def __init__(self, folder: TestFolder, root: Path) -> None:
        self.folder, self._root = folder, root
        self.digest = hashlib.sha256(repr(folder.pack.files).encode()).hexdigest()
        self._modules: dict[str, Any] = {}
        for name, text in folder.pack.files:
            if Path(name).is_absolute() or ".." in Path(name).parts:
                raise TestError(f"the run has a file outside its folder: {name}")
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text, "utf-8")

    @classmethod
    def of(cls, folder: TestFolder, cache: CacheFolder) -> "Unpacked":
        if not (cls._current and cls._current.folder == folder):
            if cls._current:
                cls._current._forget()
            cls._current = cls(folder, cache.new_scratch())
        return cls._current

    def _forget(self) -> None:
        for name, module in list(sys.modules.items()):
            if self._name_of(vars(module).get("__file__") or ""):
                del sys.modules[name]
        sys.path[:] = [entry for entry in sys.path if not self._name_of(entry)]
        importlib.invalidate_caches()
        linecache.clearcache()

    def function(self, file: str, name: str) -> Callable[..., Any]:
        if file not in self._modules:
            path = self._root / self.folder.tests[file]
            sys.path[:0] = {str(path.parent)}.difference(sys.path)
            spec = importlib.util.spec_from_file_location(f"clfarm_test_{len(self._modules)}", path)
            assert spec
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            text = dict(self.folder.pack.files)[self.folder.tests[file]]
            exec(compile(text, path, "exec"), vars(module))  # The text is decoded, whatever coding it states.
            self._modules[file] = module
        return getattr(self._modules[file], name)  # type: ignore[no-any-return]

    def _name_of(self, path: str) -> str | None:
        """Its name among the author's files, if it is one."""
        return (
            Path(path).relative_to(self._root).as_posix() if Path(path).is_relative_to(self._root) else None
        )

    def relative(self, path: str | os.PathLike[str], folder: str) -> str:
        """From a folder of the pack. An absolute path may lead here, or to where the author has the files."""
        for root in (self._root, self.folder.pack.folder):
            if Path(path).is_relative_to(root):
                return os.path.relpath(path, Path(root, folder))
        return os.fspath(path)

    def _places(self, frames: Iterable[tuple[FrameType, int]]) -> Iterator[str]:
        for frame, line in frames:
            if name := self._name_of(path := frame.f_code.co_filename):
                yield f"{name}:{line}\n{linecache.getline(path, line).strip()}"

    def place(self) -> str:
        """The line that the author's code is on, and then its text."""
        return next(self._places(traceback.walk_stack(None)), "")

    def variables(self) -> dict[str, Any]:
        """The local variables of the author's functions that are running. The outermost one's come first."""
        frames = [frame for frame, _ in traceback.walk_stack(None) if self._name_of(frame.f_code.co_filename)]
        variables: dict[str, Any] = {}
        for frame in reversed(frames):
            variables |= {name: value for name, value in frame.f_locals.items() if name not in variables}
        return variables

    @contextmanager
    def mistakes(self, definition: str) -> Iterator[None]:
        """Whatever the author's code raises becomes a `TestError` with the author's own lines.

        `definition` is the place to show if there are none.
        """
        try:
            yield
        except (Unsupported, MemoryError):
            raise
        except BaseException as error:
            *callers, place = list(self._places(traceback.walk_tb(error.__traceback__))) or [definition]
            message = str(error) if isinstance(error, TestError) else f"{type(error).__name__}: {error}"
            if isinstance(error, SystemExit):
                message = f"the test exits, with {error.code!r}"
            called = [at_place(caller, "called from here") for caller in dict.fromkeys(reversed(callers))]
            message = message.replace(f"{self._root}/", "")
            raise TestError("\n".join((at_place(place, message), *called))) from None
