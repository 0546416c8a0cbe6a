"""Finds test files and lists their cases, and gathers the files that travel with them."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kernels.errors import InputError
from kernels.packs.folder import KERNEL_SUFFIXES, MOST_BYTES, Pack, files_under, pack_of
from kernels.textfile import read_text
from suites.kernel_tests.case import KernelTestCase
from suites.kernel_tests.declarations import DeclaredTest, declared_tests, spelt
from suites.kernel_tests.sampling import sample
from suites.model.case import Entry
from suites.model.context import TestFolder
from suites.model.source import Listed

_SPEC_SUFFIX = ".mod.py"  # Such a file is an NNAPI spec, and is never imported.
_IMPORTS_CLFARM = re.compile(r"^[ \t]*(?:from[ \t]+clfarm\b|import[ \t][\w., \t]*\bclfarm\b)", re.MULTILINE)
_PATH_UPWARDS = re.compile(r"(?:\.\./)+[\w./+ -]*")
_INCLUDED = re.compile(r'#[ \t]*include[ \t]*["<]([^">\n]+)')


@dataclass(frozen=True, slots=True)
class ListedTests(Listed):
    files: Mapping[str, str] = field(default_factory=dict)  # Their paths, by their names in ids.


def absolute(path: Path) -> Path:
    """Links are not followed, so that a linked file finds those beside the link."""
    return Path(os.path.normpath(path.absolute()))


def is_python(path: Path) -> bool:
    return path.suffix.lower() == ".py" and not path.name.lower().endswith(_SPEC_SUFFIX)


def tests_in(path: Path) -> dict[str, DeclaredTest]:
    return declared_tests(read_text(path, MOST_BYTES).replace("\u00a0", " "), str(path))


def _entries(path: Path, name: str) -> list[Entry]:
    rows = ((test, row) for test in tests_in(path).values() for row in sample(test.domains))
    return [Entry(KernelTestCase(name, test.name, tuple(row.items()))) for test, row in rows]


def read_file(path: Path) -> ListedTests:
    return ListedTests(_entries(path, name := spelt(path.name)), files={name: str(absolute(path))})


def read_folder(folder: Path) -> ListedTests:
    """A file that cannot be read becomes one case, whose outcome is `error`."""
    named = (
        path for path in files_under(folder, [".py"]) if is_python(path) and path.name.startswith("test_")
    )
    paths = sorted(path for path in named if _IMPORTS_CLFARM.search(read_text(path, MOST_BYTES)))
    counts = Counter(path.name for path in paths)
    entries, unreadable, files = list[Entry](), list[str](), dict[str, str]()
    for path in paths:
        parts = path.relative_to(folder).parts if counts[path.name] > 1 else (path.name,)
        files[name := ".".join(map(spelt, parts))] = str(absolute(path))
        try:
            entries += _entries(path, name)
        except InputError as error:
            unreadable.append(str(error))
            entries.append(Entry(KernelTestCase(name)))
    return ListedTests(entries, unreadable, files)


def read_folders(files: Mapping[str, str]) -> tuple[TestFolder, ...]:
    """What travels with these test files."""
    by_folder: defaultdict[Path, dict[str, Path]] = defaultdict(dict)
    for name, path in files.items():
        if not Path(path).is_file():
            raise InputError(f"{path}: no such file")
        by_folder[Path(path).parent][name] = Path(path)
    folders = []
    for folder, tests in by_folder.items():
        own = files_under(folder, (".py", *KERNEL_SUFFIXES))
        pack = _with_named_files(
            {*tests.values(), *(p for p in own if not p.name.lower().endswith(_SPEC_SUFFIX))}
        )
        folders.append(
            TestFolder(pack, {n: path.relative_to(pack.folder).as_posix() for n, path in tests.items()})
        )
    return tuple(folders)


def source_of(path: Path, include_folders: Sequence[str] = ()) -> str:
    """A kernel's file, with its includes pasted in."""
    if not path.is_file():
        raise InputError(f"{path}: {'it is a folder; name its files' if path.is_dir() else 'no such file'}")
    folders = [absolute(Path(folder)) for folder in include_folders]
    headers = {header for folder in folders for header in files_under(folder, KERNEL_SUFFIXES)}
    pack = _with_named_files({absolute(path), *headers})
    try:
        inside = [os.path.relpath(place, pack.folder) for place in (absolute(path), *folders)]
        return pack.source(inside[0], inside[1:])
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _with_named_files(paths: set[Path]) -> Pack:
    """The files, with the kernels and headers that they name elsewhere. Its folder is above them all."""
    while True:
        root = Path(os.path.commonpath([path.parent for path in paths]))
        pack = pack_of(root, paths)
        if not (new := {path for name, text in pack.files for path in _named_in(root / name, text)} - paths):
            return pack
        paths = paths | new


def _named_in(path: Path, text: str) -> Iterator[Path]:
    """A test may compute the end of a name, so it brings all the kernels of a folder that it names."""
    if not is_python(path):
        headers = (absolute(path.parent / name) for name in _INCLUDED.findall(text))
        yield from (header for header in headers if header.suffix != ".py" and header.is_file())
        return
    found = _PATH_UPWARDS.findall(text)
    for name in {*found, *(words.split(" ")[0] for words in found)}:  # Further options may follow `-I`.
        named = absolute(path.parent / name)
        if named.is_dir() and named not in path.parents:
            yield from files_under(named, KERNEL_SUFFIXES)
        else:
            beside = (named if named.is_dir() else named.parent).glob("*")
            yield from (file for file in beside if file.suffix.lower() in KERNEL_SUFFIXES and file.is_file())
