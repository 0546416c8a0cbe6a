"""A pack's files, as they travel to workers."""

import posixpath
import re
from pathlib import Path

from msgspec import Struct

from kernels.errors import InputError
from kernels.textfile import read_text

MOST_BYTES = 8 << 20

SUFFIXES = (".toml", ".cl", ".h", ".clh", ".inc", ".opencl")
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">][ \t]*', re.MULTILINE)
_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)
_HEADERS = Path(__file__).parents[1] / "include"  # Any pack may include these.


class Pack(Struct, frozen=True):
    folder: str  # As the user named it, for messages.
    files: tuple[tuple[str, str], ...]  # Each one's path inside the folder, and its text.

    def source(self, name: str) -> str:
        """A file with its includes pasted in, so that no worker needs a copy on disk."""
        files = {header.name: header.read_text("utf-8") for header in _HEADERS.glob("*.h")} | dict(self.files)
        once, size = set(), 0

        def pasted(name: str, above: tuple[str, ...]) -> str:
            nonlocal size
            if name in above or name in once:
                return ""  # An include guard would stop there too.
            text, marks = _ONCE.subn("", files[name])
            if marks or name == "codec.h":
                once.add(name)
            if (size := size + len(text)) > MOST_BYTES:
                raise ValueError(f"its includes come to more than {MOST_BYTES >> 20} MB")

            def include(found: re.Match[str]) -> str:
                beside = posixpath.join(posixpath.dirname(name), found[1])
                places = map(posixpath.normpath, (beside, found[1]))
                if not (child := next((place for place in places if place in files), None)):
                    return found[0]  # The compiler will say so, unless a condition leaves it out.
                line = text.count("\n", 0, found.start()) + 1
                return f'{pasted(child, (*above, name))}\n#line {line} "{name}"\n'

            return f'#line 1 "{name}"\n{_INCLUDE.sub(include, text)}\n'

        return pasted(name, ())


def read_pack(folder: Path) -> Pack:
    if not folder.is_dir():
        hint = f"; did you mean {folder.parent}?" if folder.is_file() else ""
        what = "a pack is a folder of .cl files and .toml manifests"
        raise InputError(f"{folder}: no such folder; {what}{hint}")
    files, size = [], 0
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        is_hidden = any(part.startswith(".") for part in name.parts)
        if is_hidden or path.suffix.lower() not in SUFFIXES or not path.is_file():
            continue
        if (size := size + path.stat().st_size) > MOST_BYTES:
            raise InputError(f"{folder}: its sources and manifests come to more than {MOST_BYTES >> 20} MB")
        files.append((name.as_posix(), read_text(path).replace("\u00a0", " ")))
    return Pack(str(folder), tuple(files))
