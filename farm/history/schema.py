"""The history file's format. Its version is SQLite's `user_version`."""

import sqlite3
from pathlib import Path

from kernels.errors import FarmError

# Step n takes a file from version n to n + 1. A step that has been released never changes.
# Records are JSON, in which a field with a default may be added without a step.
_STEPS = (
    """
    CREATE TABLE runs (
        key INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        started REAL NOT NULL,
        schedule TEXT,
        epoch INTEGER NOT NULL,
        cancelled INTEGER NOT NULL DEFAULT 0,
        record TEXT NOT NULL
    );
    CREATE INDEX runs_by_age ON runs (started);
    CREATE TABLE pruned (
        id TEXT PRIMARY KEY
    ) WITHOUT ROWID;
    CREATE TABLE units (
        key INTEGER PRIMARY KEY,
        record TEXT NOT NULL UNIQUE
    );
    CREATE TABLE contexts (
        hash TEXT PRIMARY KEY,
        record TEXT NOT NULL
    );
    CREATE TABLE cases (
        run INTEGER NOT NULL,
        number INTEGER NOT NULL,
        id TEXT NOT NULL,
        suite TEXT NOT NULL,
        allow_unimplemented INTEGER NOT NULL,
        payload BLOB,
        PRIMARY KEY (run, number)
    ) WITHOUT ROWID;
    CREATE INDEX cases_with_payloads ON cases (id, run) WHERE payload IS NOT NULL;
    CREATE TABLE payloads (
        hash BLOB PRIMARY KEY,
        data BLOB NOT NULL
    );
    CREATE TABLE attempts (
        run INTEGER NOT NULL,
        number INTEGER NOT NULL,
        target INTEGER NOT NULL,
        attempt INTEGER NOT NULL,
        unit INTEGER NOT NULL,
        finding TEXT NOT NULL,
        seconds REAL NOT NULL,
        evidence TEXT,
        void TEXT NOT NULL,
        PRIMARY KEY (run, number, target, attempt)
    ) WITHOUT ROWID;
    CREATE TABLE results (
        run INTEGER NOT NULL,
        number INTEGER NOT NULL,
        target INTEGER NOT NULL,
        outcome TEXT NOT NULL,
        verdict TEXT NOT NULL,
        decisive INTEGER NOT NULL,
        serial INTEGER NOT NULL,  -- From 1, in the order in which the run's results came.
        PRIMARY KEY (run, number, target)
    ) WITHOUT ROWID;
    CREATE UNIQUE INDEX results_by_serial ON results (run, serial)
    """,
    """
    CREATE TABLE totals (  -- Of a large run's first results. They can be worked out again.
        run INTEGER PRIMARY KEY,
        format INTEGER NOT NULL,
        record BLOB NOT NULL
    )
    """,
    """
    ALTER TABLE attempts ADD COLUMN finished REAL NOT NULL DEFAULT 0;
    CREATE INDEX unusual_results ON results (run, verdict, outcome) WHERE verdict != 'ok'
    """,
)
VERSION = len(_STEPS)


def upgrade(connection: sqlite3.Connection, path: Path) -> None:
    """Apply all missing steps or none, and only once if several processes start together."""
    if version_of(connection, path) == VERSION:
        return
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        for step in _STEPS[version_of(connection, path) :]:
            for statement in step.split(";"):
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {VERSION}")


def version_of(connection: sqlite3.Connection, path: Path) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise FarmError(f"{path} has format {version}, and this clfarm reads up to {VERSION}; upgrade clfarm")
    return version
