"""Skip lists, with gtest's pattern rules, and how a folder's lists are matched to platforms."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice, product
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct

from kernels.errors import InputError
from kernels.textfile import read_text
from suites.model.ordinals import without_ordinal

_MOST_BYTES = 4 << 20
_MOST_PATTERNS = 100_000
_NO_ARCH = "noarch"
_PROGRAMS = ("gtest/", "cts/", "piglit/", "ctest/", "pytest/", "command/")  # As their tests' ids start.
_OUR_OWN = ("benchdnn/", "onnx/", *_PROGRAMS, "*")
# nnapi_gtest.skip.armv7l-linux.acl_cl, and the older runtime_run_android_nn_test.skip.armv7l-linux
_FILE_NAME = re.compile(rf"(?:.*\.)?skip\.({_NO_ARCH}|\w+-\w+)(?:\.([\w-]+))?")


class SkipList(Struct, frozen=True):
    path: str
    entries: tuple[tuple[str, int], ...]  # Each pattern, with its line.
    folder: str | None = None  # Of a list that was found in one, and so holds only for the next two.
    platform: str = ""
    backend: str = ""


def read_skips(path: Path) -> list[SkipList]:
    if not path.is_dir():
        return [SkipList(str(path), _entries(path))]
    names = ((file, _FILE_NAME.fullmatch(file.name)) for file in sorted(path.iterdir()) if file.is_file())
    lists = [SkipList(str(file), _entries(file), str(path), *name.groups("")) for file, name in names if name]
    if not lists:
        raise InputError(f"{path}: no file there is named like nnapi_gtest.skip.ARCH-OS[.BACKEND]")
    return lists


def _entries(path: Path) -> tuple[tuple[str, int], ...]:
    """A # starts a comment. As in gtest's filter, a colon also parts patterns."""
    if path.is_file() and path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path}: it is larger than {_MOST_BYTES >> 20} MB, the limit for a skip list")
    text = read_text(path)
    if "\0" in text:
        raise InputError(f"{path}: this is a binary file, not a skip list")
    lines = ((line.partition("#")[0].strip(), number) for number, line in enumerate(text.split("\n"), 1))
    found = ((pattern, number) for line, number in lines if line for pattern in _patterns(line) if pattern)
    if len(entries := tuple(islice(found, _MOST_PATTERNS + 1))) > _MOST_PATTERNS:
        raise InputError(f"{path}: it has more than {_MOST_PATTERNS:,} patterns, the limit for a skip list")
    return entries


def _patterns(line: str) -> list[str]:
    """Our own ids hold colons, and always a slash. A parameterised test has one too, but also a dot."""
    parts = line.split(":")
    is_filter = "/" not in line or (all("." in part for part in parts) and not line.startswith(_OUR_OWN))
    return parts if is_filter else [line]


def lists_for(lists: Sequence[SkipList], platform: str, backends: Iterable[str]) -> list[SkipList]:
    """Those named outright, and from each folder the one that fits each backend best."""
    by_target: defaultdict[tuple[str | None, str, str], list[SkipList]] = defaultdict(list)
    for skips in lists:
        by_target[skips.folder, skips.platform, skips.backend].append(skips)
    found = [skips for skips in lists if skips.folder is None]
    for folder, backend in product(dict.fromkeys(skips.folder for skips in lists if skips.folder), backends):
        wanted = ((platform, backend), (_NO_ARCH, backend), (platform, ""), (_NO_ARCH, ""))
        found += next(filter(None, (by_target[folder, *target] for target in wanted)), [])
    return list(dict.fromkeys(found))


def _names(case_id: str) -> tuple[str, ...]:
    """A pattern may match an id, or a test's name as its program has it."""
    bare = without_ordinal(case_id)
    if bare.startswith(_PROGRAMS):
        return (bare, unquote(bare.split("/", 2)[-1]))
    return (bare, bare.removeprefix("nnapi/"))


def _matches(pattern: str, name: str) -> bool:
    return _compiled(pattern).fullmatch(name) is not None


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    first, *parts = (re.escape(part).replace(r"\?", ".") for part in pattern.split("*"))
    # Each middle part takes its earliest place and keeps it, so that many stars cost no more than one.
    middle = "".join(f"(?>.*?{part})" for part in parts[:-1])
    return re.compile(first + middle + (f".*{parts[-1]}" if parts else ""))


class Skipper:
    """The lists that hold for one unit."""

    def __init__(self, lists: Iterable[SkipList]) -> None:
        self._places = [(text, f"{skips.path}:{line}") for skips in lists for text, line in skips.entries]
        self._exact = dict(reversed(self._places))
        self._wild = [(pattern, place) for pattern, place in self._places if "*" in pattern or "?" in pattern]

    def place_of(self, case_id: str) -> str | None:
        """The file and line of an entry that skips the case."""
        for name in _names(case_id):
            matching = (place for pattern, place in self._wild if _matches(pattern, name))
            if place := self._exact.get(name) or next(matching, None):
                return place
        return None

    def unmatched(self, case_ids: Iterable[str]) -> list[str]:
        """The entries that skip none of the cases, each after its file and line."""
        left, wild = set(self._exact), {pattern for pattern, _ in self._wild}
        for name in (name for case_id in case_ids for name in _names(case_id)):
            hits = {pattern for pattern in wild if _matches(pattern, name)}
            wild -= hits
            left -= {name, *hits}
            if not left:
                break
        return [f"{place}: {pattern}" for pattern, place in self._places if pattern in left]
