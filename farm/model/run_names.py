"""The names of runs: ids, and the names by which a user means one."""

import hashlib
import re
import secrets
from collections.abc import Callable, Sequence
from datetime import datetime

from farm.model.records import Run
from kernels.errors import InputError

# It starts with a letter, and an id with a digit.
SCHEDULE_NAME = r"[A-Za-z][A-Za-z0-9_.-]{0,63}"

SEARCHED_FOR_A_LABEL = 5000  # Runs.
_ID_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"


def run_id(when: datetime | None = None, seed: str = "") -> str:
    """The same time and seed give the same id."""
    noise = hashlib.sha256(seed.encode()).digest() if seed else secrets.token_bytes(4)
    letters = "".join(_ID_LETTERS[byte % len(_ID_LETTERS)] for byte in noise[:4])
    return f"{when or datetime.now():%y%m%d-%H%M}-{letters}"


RunLister = Callable[[int, str, str | None], list[Run]]  # Takes a limit, the start of an id and a schedule.


def find_run(name: str | None, runs: RunLister) -> Run:
    """Find a run by its id, a unique start of it, SCHEDULE, SCHEDULE~N or a label. By default the latest."""
    if name and "=" in name:
        return _with_label(name, runs(SEARCHED_FOR_A_LABEL, "", None))
    if sweep := re.fullmatch(rf"({SCHEDULE_NAME})(?:~([0-9]{{1,6}}))?", name or ""):
        back = int(sweep[2] or 0)
        if len(found := runs(back + 1, "", sweep[1])) > back:
            return found[back]
        if found:
            raise InputError(f"{name} is too far back: the oldest is {sweep[1]}~{len(found) - 1}")
    found = runs(2 if name else 1, name or "", None)
    if len(found) > 1:
        raise InputError(f"several runs start with {name}, such as {found[0].id} and {found[1].id}")
    if not found:
        raise InputError(
            f"no run is named {name}; `clfarm runs` lists them" if name else "there is no run yet"
        )
    return found[0]


def _with_label(label: str, runs: Sequence[Run]) -> Run:
    """The latest. As with a commit's id, the start of a value will do if only one value starts so."""
    key, _, start = label.partition("=")
    latest = {run.request.labels[key]: run for run in reversed(runs) if key in run.request.labels}
    values = [start] if start in latest else [value for value in latest if start and value.startswith(start)]
    if len(values) > 1:
        raise InputError(
            f"several labels start with {label}, such as {key}={values[0]} and {key}={values[1]}"
        )
    if not values:
        raise InputError(f"no run has the label {label}; `clfarm runs` lists them")
    return latest[values[0]]
