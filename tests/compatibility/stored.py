"""Reads what a release wrote, and compares it with what clfarm prints today."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

RELEASE = Path(__file__).parent / "76c07ad"
RECORDING = json.loads((RELEASE / "recording.json").read_text())
RUNS = RECORDING["runs"]
DEVICE_NAME = "cpu-skylake-avx512-Intel(R) Xeon(R) Processor"  # A unit's id is derived from it.
HISTORY = (RELEASE / "history.sql").read_text("utf-8")


def objects(text):
    return [json.loads(line) for line in text.splitlines()]


def printed(name):
    """What the release printed with `--json`."""
    return objects((RELEASE / "printed" / name).read_text("utf-8"))


def without_additions(today, then):
    """`today` with only the fields that `then` has, at any depth, since a later release may add some."""
    if isinstance(today, dict) and isinstance(then, dict):
        return {name: without_additions(today[name], then[name]) for name in then if name in today}
    if isinstance(today, list) and isinstance(then, list) and len(today) == len(then):
        return [without_additions(*pair) for pair in zip(today, then, strict=True)]
    return today


def fields(value, path=""):
    """The paths of all fields in it, such as `.timings[].kernel`."""
    if isinstance(value, list):
        return {field for item in value for field in fields(item, path and f"{path}[]")}
    if not isinstance(value, dict) or path.endswith(("tunables", "sizes")):  # Their keys are data.
        return set()
    return {field for name in value for field in (f"{path}.{name}", *fields(value[name], f"{path}.{name}"))}


def moved(text, folder, device):
    """As if it had been recorded in that folder and on that device."""
    then = RECORDING["device"] | {"name": DEVICE_NAME}
    for name in ("name", "model", "driver"):
        text = text.replace(f'"{name}":"{then[name]}"', f'"{name}":"{device[name]}"')
    return text.replace(RECORDING["folder"], str(folder))


def moved_history(folder, device):
    """A context is left as it is, since it is known by its hash."""
    lines = HISTORY.splitlines(keepends=True)
    return "".join(line if 'INTO "contexts"' in line else moved(line, folder, device) for line in lines)


def restore_history(clfarm, sql):
    with closing(sqlite3.connect(clfarm.folder / "home/history.sqlite")) as connection:
        connection.executescript(sql)


def outcomes(results):
    return [(result["case"], result["outcome"], result["verdict"]) for result in results]
