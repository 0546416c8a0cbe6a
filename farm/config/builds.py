"""Reads the build that a run brings, and keeps a copy, so that a later `make` does not change the run."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from farm import folders
from farm.model.request import Request
from kernels.errors import InputError
from kernels.textfile import read_text
from suites.model.build import Build
from workers.builds.cache import BuildCache, pieces_of
from workers.builds.manifest import MOST_FILES, File, Manifest, leaving_links


def build_of(request: Request) -> Build:
    cache = BuildCache(folders.caches())
    try:
        with cache.alone():
            driver, library = _driver(Path(request.icd), cache) if request.icd else ("", "")
            program = _program(Path(request.build), cache) if request.build else ""
    except OSError as error:
        raise InputError(f"the build cannot be copied: {error.filename}: {error.strerror}") from None
    return Build(driver=driver, library=library, program=program, env=tuple(sorted(request.env.items())))


def _program(folder: Path, cache: BuildCache) -> str:
    if not folder.is_dir():
        raise InputError(f"--build {folder}: no such folder")
    return _stored(folder, list(_paths(folder)), cache)


def _driver(path: Path, cache: BuildCache) -> tuple[str, str]:
    """Its folder's hash, and its library in that."""
    if not path.exists():
        raise InputError(f"--icd {path}: no such file or folder")
    if path.is_file() and path.suffix != ".icd":
        library = path.resolve()
        return _stored(library.parent, [library], cache), library.name
    paths = list(_paths(folder := path if path.is_dir() else path.parent))
    icd_files = [each for each in paths if each.suffix == ".icd"] if path.is_dir() else [path]
    if len(icd_files) != 1:
        found = ", ".join(str(each.relative_to(folder)) for each in icd_files) or "none"
        raise InputError(f"--icd {path}: a folder needs one .icd file, and this has {found}")
    named = Path(read_text(icd_files[0]).strip())
    # The file may name the library where it is to be installed.
    namesakes = [each for each in paths if each.name == named.name]
    if not namesakes:
        raise InputError(f"{icd_files[0]} names {named.name or 'no library'}, which is not in {folder}")
    library = next((each for each in namesakes if str(each).endswith(str(named))), namesakes[0])
    return _stored(folder, paths, cache), str(library.relative_to(folder))


def _paths(folder: Path) -> Iterator[Path]:
    """Its files and links."""

    def refuse(error: OSError) -> None:
        raise error

    for parent, inner, names in os.walk(folder, onerror=refuse):
        inner[:] = sorted(name for name in inner if name != ".git")
        paths = (Path(parent, name) for name in (*sorted(names), *inner))
        yield from (path for path in paths if path.is_symlink() or path.is_file())


def _stored(folder: Path, paths: list[Path], cache: BuildCache) -> str:
    if len(paths) > MOST_FILES:
        raise InputError(f"{folder}: it has {len(paths):,} files, past the limit of {MOST_FILES:,}")
    names = {path: str(path.relative_to(folder)) for path in paths}
    if odd := [name for name in names.values() if not name.isprintable()]:
        raise InputError(f"{folder}: the name {odd[0]!a} holds a character that cannot be printed")
    links = [path for path in paths if path.is_symlink()]
    if leaving := leaving_links(folder, [names[link] for link in links]):
        raise InputError(f"{folder / leaving[0]} is a link to outside {folder}; put its file there instead")
    plain = [path for path in paths if not path.is_symlink()]
    hashes = {path: _hash(path) for path in plain}
    cache.make_room(
        sum(path.stat().st_size for path in plain if not cache.has(hashes[path])), hashes.values()
    )
    files = []
    for path, sha256 in hashes.items():
        sha256 = sha256 if cache.has(sha256) else cache.add(pieces_of(path))
        files.append(
            File(names[path], sha256, cache.path_of(sha256).stat().st_size, os.access(path, os.X_OK))
        )
    targets = {names[link]: os.path.relpath(os.path.realpath(link), link.parent.resolve()) for link in links}
    return cache.add([msgspec.json.encode(Manifest(files=tuple(files), links=targets))])


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
