"""What the interface returns. Each record's attributes are the fields of a command's `--json`."""

from types import SimpleNamespace
from typing import Any


class _OnUnit(SimpleNamespace):
    device: str
    model: str
    driver: str
    driver_hash: str | None
    unit: str
    worker: str


class Device(_OnUnit):
    """One unit, as `clfarm devices --json` gives it. Only a unit of a shared farm has a `state`."""

    kind: str
    tags: list[str]
    state: str | None = None


class Result(_OnUnit):
    """One case on one target, as `clfarm run --json` gives it."""

    case: str
    kernel: str | None
    outcome: str
    verdict: str
    message: str
    attempts: int
    bound_used: float | None
    time_us: float | None
    labels: dict[str, str]
    finished_at: float | None


class Group(SimpleNamespace):
    """Failures that probably have one cause, as `clfarm triage --json` gives them."""

    cases: list[str]
    units: list[str]
    kernel: str | None
    pattern: str
    blame: str
    reason: str


class Comparison(SimpleNamespace):
    """The summary of `clfarm compare --json`, with its other lines as `changes`, and its exit status."""

    status: str
    counts: dict[str, int]
    gaps: list[str]
    changes: list[Any]
    exit_status: int
