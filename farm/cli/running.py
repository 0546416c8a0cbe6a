"""`clfarm run` and `clfarm list`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Exit, Option

from farm.cli import options
from farm.cli.talk import note, warn
from kernels.errors import FarmError, InputError

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from farm.launch import Display
    from farm.planning import CaseList
    from farm.request import Request
    from farm.scoreboard import Scoreboard
    from workers.address import Address


def list_cases(
    sources: options.Sources = None,
    benchdnn: options.Benchdnn = None,
    case: options.Cases = None,
    driver: options.Driver = None,
    dialect: options.Dialect = None,
    generation: options.Generation = None,
    match: options.Match = None,
    fraction: options.Fraction = 1,
    count: Annotated[bool, Option("--count", help="Print only their number.")] = False,
) -> None:
    """Print case ids, one a line. Needs no device and no server."""
    from farm.planning import CaseList
    from farm.request import Selection

    selection = Selection(
        sources=tuple(sources or ()),
        benchdnn=tuple(benchdnn or ()),
        cases=tuple(case or ()),
        driver=driver,
        dialect=dialect,
        generation=generation,
        match=match,
        fraction=fraction,
    )
    cases = CaseList(selection, note, warn)
    if count:
        print(cases.count())
    else:
        sys.stdout.writelines(f"{one.id}\n" for one in cases)
    if cases.unreadable:
        raise InputError("\nerror: ".join(cases.unreadable))
    _require_cases(cases)


def run(
    sources: options.Sources = None,
    benchdnn: options.Benchdnn = None,
    case: options.Cases = None,
    driver: options.Driver = None,
    dialect: options.Dialect = None,
    generation: options.Generation = None,
    match: options.Match = None,
    fraction: options.Fraction = 1,
    skip: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="A skip list, or a folder of lists by platform. Repeatable."),
    ] = None,
    check_skips: Annotated[
        bool, Option("--check-skips", help="Run the skipped cases too, and list those that now pass.")
    ] = False,
    platform: options.Platform = "",
    backend: options.Backends = None,
    farm: options.Farm = None,
    device: options.Devices = None,
    require: Annotated[
        list[str] | None,
        Option(metavar="SEL[=N]", help="Without so many healthy units the run is incomplete."),
    ] = None,
    spread: Annotated[
        Literal["model", "unit", "any"],
        Option(help="Run each case on every model and driver, on every unit, or once anywhere."),
    ] = "model",
    kernels: options.Kernels = None,
    kernel: options.Kernel = None,
    build_options: Annotated[str, Option(metavar="TEXT", help="Add compiler options to every build.")] = "",
    mode: Annotated[
        Literal["check", "perf"], Option(help="perf checks every eligible kernel, and then times it.")
    ] = "check",
    allow_unimplemented: Annotated[
        bool, Option("--allow-unimplemented", help="A case that no kernel covers does not fail the run.")
    ] = False,
    timeout: Annotated[
        float | None,
        Option(metavar="SECONDS", help="For a case on the device. By default 60, and 1 a GFLOP."),
    ] = None,
    retries: Annotated[int, Option(metavar="N", min=0, help="How often a failure is tried again.")] = 1,
    repeat: Annotated[int, Option(metavar="N", min=1, help="Run each case N times, to catch flakes.")] = 1,
    json_file: options.JsonFile = None,
    junit_file: options.JunitFile = None,
    label: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Record a commit or a build with the run.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would run where.")] = False,
) -> None:
    """Run cases on this machine or on a farm, with the live console."""
    from farm import folders
    from farm.cli.machines import with_setup_offered
    from farm.cli.past import check_outputs, conclude
    from farm.contexts import context_of
    from farm.history import History
    from farm.launch import launch
    from farm.planning import CaseList
    from farm.request import Request, Selection, Spread
    from suites.context import Mode

    if timeout is not None and not 0 < timeout < float("inf"):
        raise InputError(f"--timeout {timeout:g}: it takes a number of seconds above 0")
    if farm and (platform or backend):
        raise InputError("on a farm, each worker states its own --platform and --backend")
    platform, backends = options.platform_of(platform, backend)
    request = Request(
        selection=Selection(
            sources=tuple(sources or ()),
            benchdnn=tuple(benchdnn or ()),
            cases=tuple(case or ()),
            driver=driver,
            dialect=dialect,
            generation=generation,
            match=match,
            fraction=fraction,
        ),
        devices=tuple(device or ()),
        require=dict(map(_requirement, require or ())),
        spread=Spread(spread),
        kernels=tuple(str(Path(folder).absolute()) for folder in kernels or ()),
        kernel=kernel,
        build_options=build_options,
        mode=Mode(mode),
        skip=tuple(str(Path(path).absolute()) for path in skip or ()),
        check_skips=check_skips,
        platform=platform,
        backends=backends,
        timeout=timeout,
        retries=retries,
        repeat=repeat,
        allow_unimplemented=allow_unimplemented,
        labels=dict(map(_label, label or ())),
    )
    address = options.address_of(farm)
    context = context_of(request)
    cases = CaseList(request.selection, note, warn)
    _require_cases(cases)
    if dry_run:
        with_setup_offered(lambda: _rehearse(request, cases, address))
        return
    check_outputs(json_file, junit_file, request.selection.sources)
    with History(folders.history_file()) as history:
        board = with_setup_offered(
            lambda: launch(request, context, cases, address, history, _display_for, warn)
        )
        conclude(board, history, json_file, junit_file)
    raise Exit(board.status)


def _display_for(board: "Scoreboard") -> "AbstractContextManager[Display]":
    from farm.console.progress import display_for

    return display_for(board)


def _require_cases(cases: "CaseList") -> None:
    if cases.is_empty():
        narrowed = f"--match and --fraction keep none of the {cases.unfiltered:,} cases"
        raise FarmError(narrowed if cases.unfiltered else "the sources have no cases")


def _rehearse(request: "Request", cases: "CaseList", address: "Address | None") -> None:
    from farm.launch import staffed
    from farm.printable import printable

    with staffed(request, address, warn) as (planned, *_):
        count = cases.count()
        for target in planned.targets:
            print(printable(f"{count:,} cases on {target.title}"))
    if planned.gaps:
        raise FarmError(f"the run would be incomplete: {'; '.join(planned.gaps)}")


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
