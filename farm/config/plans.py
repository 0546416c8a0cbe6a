"""Turns the options of `run`, from the command line or from plan files, into requests."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from farm.config import limits
from farm.config.durations import seconds_in
from farm.config.options import FLAGS, PATHS, TYPES, Options
from farm.config.programs import Words, located, program_of_command, variables
from farm.config.worker_config import platform_of
from farm.model.request import Request
from kernels.errors import InputError
from kernels.tomlfile import beside, checked, read_toml
from suites.model.context import Mode

_TYPES: dict[str, Any] = {"sources": list[str], **TYPES}
_TYPES["label"] = Annotated[
    str | list[str] | dict[str, str | int], Meta(description='a list such as ["commit=abc"], or a table')
]
_TYPES["prepare"] = Words
_TYPES["env"] = Annotated[
    str | list[str] | dict[str, str | int], Meta(description='a list such as ["DEBUG=1"], or a table')
]
_TYPES |= {
    name: Annotated[int, Meta(ge=flag.least, description=f"a whole number from {flag.least}")]
    for name, flag in FLAGS.items()
    if flag.least is not None
}
_GLOBAL = {name for name, flag in FLAGS.items() if flag.is_global} | {"prepare"}
_NAMING = ("sources", "benchdnn", "case")
_FUZZED_BY_DEFAULT = ("operations", "primitives", "selector")
_PATIENCE_WITH_EXEC = 3.0  # Seconds. Nobody is about to install a program that its user has just named.
_NOT_IN_A_PLAN = ("farm", "detach", "dry-run", "dry_run", "exec", "kind")


class RunPlan(NamedTuple):
    whole: Request
    parts: list[Request]
    options: Options  # Those that hold for the whole run.


def is_plan(source: str) -> bool:
    return source.lower().endswith(".toml")


def plan_of(given: Options) -> RunPlan:
    """The options in `given` override those of plan files, but labels and requirements add up."""
    sources = given.get("sources", ())
    overrides = {name: value for name, value in given.items() if name not in (*_NAMING, "require", "label")}
    whole: dict[str, Any] = {}
    tables, required, labels = [], [], []
    for source in filter(is_plan, sources):
        top, parts = read_plan(Path(source))
        required += top.pop("require", ())
        labels += top.pop("label", ())
        whole |= {name: value for name, value in top.items() if name in (*_GLOBAL, "patience")}
        tables += [top | part for part in parts]
    loose = {name: given.get(name) for name in _NAMING} | {"sources": [s for s in sources if not is_plan(s)]}
    if any(loose.values()) or not tables:
        tables.append({name: value for name, value in loose.items() if value})
    requests = [_request(whole | table | overrides) for table in tables]
    devices = [request.devices for request in requests]
    whole |= {
        **given,
        "require": [*required, *given.get("require", ())],
        "label": [*labels, *given.get("label", ())],
        "device": list(dict.fromkeys(chain(*devices))) if all(devices) else (),
    }
    if whole.get("fail_on") and not any(request.mode is Mode.PERF for request in requests):
        raise InputError("--fail-on slower needs --mode perf, which times the kernels")
    if "budget" in whole and any(request.fuzz for request in requests):
        raise InputError("--budget does not go with fuzzing, which has a time of its own")
    return RunPlan(_request(whole), requests, whole)


def read_plan(path: Path) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return the options at the top of a plan file, and the options of each of its [[run]] tables."""
    limits.check_size(path, limits.PLAN_BYTES, "a plan")
    document = read_toml(path)
    tables = document.pop("run", [])
    tables = tables if isinstance(tables, list) else [tables]
    if not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{path}: run: each is a table that starts with [[run]]")
    _check_extent(path, document, tables or [{}])
    top, parts = _read_table(path, document, str(path)), []
    for number, table in enumerate(tables, 1):
        where = f"{path}: [[run]] {number}"
        if key := next((key for key in table if key.replace("-", "_") in _GLOBAL), None):
            raise InputError(f"{where}: {key} holds for the whole plan; put it above the first [[run]]")
        parts.append(_read_table(path, table, where))
    for number, part in enumerate(parts or [top], 1):
        if not any((top | part).get(name) for name in (*_NAMING, "program", "fuzz")):
            where = f"[[run]] {number}" if parts else "it"
            raise InputError(f'{path}: {where} names no cases; add a line such as sources = ["smoke"]')
    return top, parts or [{}]


def _check_extent(path: Path, top: Options, tables: Sequence[Options]) -> None:
    """Each part opens its own sources and lists, so one at the top counts for every part that takes it."""
    if len(tables) > limits.PLAN_PARTS:
        raise InputError(
            f"{path}: it has {len(tables):,} [[run]] tables, past the limit of {limits.PLAN_PARTS:,}; "
            "one table can name many sources"
        )
    for key in _TYPES:
        values = (table.get(key, top.get(key)) for table in tables)
        entries = sum(len(value) for value in values if isinstance(value, list | dict))
        most = limits.PLAN_CASES if key in ("case", "benchdnn") else limits.PLAN_ENTRIES
        if entries > most:
            raise InputError(
                f"{path}: {key} has {entries:,} entries in all parts, past the limit of {most:,}"
            )


def checked_options(table: Options, where: str) -> dict[str, Any]:
    """Check options that did not come through the command line, and give them the types of `TYPES`."""
    values = checked(table, _TYPES, where)
    for name in ("label", "env"):
        if isinstance(pairs := values.get(name), str | dict):
            values[name] = [pairs] if isinstance(pairs, str) else [f"{k}={v}" for k, v in pairs.items()]
    return values


def _read_table(path: Path, table: Options, where: str) -> dict[str, Any]:
    from suites.catalog import SUITES

    if key := next(filter(_NOT_IN_A_PLAN.__contains__, table), None):
        raise InputError(f"{where}: {key} belongs on the command line")
    values = checked_options(table, where)
    values = _with_paths(values, lambda name: name if name == "-" else beside(path, name))
    if nested := next(filter(is_plan, values.get("sources", ())), None):
        raise InputError(f"{where}: sources: {nested} is a plan, and a plan holds no others")
    if command := values.get("prepare"):
        values["prepare"] = (located(path, command[0]), *command[1:])
    if "sources" in values:
        values["sources"] = [name if name in SUITES else beside(path, name) for name in values["sources"]]
    try:
        _request(values)
    except InputError as error:
        raise InputError(f"{where}: {str(error).removeprefix('--')}") from None
    return values


def _with_paths(options: Options, resolve: Callable[[str], str]) -> dict[str, Any]:
    values = dict(options)
    for name in PATHS & values.keys():
        value = values[name]
        values[name] = resolve(value) if isinstance(value, str) else list(map(resolve, value))
    return values


def _request(options: Options) -> Request:
    """Each option goes into the field of its name, in the request or in its selection."""
    for name in options.keys() & {"timeout", "patience"}:
        if not 0 < options[name] < math.inf:
            raise InputError(f"--{name} {options[name]:g}: it takes a number of seconds above 0")
    given = {name: value for name, value in options.items() if value or name not in PATHS}
    fields = _with_paths(given, lambda name: str(Path(name).absolute()))
    fields["cases"], fields["devices"] = options.get("case", ()), options.get("device", ())
    if "fuzz" in options:
        seconds_in(options["fuzz"], "the time to fuzz")
        if not any(map(options.get, _NAMING)):
            fields["sources"] = _FUZZED_BY_DEFAULT
    if "budget" in options and not seconds_in(options["budget"], "--budget"):
        raise InputError("--budget takes a time above 0")
    if "exec" in options:
        own = program_of_command(options["exec"], options.get("kind"), options.get("program"))
        fields |= {"program": own.name, "own_program": own}
        fields.setdefault("patience", _PATIENCE_WITH_EXEC)
    elif "kind" in options:
        raise InputError("--kind goes with --exec; a worker's configuration gives the kind of a --program")
    platform, backends = platform_of(options.get("platform", ""), options.get("backend", ()))
    fields |= {"platform": platform, "backends": backends}
    # Of two requirements for one selector, the greater counts.
    fields["require"] = dict(sorted(map(_requirement, options.get("require", ()))))
    fields["labels"] = key_values(options.get("label", ()), "--label")
    fields["env"] = variables(key_values(options.get("env", ()), "--env"), "--env")
    if ours := [name for name in fields["env"] if name.startswith(("OCL_ICD_", "CLFARM_"))]:
        raise InputError(f"--env {ours[0]}: clfarm sets that itself; --icd chooses the driver")
    return msgspec.convert({**fields, "selection": fields}, Request)


def _requirement(text: str) -> tuple[str, int]:
    selector, equals, number = text.partition("=")
    if not selector or (equals and not (number.isascii() and number.isdigit())):
        raise InputError(f"--require '{text}' must read SEL or SEL=N, such as gpu=8")
    return selector, int(number or 1)


def key_values(texts: Iterable[str], option: str) -> dict[str, str]:
    pairs = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not (key and equals):
            raise InputError(f"{option} '{text}' must read KEY=VALUE")
        pairs[key] = value
    return pairs
