"""`clfarm tune` and `clfarm tunings`."""

import re
import sys
from collections import Counter
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

from typer import Context, Exit, Option

from farm.cli import options
from farm.cli.machines import with_setup_offered
from farm.cli.past import display_for
from farm.cli.talk import note, warn
from kernels.errors import FarmError, InputError

if TYPE_CHECKING:
    from farm.tuning.meeting import Placing


def tune(
    command: Context,
    sources: options.Sources = None,
    benchdnn: options.Benchdnn = None,
    case: options.Cases = None,
    driver: options.Driver = None,
    dialect: options.Dialect = None,
    generation: options.Generation = None,
    match: options.Match = None,
    fraction: options.Fraction = 1,
    config: options.Config = None,
    farm: options.Farm = None,
    device: options.Devices = None,
    kernels: options.Kernels = None,
    kernel: Annotated[str | None, Option(metavar="NAME", help="Tune only this kernel.")] = None,
    build_options: options.BuildOptions = "",
    timeout: Annotated[
        float | None,
        Option(
            metavar="SECONDS", help="For a candidate. By default 30 times the untuned time, and at least 5."
        ),
    ] = None,
    most: Annotated[int, Option(metavar="N", min=1, help="Try at most N settings of each kernel.")] = 200,
    as_json: Annotated[
        bool, Option("--json", help="One object a line, for each case on each target.")
    ] = False,
) -> None:
    """Search for each case's fastest correct kernel.

    It does so on each model, and the selector then uses it.
    """
    from farm.plans import plan_of
    from farm.triage.laboratory import premises
    from farm.tuning.meeting import Meeting
    from farm.workload import loads_of

    plan, address = plan_of(options.typed(command)), options.address_of(farm)
    options.check_fits_farm(plan.whole, address)
    if program := next((part.program for part in plan.parts if part.program), None):
        raise InputError(f"the plan runs the program {program}, and only kernels can be tuned")
    loads = loads_of(plan.parts, warn)
    # The lines of a plain display would name runs that history never sees.
    display = display_for if sys.stderr.isatty() else lambda _: nullcontext()

    def attempt() -> None:
        gaps, won, lost = [], 0, 0
        with premises(plan.whole, address, warn) as place:
            for request, context, cases in loads:
                meeting = Meeting(request, context, address, place, display, note)
                for placing in meeting.placings(cases.numbered(Counter()), most):
                    _print_placing(placing, as_json)
                    won, lost = won + bool(placing.race and placing.race.winner), lost + placing.is_red
                gaps += meeting.gaps
        if lost:
            raise Exit(1)
        if gaps or not won:
            raise FarmError("; ".join(dict.fromkeys(gaps)) or "no case had a kernel to tune")

    with_setup_offered(attempt)


def _print_placing(placing: "Placing", as_json: bool) -> None:
    from farm.console.cells import print_lines
    from farm.console.tuning import placing_lines
    from farm.tuning.lines import placing_line

    if as_json:
        sys.stdout.write(placing_line(placing))
    else:
        print_lines(placing_lines(placing))
    sys.stdout.flush()


def tunings(
    match: Annotated[
        str, Option(metavar="REGEX", help="Keep those whose case, model, driver or kernel it is found in.")
    ] = "",
    forget: Annotated[bool, Option("--forget", help="Remove them. It needs --match; . matches all.")] = False,
    farm: options.Farm = None,
    as_json: options.JsonLines = False,
) -> None:
    """List what `clfarm tune` has stored. That is on this machine, or on the farm."""
    from farm.console.cells import print_lines
    from farm.console.tuning import tuning_lines
    from farm.tuning.lines import tuning_line
    from farm.tuning.store import store_of

    if forget and not match:
        raise InputError("--forget needs --match, to say which; --match . is all")
    try:
        pattern = re.compile(match)
    except re.error as error:
        raise InputError(f"--match '{match}' is not a regular expression: {error}") from None
    store = store_of(options.server_of(farm, "tunings") if farm else None)
    found = [t for t in store.tunings() if any(map(pattern.search, (t.case, t.model, t.driver, t.kernel)))]
    found.sort(key=lambda one: (one.case, one.model, one.driver, one.time_us is None, one.time_us))
    for problem in store.problems:
        warn(problem)
    if as_json:
        sys.stdout.writelines(map(tuning_line, found))
    elif found:
        print_lines(tuning_lines(found))
    if not found:
        note("no tuning matches" if match else "nothing is tuned; `clfarm tune SOURCE` does that")
    elif forget:
        store.change(remove=found)
        note(f"forgot these {len(found):,}")
