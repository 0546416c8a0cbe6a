"""A pack's files, as they travel to workers."""

import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from kernels.errors import InputError
from kernels.textfile import read_text

MOST_BYTES = 8 << 20

KERNEL_SUFFIXES = (".cl", ".h", ".clh", ".inc", ".opencl")
SUFFIXES = (".toml", *KERNEL_SUFFIXES)
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">][ \t]*', re.MULTILINE)
_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)
# Some projects keep their kernels as raw string literals of C++, with these marks on lines of their own.
_LITERAL_MARK = re.compile(r'^(?:R"\w*\(|\)\w*";?)[ \t]*$', re.MULTILINE)
_HEADERS = Path(__file__).parents[1] / "include"  # Any pack may include these.


class Pack(Struct, frozen=True):
    folder: str  # As the user named it, for messages.
    files: tuple[tuple[str, str], ...]  # Each one's path inside the folder, and its text.

    def source(self, name: str, include_folders: Sequence[str] = ()) -> str:
        """A file with its includes pasted in, so that no worker needs a copy on disk."""
        files = {header.name: header.read_text("utf-8") for header in _HEADERS.glob("*.h")} | dict(self.files)
        once, size = set(), 0

        def pasted(name: str, above: tuple[str, ...]) -> str:
            nonlocal size
            if name in above or name in once:
                return ""  # An include guard would stop there too.
            text, marks = _ONCE.subn("", _LITERAL_MARK.sub("", files[name]))
            if marks or name == "codec.h":
                once.add(name)
            if (size := size + len(text)) > MOST_BYTES:
                raise ValueError(f"its includes come to more than {MOST_BYTES >> 20} MB")

            def include(found: re.Match[str]) -> str:
                folders = (posixpath.dirname(name), *include_folders, "")
                places = (posixpath.normpath(posixpath.join(folder, found[1])) for folder in folders)
                if not (child := next((place for place in places if place in files), None)):
                    return found[0]  # The compiler will say so, unless a condition leaves it out.
                line = text.count("\n", 0, found.start()) + 1
                return f'{pasted(child, (*above, name))}\n#line {line} "{name}"\n'

            return f'#line 1 "{name}"\n{_INCLUDE.sub(include, text)}\n'

        return pasted(name, ())


def split_includes(options: Iterable[str]) -> tuple[tuple[str, ...], list[str]]:
    """The compiler options without those of `-I`, and the folders that those name."""
    words, kept, folders = iter(options), [], []
    for word in words:
        if word.startswith("-I"):
            folders.append((word[2:] or next(words, "")).strip("'\""))
        else:
            kept.append(word)
    return tuple(kept), folders


def read_pack(folder: Path) -> Pack:
    if not folder.is_dir():
        hint = f"; did you mean {folder.parent}?" if folder.is_file() else ""
        what = "a pack is a folder of .cl files and .toml manifests"
        raise InputError(f"{folder}: no such folder; {what}{hint}")
    return pack_of(folder, files_under(folder, SUFFIXES))


def files_under(folder: Path, suffixes: Collection[str]) -> Iterator[Path]:
    """Hidden files do not count, nor do the subfolders of a Python environment or a reproducer."""
    for parent, folders, names in os.walk(folder):
        is_foreign = Path(parent) != folder and not {"pyvenv.cfg", "launches.json"}.isdisjoint(names)
        folders[:] = [] if is_foreign else [name for name in folders if not name.startswith(".")]
        paths = () if is_foreign else (Path(parent, name) for name in names if not name.startswith("."))
        yield from (path for path in paths if path.suffix.lower() in suffixes and path.is_file())


def pack_of(folder: Path, paths: Iterable[Path]) -> Pack:
    """The paths are under the folder."""
    paths = sorted(paths)
    if sum(path.stat().st_size for path in paths) > MOST_BYTES:
        raise InputError(f"{folder}: its sources come to more than {MOST_BYTES >> 20} MB")
    texts = (read_text(path).replace("\u00a0", " ") for path in paths)
    names = (path.relative_to(folder).as_posix() for path in paths)
    return Pack(str(folder), tuple(zip(names, texts, strict=True)))
