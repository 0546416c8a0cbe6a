"""What is expected of each device model, in deqp-runner's formats: baselines, flakes and skips."""

import re
from collections.abc import Iterator
from pathlib import Path

from kernels.errors import InputError
from kernels.textfile import read_text
from suites.model.expectations import Expectations, Line

_FAILING = ("Fail", "Crash", "Timeout", "Missing")
_HARMLESS = ("Pass", "Skip", "Warn", "Flake", "KnownFlake", "ExpectedFail")
_FILE_NAME = re.compile(r"(.+)-(fails|flakes|skips)\.txt")
_DEEPEST = 20


def read_expectations(folder: Path) -> tuple[Expectations, ...]:
    if not folder.is_dir():
        raise InputError(f"--expect {folder}: no such folder; `clfarm baseline --out {folder}` makes one")
    found: dict[str, dict[str, tuple[Line, ...]]] = {}
    for path in sorted(folder.iterdir()):
        if name := _FILE_NAME.fullmatch(path.name):
            lines = read_baseline(path) if name[2] == "fails" else _patterns(path, 0)
            found.setdefault(name[1], {})[name[2]] = tuple(lines)
    return tuple(Expectations(scope, **kinds) for scope, kinds in found.items())


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            yield line.strip(), f"{path}:{number}"


def baseline_fields(line: str) -> tuple[str, str]:
    """Return the case and the status of a baseline's line. deqp-runner ignores a third field."""
    name, status, *_ = (*(field.strip() for field in line.split(",")), "")
    return name, status


def read_baseline(path: Path) -> Iterator[Line]:
    seen = set()
    for line, place in _lines(path):
        name, status = baseline_fields(line)
        if status not in (*_FAILING, *_HARMLESS):
            raise InputError(f"{place}: a line reads CASE,STATUS, where the status is Fail, Crash or Timeout")
        if name in seen:
            raise InputError(f"{place}: {name} is listed twice")
        seen.add(name)
        yield Line(name, place, status if status in _FAILING else "Pass")


def _patterns(path: Path, depth: int) -> Iterator[Line]:
    for line, place in _lines(path):
        if line.endswith(".txt"):
            if depth >= _DEEPEST:
                raise InputError(f"{place}: the list includes itself")
            yield from _patterns(path.parent / line, depth + 1)
            continue
        if line.rpartition(",")[2] in (*_FAILING, *_HARMLESS) and "," in line:
            raise InputError(f"{place}: this is a line of a baseline; here a line is a regular expression")
        try:
            re.compile(line)
        except re.error as error:
            raise InputError(f"{place}: '{line}' is not a regular expression: {error}") from None
        yield Line(line, place)
