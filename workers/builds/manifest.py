"""The list of a folder's files, by which a build travels."""

import os
import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from kernels.errors import ClfarmError
from workers.protocol import MALFORMED

MOST_FILES = 200_000
MOST_BYTES = 64 << 20  # Of a manifest itself.
Hash = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]


class BuildUnusable(ClfarmError):
    """The fault lies with the build, and so is its run's failure."""


class File(Struct, frozen=True, array_like=True):
    path: str
    sha256: Hash
    size: Annotated[int, Meta(ge=0)]
    is_executable: bool


class Manifest(Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    files: Annotated[tuple[File, ...], Meta(max_length=MOST_FILES)]
    links: Annotated[dict[str, str], Meta(max_length=MOST_FILES)] = {}  # Each one's target, by its path.

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


def decoded(content: bytes) -> Manifest:
    """Raises `BuildUnusable` for a path that leaves the folder. Only the links' ends are left to check."""
    try:
        manifest = msgspec.json.decode(content, type=Manifest)
    except MALFORMED as error:
        raise BuildUnusable(f"the list of its files cannot be read: {error}") from None
    paths = [*(file.path for file in manifest.files), *manifest.links]
    taken = set(paths)
    for path in paths:
        check_inside(path)
        if not taken.isdisjoint(map(str, Path(path).parents)):
            raise BuildUnusable(f"its path {path!a} goes through a link or a file")
    if len(taken) < len(paths):
        raise BuildUnusable("it lists a path twice")
    return manifest


def check_inside(path: str) -> None:
    if "\0" in path or path != posixpath.normpath(path) or path.split("/")[0] in ("", ".", ".."):
        raise BuildUnusable(f"its path {path!a} leaves the folder")


def leaving_links(folder: Path, links: Sequence[str]) -> list[str]:
    """Those that end outside the folder, perhaps by way of others."""
    root = folder.resolve()
    return [link for link in links if not Path(os.path.realpath(folder / link)).is_relative_to(root)]
