"""What is expected of each device model, in deqp-runner's formats: baselines, flakes and skips."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from farm.config import limits
from farm.config.known_failures import FLAKE_COMMENT, fields_in, known_failure_in
from kernels.errors import InputError
from kernels.textfile import read_text
from suites.model.data_sets import DATA_VERSION
from suites.model.expectations import Expectations, Line

_FAILING = ("Fail", "Crash", "Timeout", "Missing")
_HARMLESS = ("Pass", "Skip", "Warn", "Flake", "KnownFlake", "ExpectedFail")
_STATUSES = {status.lower(): status for status in (*_FAILING, *_HARMLESS)}
_FILE_NAME = re.compile(r"(.+)-(fails|flakes|skips)\.txt")
_COMMENT = re.compile(r"(?:^|\s)#.*")  # An id may end in an ordinal such as #2, but holds no space.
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
        return _lines_in(text, path)

    def _check(self, path: Path, is_past: bool, limit: str) -> None:
        if is_past:
            raise InputError(f"{path}: with it, the folder's {self.what} are past the limit of {limit}")


def _lines_in(text: str, path: Path) -> Iterator[Line]:
    for number, (above, line) in enumerate(itertools.pairwise(["", *text.split("\n")]), 1):
        if not (content := without_comment(line)):
            continue
        if above.startswith(FLAKE_COMMENT):
            known = known_failure_in(fields_in(above.removeprefix(FLAKE_COMMENT)), f"{path}:{number - 1}")
            yield Line(content, f"{path}:{number}", known=known)
        else:
            yield Line(content, f"{path}:{number}")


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


def without_comment(line: str) -> str:
    return (_COMMENT.sub("", line) if "#" in line else line).strip()


def baseline_line(text: str, place: str) -> Line:
    """Its status is empty unless it is a known one."""
    is_readable = len(text) <= csv.field_size_limit()
    columns = next(csv.reader([without_comment(text)], skipinitialspace=True)) if is_readable else []
    name, word, *rest = (*(column.strip().strip("'") for column in columns), "", "")
    status = _STATUSES.get(word.lower(), "")
    status = "Pass" if status in _HARMLESS else status
    if "=" not in text.partition(",")[2]:
        return Line(name, place, status)
    fields = fields_in(";".join(rest))
    if (version := fields.get("data", "1")) not in map(str, range(1, DATA_VERSION + 1)):
        known = f"this clfarm has data 1 to {DATA_VERSION}"
        raise InputError(f"{place}: it was written for data {version:.20}, and {known}")
    return Line(name, place, status, int(version), known_failure_in(fields, place))


def _baseline(lines: Iterable[Line]) -> Iterator[Line]:
    seen = set()
    for line in (baseline_line(each.text, each.place) for each in lines):
        if not line.status:
            raise InputError(
                f"{line.place}: a line reads CASE,STATUS, where the status is Fail, Crash or Timeout"
            )
        if line.text in seen:
            raise InputError(f"{line.place}: {line.text} is listed twice")
        seen.add(line.text)
        yield line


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
