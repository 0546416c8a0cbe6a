"""A folder of compiled programs that neither races nor rots.

Drivers trust their caches: PoCL crashes on a truncated file. So one process at a time holds a folder, and
leaves a seal with the checksum of every file. The next holder empties a folder that does not match its seal.

A folder also lists the files that each program brought, so that its neighbours need not compile it.
"""

import fcntl
import hashlib
import itertools
import json
import os
import shutil
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from kernels.devices import DeviceFacts

SCRATCH_SUFFIX = ".scratch"


def cache_name(facts: DeviceFacts) -> str:
    """Of the parent of the folders that serve one model with one driver."""
    driver = hashlib.sha256(f"{facts.platform_version} {facts.driver} {facts.driver_hash}".encode())
    return f"{facts.model}-{driver.hexdigest()[:8]}"


class CacheFolder:
    def __init__(self, parent: Path) -> None:
        """Take the first folder under `parent` that no living process holds."""
        parent.mkdir(parents=True, exist_ok=True)
        for slot in itertools.count():
            self._lock = (parent / f"{slot}.lock").open("w")
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._lock.close()
                continue
            self.path, self._seal = parent / str(slot), parent / f"{slot}.seal"
            break
        self.path.mkdir(exist_ok=True)
        self._checksums: dict[str, int] = {}
        self._stamps: dict[str, int] = {}
        self._listed_at = 0
        if not self._matches_seal():
            self.empty()

    def driver_environment(self) -> dict[str, str]:
        """Variables that put the drivers' own caches inside. They must be set before a driver loads."""
        names = ("POCL_CACHE_DIR", "CUDA_CACHE_PATH", "NEO_CACHE_DIR", "MESA_SHADER_CACHE_DIR")
        return dict.fromkeys(names, str(self.path))

    def new_scratch(self) -> Path:
        """An empty folder for this process alone. The next holder's call removes what it leaves there."""
        shutil.rmtree(scratch := self.path.with_suffix(SCRATCH_SUFFIX), ignore_errors=True)
        scratch.mkdir()
        return scratch

    def read(self, name: str) -> bytes | None:
        try:
            return (self.path / name).read_bytes()
        except OSError:
            return None

    def write(self, name: str, content: bytes) -> None:
        with suppress(OSError):  # A full disk costs time, not a result.
            (self.path / name).write_bytes(content)

    def borrow(self, program: str) -> None:
        """Copy what other folders have of a program and this one lacks, where it is as they listed it."""
        for listing in self.path.parent.glob(f"*/{program}.files"):
            for name, checksum in _listed(listing).items():
                with suppress(OSError):
                    if (own := self.path / name).exists():
                        continue
                    if zlib.crc32(content := (listing.parent / name).read_bytes()) == checksum:
                        own.parent.mkdir(parents=True, exist_ok=True)
                        (whole := self.path / "borrowing").write_bytes(content)
                        whole.rename(own)

    @property
    def has_been_written(self) -> bool:
        """Whether a file has come or gone at its top since the last seal, as PoCL's temporary ones do."""
        with suppress(OSError):
            return self.path.stat().st_mtime_ns != self._listed_at
        return False

    def seal(self, programs: Iterable[str] = ()) -> None:
        """Vouch for the files as they are now. The new ones came of those programs."""
        with suppress(OSError):
            if not (changed := dict(self._files().items() - self._stamps.items())):
                return
            checksums = {name: self._checksum(name) for name in changed}
            new = {name: checksum for name, checksum in checksums.items() if name not in self._checksums}
            for program in programs if new else ():
                listing = self.path / f"{program}.files"
                listing.write_text(json.dumps(_listed(listing) | new))
                checksums[listing.name] = self._checksum(listing.name)
                changed[listing.name] = listing.stat().st_mtime_ns
            self._checksums |= checksums
            self._stamps |= changed
            self._seal.write_text(json.dumps(self._checksums))

    def empty(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self.path.mkdir(exist_ok=True)
        self._seal.unlink(missing_ok=True)
        self._checksums, self._stamps = {}, {}

    def _matches_seal(self) -> bool:
        try:
            self._checksums = dict(json.loads(self._seal.read_text()))
            for name, stamp in self._files().items():
                if name not in self._checksums:
                    (self.path / name).unlink()  # Its writer may have been killed half way.
                elif self._checksums[name] != self._checksum(name):
                    return False
                else:
                    self._stamps[name] = stamp
        except (OSError, TypeError, ValueError):
            return False
        return True

    def _files(self) -> dict[str, int]:
        """Each file's name, with the time of its last change."""
        self._listed_at = self.path.stat().st_mtime_ns
        paths = (f"{folder}/{name}" for folder, _, names in os.walk(self.path) for name in names)
        start = len(str(self.path)) + 1
        return {path[start:]: os.stat(path).st_mtime_ns for path in paths}  # noqa: PTH116  pathlib is slow.

    def _checksum(self, name: str) -> int:
        return zlib.crc32((self.path / name).read_bytes())


def _listed(listing: Path) -> dict[str, int]:
    """Checksums by name. There are none while it is half written, or its folder is being emptied."""
    try:
        return msgspec.json.decode(listing.read_bytes(), type=dict[str, int])
    except (OSError, ValueError):
        return {}
