"""From the options of `run`, on the command line or in plans, to requests."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta

from farm.config.toml_files import FLAG, TEXT, TEXTS, ValueType, beside, checked, read_toml
from farm.config.worker_config import platform_of
from farm.model.request import Request, Selection, Spread
from kernels.errors import InputError
from suites.catalog import BUILT_IN
from suites.model.context import Mode

Options = Mapping[str, Any]  # By the names of a plan's keys, spelt with `_`.

_SECONDS = ValueType(float, "a number of seconds")
_COUNT = ValueType(Annotated[int, Meta(ge=1)], "a whole number from 1")
_OF_A_PART = {
    **dict.fromkeys(("sources", "benchdnn", "case", "skip", "device", "require", "kernels"), TEXTS),
    **dict.fromkeys(("driver", "match", "kernel", "build_options", "expect", "program"), TEXT),
    **dict.fromkeys(("check_skips", "allow_unimplemented", "untuned"), FLAG),
    **dict.fromkeys(("timeout", "patience"), _SECONDS),
    **dict.fromkeys(("fraction", "repeat"), _COUNT),
    "retries": ValueType(Annotated[int, Meta(ge=0)], "a whole number from 0"),
    "dialect": ValueType(Literal["legacy", "current"], '"legacy" or "current"'),
    "generation": ValueType(Literal["q", "r"], '"q" or "r"'),
    "spread": ValueType(Literal["model", "unit", "any"], '"model", "unit" or "any"'),
    "mode": ValueType(Literal["check", "perf"], '"check" or "perf"'),
}
_OF_THE_WHOLE = {
    **dict.fromkeys(("platform", "config", "json", "junit"), TEXT),
    "backend": TEXTS,
    "label": ValueType(str | list[str] | dict[str, str | int], 'a list such as ["commit=abc"], or a table'),
}
_NAMING = ("sources", "benchdnn", "case")
_NOT_IN_A_PLAN = ("farm", "detach", "dry-run", "dry_run")


class RunPlan(NamedTuple):
    whole: Request
    parts: list[Request]
    json_file: Path | None
    junit_file: Path | None


def is_plan(source: str) -> bool:
    return source.lower().endswith(".toml")


def plan_of(given: Options) -> RunPlan:
    """`given` has the options that were typed. They override a plan's; labels and requirements add up."""
    sources = given.get("sources", ())
    overrides = {name: value for name, value in given.items() if name not in (*_NAMING, "require", "label")}
    whole: dict[str, Any] = {}
    tables, required, labels = [], [], []
    for source in filter(is_plan, sources):
        top, parts = read_plan(Path(source))
        required += top.pop("require", ())
        labels += top.pop("label", ())
        whole |= {name: value for name, value in top.items() if name in (*_OF_THE_WHOLE, "patience")}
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
        "device": list(dict.fromkeys(sum(devices, ()))) if all(devices) else (),
    }
    files = [Path(whole[name]) if whole.get(name) else None for name in ("json", "junit")]
    return RunPlan(_request(whole), requests, *files)


def read_plan(path: Path) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The keys at its top, and those of each [[run]]."""
    document = read_toml(path)
    tables = document.pop("run", [])
    tables = tables if isinstance(tables, list) else [tables]
    if not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{path}: run: each is a table that starts with [[run]]")
    top = _options(path, document, {**_OF_A_PART, **_OF_THE_WHOLE}, str(path))
    parts = [_options(path, table, _OF_A_PART, f"{path}: [[run]] {n}") for n, table in enumerate(tables, 1)]
    for number, part in enumerate(parts or [top], 1):
        if not any((top | part).get(name) for name in (*_NAMING, "program")):
            where = f"[[run]] {number}" if parts else "it"
            raise InputError(f'{path}: {where} names no cases; add a line such as sources = ["smoke"]')
    return top, parts or [{}]


def _options(path: Path, table: Options, kinds: Mapping[str, ValueType], where: str) -> dict[str, Any]:
    for key in table:
        if key in _NOT_IN_A_PLAN:
            raise InputError(f"{where}: {key} belongs on the command line")
        if key in _OF_THE_WHOLE and key not in kinds:
            raise InputError(f"{where}: {key} holds for the whole plan; put it above the first [[run]]")
    values = checked(table, kinds, where)
    if nested := next(filter(is_plan, values.get("sources", ())), None):
        raise InputError(f"{where}: sources: {nested} is a plan, and a plan holds no others")
    for name in values.keys() & {"sources", "skip", "kernels"}:
        values[name] = [s if name == "sources" and s in BUILT_IN else beside(path, s) for s in values[name]]
    for name in values.keys() & {"config", "expect", "json", "junit"}:
        values[name] = values[name] if values[name] == "-" else beside(path, values[name])
    if isinstance(label := values.get("label"), str | dict):
        values["label"] = [label] if isinstance(label, str) else [f"{k}={v}" for k, v in label.items()]
    try:
        _request(values)
    except InputError as error:
        raise InputError(f"{where}: {str(error).removeprefix('--')}") from None
    return values


def _request(options: Options) -> Request:
    def each(name: str) -> tuple[str, ...]:
        return tuple(options.get(name, ()))

    def given(*names: str) -> dict[str, Any]:
        return {name: options[name] for name in names if name in options}

    for name, seconds in given("timeout", "patience").items():
        if not 0 < seconds < float("inf"):
            raise InputError(f"--{name} {seconds:g}: it takes a number of seconds above 0")
    platform, backends = platform_of(options.get("platform", ""), each("backend"))
    return Request(
        selection=Selection(
            sources=each("sources"),
            benchdnn=each("benchdnn"),
            cases=each("case"),
            **given("driver", "dialect", "generation", "match", "fraction"),
        ),
        devices=each("device"),
        require=dict(sorted(map(_requirement, each("require")))),  # Of two for one selector, the greater.
        spread=Spread(options.get("spread", Spread.MODEL)),
        kernels=tuple(str(Path(folder).absolute()) for folder in each("kernels")),
        mode=Mode(options.get("mode", Mode.CHECK)),
        skip=tuple(str(Path(path).absolute()) for path in each("skip")),
        expect=str(Path(options["expect"]).absolute()) if options.get("expect") else None,
        platform=platform,
        backends=backends,
        config=str(Path(options["config"]).absolute()) if options.get("config") else None,
        labels=dict(map(_label, each("label"))),
        **given("program", "kernel", "build_options", "check_skips", "allow_unimplemented", "untuned"),
        **given("timeout", "patience", "retries", "repeat"),
    )


def _requirement(text: str) -> tuple[str, int]:
    selector, equals, number = text.partition("=")
    if not selector or (equals and not (number.isascii() and number.isdigit())):
        raise InputError(f"--require '{text}' must read SEL or SEL=N, such as gpu=8")
    return selector, int(number or 1)


def _label(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise InputError(f"--label '{text}' must read KEY=VALUE")
    return key, value
