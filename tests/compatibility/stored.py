"""Reads what a release wrote, and compares it with what clfarm prints today."""

import json
from pathlib import Path

RELEASE = Path(__file__).parent / "76c07ad"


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
