"""A machine's store of builds: files under their hashes, and the folders that were made of them.

What was used longest ago goes first. A folder that some process has open stays.
"""

import fcntl
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from workers.builds.manifest import BuildUnusable, Manifest, leaving_links
from workers.locks.files import try_lock

GIGABYTES = 20  # The default limit.
PIECE_BYTES = 1 << 20
_IN_USE = "in-use.lock"


class BuildCache:
    def __init__(self, caches: Path, gigabytes: float = GIGABYTES) -> None:
        self._files, self._folders = caches / "builds/files", caches / "builds/folders"
        self.most_bytes = int(gigabytes * 1e9)
        for folder in (self._files, self._folders):
            folder.mkdir(parents=True, exist_ok=True)

    def path_of(self, sha256: str) -> Path:
        return self._files / sha256

    def has(self, sha256: str) -> bool:
        """Asking counts as a use."""
        with suppress(FileNotFoundError):
            os.utime(self.path_of(sha256))
            return True
        return False

    def add(self, pieces: Iterable[bytes]) -> str:
        """Store a file, and return its hash."""
        with tempfile.TemporaryDirectory(dir=self._files) as folder:
            sha256 = _written(draft := Path(folder, "draft"), pieces)
            draft.replace(self.path_of(sha256))
        return sha256

    @contextmanager
    def alone(self, while_waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Hold this to change the store, so that the units of a host fetch a file only once."""
        with (self._files.parent / "lock").open("w") as lock:
            while not try_lock(lock.fileno()):
                while_waiting()
                time.sleep(0.05)
            yield

    def open_folder(self, name: str) -> tuple[Path, IO[str]]:
        """The folder stays for as long as the file that comes with it is open."""
        (folder := self._folders / name).mkdir(exist_ok=True)
        os.utime(folder)
        fcntl.flock(lock := (folder / _IN_USE).open("w"), fcntl.LOCK_SH)
        return folder, lock

    def unpack(self, manifest: Manifest, folder: Path, tick: Callable[[], None]) -> None:
        """It gets copies, since a program may write to its files. Raises `OSError` if one is damaged."""
        shutil.rmtree(draft := folder.with_suffix(".draft"), ignore_errors=True)
        draft.mkdir()
        for file in manifest.files:
            (path := draft / file.path).parent.mkdir(parents=True, exist_ok=True)
            if _written(path, pieces_of(self.path_of(file.sha256), tick)) != file.sha256:
                self.path_of(file.sha256).unlink()
                raise OSError(f"the stored copy of {file.path} was damaged")
            path.chmod(0o755 if file.is_executable else 0o644)
        for link, target in manifest.links.items():
            if "\0" in target or not target:
                raise BuildUnusable(f"its link {link!a} has no target")
            (draft / link).parent.mkdir(parents=True, exist_ok=True)
            (draft / link).symlink_to(target)
        draft.rename(folder)
        if leaving := leaving_links(folder, list(manifest.links)):
            shutil.rmtree(folder)
            raise BuildUnusable(f"its link {leaving[0]!a} leaves the folder")

    def make_room(self, needed: int, kept: Iterable[str] = ()) -> None:
        """Remove what is oldest until so many more bytes fit, but no file of `kept`."""
        entries = [*self._files.iterdir(), *self._folders.iterdir()]
        sizes, spared = {entry: _size(entry) for entry in entries}, set(kept)
        excess = sum(sizes.values()) + needed - self.most_bytes
        for entry in sorted(entries, key=lambda entry: entry.stat().st_mtime) if excess > 0 else ():
            if excess > 0 and entry.name not in spared and _removed(entry):
                excess -= sizes[entry]


def pieces_of(path: Path, tick: Callable[[], None] = lambda: None) -> Iterator[bytes]:
    with path.open("rb") as file:
        while piece := file.read(PIECE_BYTES):
            tick()
            yield piece


def _written(path: Path, pieces: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for piece in pieces:
            digest.update(piece)
            file.write(piece)
    return digest.hexdigest()


def _size(entry: Path) -> int:
    total = entry.lstat().st_size
    for folder, _, names in os.walk(entry):
        with suppress(OSError):  # A driver may be clearing its compiled programs.
            total += sum(Path(folder, name).lstat().st_size for name in names)
    return total


def _removed(entry: Path) -> bool:
    if not entry.is_dir():
        entry.unlink()
        return True
    with (entry / _IN_USE).open("w") as lock:
        if is_unused := try_lock(lock.fileno()):
            shutil.rmtree(entry, ignore_errors=True)
    return is_unused
