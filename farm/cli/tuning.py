"""`clfarm tune` and `clfarm tunings`."""

import re
import sys
from collections import Counter
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

from typer import Context, Exit, Option

from farm.cli import options
from farm.cli.machines import with_setup_offered
from farm.cli.messages import note, warn
from farm.cli.past_runs import display_for
from kernels.errors import FarmError, InputError

if TYPE_CHECKING:
    from farm.tuning.rounds import TuningResult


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
    from farm.config.plans import plan_of
    from farm.runs.scratch import scratch_farm
    from farm.scheduler.workload import workloads_of
    from farm.tuning.rounds import TuningRounds

    plan, address = plan_of(options.typed(command)), options.address_of(farm)
    options.check_fits_farm(plan.whole, address)
    if program := next((part.program for part in plan.parts if part.program), None):
        raise InputError(f"the plan runs the program {program}, and only kernels can be tuned")
    workloads = workloads_of(plan.parts, warn)
    # The lines of a plain display would name runs that history never sees.
    display = display_for if sys.stderr.isatty() else lambda _: nullcontext()

    def attempt() -> None:
        gaps, won, lost = [], 0, 0
        with scratch_farm(plan.whole, address, warn) as place:
            for request, context, cases in workloads:
                rounds = TuningRounds(request, context, address, place, display, note)
                for result in rounds.results(cases.numbered(Counter()), most):
                    _print_placing(result, as_json)
                    won, lost = won + bool(result.search and result.search.winner), lost + result.is_red
                gaps += rounds.gaps
        if lost:
            raise Exit(1)
        if gaps or not won:
            raise FarmError("; ".join(dict.fromkeys(gaps)) or "no case had a kernel to tune")

    with_setup_offered(attempt)


def _print_placing(result: "TuningResult", as_json: bool) -> None:
    from farm.console.cells import print_lines
    from farm.console.tuning import tuning_result_lines
    from farm.reports.tunings import tuning_result_line

    if as_json:
        sys.stdout.write(tuning_result_line(result))
    else:
        print_lines(tuning_result_lines(result))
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
    from farm.history.tuning_store import store_of
    from farm.reports.tunings import tuning_line

    if forget and not match:
        raise InputError("--forget needs --match, to say which; --match . is all")
    try:
        pattern = re.compile(match)
    except re.error as error:
        raise InputError(f"--match '{match}' is not a regular expression: {error}") from None
    store = store_of(options.server_of(farm, "tunings") if farm else None)
    found = [t for t in store.tunings() if any(map(pattern.search, (t.case, t.model, t.driver, t.kernel)))]
    found.sort(
        key=lambda tuning: (tuning.case, tuning.model, tuning.driver, tuning.time_us is None, tuning.time_us)
    )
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
