"""Connects to the history file in the way that its file system allows."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from farm.history import schema

_MOUNTS = Path("/proc/self/mountinfo")
# WAL mode needs memory that all who use the file share, which several machines cannot.
_NETWORK_FILE_SYSTEMS = frozenset(
    "9p afs beegfs ceph cifs fuse.ceph-fuse fuse.glusterfs fuse.sshfs gfs2 gpfs lustre nfs nfs4 ocfs2 smb3 "
    "virtiofs".split()
)


def is_read_only(path: Path) -> bool:
    """SQLite also writes files beside the history."""
    return path.exists() and not (os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK))


def connect(path: Path, busy_seconds: float) -> sqlite3.Connection:
    """Return a connection to a history of today's format, which is made if there is none."""
    if is_read_only(path):
        return _upgraded_in_private(_read_only(path.resolve(), busy_seconds), path)
    path.parent.mkdir(parents=True, exist_ok=True)
    db = sqlite3.connect(path, timeout=busy_seconds)
    schema.upgrade(db, path)
    # With WAL, readers never block a run, and a power cut does no damage although few writes are synced.
    journal, synchronous = ("DELETE", "FULL") if _is_on_network(path) else ("WAL", "NORMAL")
    with suppress(sqlite3.OperationalError):  # Where two switch at once, one is refused at no cost.
        db.execute(f"PRAGMA journal_mode = {journal}")
    db.execute(f"PRAGMA synchronous = {synchronous}")
    # A step of a large run writes a few thousand pages, and the next writes many of them again.
    db.execute("PRAGMA cache_size = -48000")
    db.execute("PRAGMA wal_autocheckpoint = 10000")
    return db


def _is_on_network(path: Path) -> bool:
    device = path.stat().st_dev
    with suppress(OSError):
        for mount in _MOUNTS.read_text(errors="replace").splitlines():
            if mount.split()[2] == f"{os.major(device)}:{os.minor(device)}":
                return mount.partition(" - ")[2].split()[0] in _NETWORK_FILE_SYSTEMS
    return False


def _read_only(path: Path, busy_seconds: float) -> sqlite3.Connection:
    """SQLite reads a file in WAL mode through its -wal and -shm files, and cannot make them here."""
    db = sqlite3.connect(f"{path.as_uri()}?mode=ro", timeout=busy_seconds, uri=True)
    try:
        db.execute("PRAGMA user_version")
        return db
    except sqlite3.OperationalError:
        db.close()
        if any(Path(f"{path}-{suffix}").exists() for suffix in ("shm", "journal")):
            raise
    # Nobody has the file open, so it can be read without locks.
    if not Path(f"{path}-wal").exists():
        return sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)
    db = sqlite3.connect(f"{path.as_uri()}?mode=ro&vfs=unix-none", uri=True)
    db.execute("PRAGMA locking_mode = EXCLUSIVE")  # The index of the log is then kept in memory.
    return db


def _upgraded_in_private(db: sqlite3.Connection, path: Path) -> sqlite3.Connection:
    """A read-only file of an earlier format is read from a temporary copy."""
    if schema.version_of(db, path) == schema.VERSION:
        return db
    with closing(db):
        db.backup(copy := sqlite3.connect(""))
    schema.upgrade(copy, path)
    copy.execute("PRAGMA query_only = ON")
    return copy
