"""What is expected of each device model, in deqp-runner's formats: baselines, flakes and skips."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from farm.config import limits
from kernels.errors import InputError
from kernels.textfile import read_text
from suites.model.data_sets import DATA_VERSION
from suites.model.expectations import Expectations, Line

_FAILING = ("Fail", "Crash", "Timeout", "Missing")
_HARMLESS = ("Pass", "Skip", "Warn", "Flake", "KnownFlake", "ExpectedFail")
_STATUSES = {status.lower(): status for status in (*_FAILING, *_HARMLESS)}
_FILE_NAME = re.compile(r"(.+)-(fails|flakes|skips)\.txt")
_COMMENT = re.compile(r"(?:^|\s)#.*")  # An id may end in an ordinal such as #2, but holds no space.
_DATA_FIELD = re.compile(r""",\s*["']?data\s*=\s*([0-9]{1,9})["']?[\s,]*$""", re.IGNORECASE)
_DEEPEST = 20


@dataclass(slots=True)
class _LimitedReader:
    """Reads files of one kind, and refuses them once they are too large together."""

    what: str
    most_bytes: int
    most_lines: int
    files: int = 0
    size: int = 0
    lines: int = 0

    def read(self, path: Path) -> Iterator[Line]:
        self.files, self.size = self.files + 1, self.size + limits.size_of(path)
        self._check(path, self.files > limits.EXPECTATION_FILES, f"{limits.EXPECTATION_FILES:,} files")
        self._check(path, self.size > self.most_bytes, f"{self.most_bytes >> 20} MB")
        text = read_text(path)
        self.lines += text.removesuffix("\n").count("\n") + 1
        self._check(path, self.lines > self.most_lines, f"{self.most_lines:,} lines")
        lines = enumerate(map(_without_comment, text.split("\n")), 1)
        return (Line(line, f"{path}:{number}") for number, line in lines if line)

    def _check(self, path: Path, is_past: bool, limit: str) -> None:
        if is_past:
            raise InputError(f"{path}: with it, the folder's {self.what} are past the limit of {limit}")


def read_expectations(folder: Path) -> tuple[Expectations, ...]:
    if not folder.is_dir():
        raise InputError(f"--expect {folder}: no such folder; `clfarm baseline --out {folder}` makes one")
    baselines = _LimitedReader("baselines", limits.BASELINE_BYTES, limits.BASELINE_LINES)
    lists = _LimitedReader("flake and skip lists", limits.PATTERN_BYTES, limits.PATTERN_LINES)
    # Every file is read before any is parsed, so that too large a folder is refused quickly.
    files = {
        name.groups(): baselines.read(path) if name[2] == "fails" else list(_with_includes(path, lists))
        for path in sorted(folder.iterdir())
        if (name := _FILE_NAME.fullmatch(path.name))
    }
    found: dict[str, dict[str, tuple[Line, ...]]] = {}
    for (scope, kind), lines in files.items():
        parsed = _baseline(lines) if kind == "fails" else map(_pattern, lines)
        found.setdefault(scope, {})[kind] = tuple(parsed)
    return tuple(Expectations(scope, **kinds) for scope, kinds in found.items())


def _without_comment(line: str) -> str:
    return (_COMMENT.sub("", line) if "#" in line else line).strip()


def baseline_fields(line: str) -> tuple[str, str]:
    """Return the case and the status of a baseline's line, which is empty unless it is a known one.

    deqp-runner ignores a third field.
    """
    if len(line) > csv.field_size_limit():
        return "", ""
    fields = next(csv.reader([_without_comment(line)], skipinitialspace=True))
    name, status, *_ = (*(field.strip().strip("'") for field in fields), "", "")
    return name, _STATUSES.get(status.lower(), "")


def _baseline(lines: Iterable[Line]) -> Iterator[Line]:
    seen = set()
    for line in lines:
        name, status = baseline_fields(line.text)
        if not status:
            raise InputError(
                f"{line.place}: a line reads CASE,STATUS, where the status is Fail, Crash or Timeout"
            )
        if name in seen:
            raise InputError(f"{line.place}: {name} is listed twice")
        seen.add(name)
        version = int(found[1]) if (found := _DATA_FIELD.search(line.text)) else 1
        if not 1 <= version <= DATA_VERSION:
            known = f"this clfarm has data 1 to {DATA_VERSION}"
            raise InputError(f"{line.place}: it was written for data {version}, and {known}")
        yield Line(name, line.place, status if status in _FAILING else "Pass", version)


def _with_includes(path: Path, reader: _LimitedReader, depth: int = 0) -> Iterator[Line]:
    for line in reader.read(path):
        if not line.text.endswith(".txt"):
            yield line
        elif depth < _DEEPEST:
            yield from _with_includes(path.parent / line.text, reader, depth + 1)
        else:
            raise InputError(f"{line.place}: the list includes itself")


def _pattern(line: Line) -> Line:
    if "," in line.text and line.text.rpartition(",")[2] in _STATUSES.values():
        raise InputError(f"{line.place}: this is a line of a baseline; here a line is a regular expression")
    try:
        re.compile(line.text)
    except (re.error, RecursionError, OverflowError) as error:
        raise InputError(f"{line.place}: '{line.text:.200}' is not a regular expression: {error}") from None
    return line
