"""`clfarm compare` and `history`."""

import gc
import sys
from typing import Annotated

from typer import Argument, Exit, Option

from farm.cli import options
from farm.cli.messages import warn
from farm.cli.past_runs import lookup_in, open_history
from kernels.errors import InputError

_SIDE = "A run, as for `show`. @SEL keeps the devices that SEL means to --device."


def compare(
    before: Annotated[str, Argument(metavar="RUN[@SEL]", help=f"Before. {_SIDE}")],
    after: Annotated[str, Argument(metavar="RUN[@SEL]", help="After.")],
    farm: options.Farm = None,
    as_json: options.JsonLines = False,
) -> None:
    """Say what changed between two runs, devices or drivers. Exits 1 if anything got worse."""
    from farm.analysis import noise, sides
    from farm.analysis.comparison import RunComparison
    from farm.history.columns import Columns

    names = [sides.split(name) for name in (before, after)]
    gc.set_threshold(1_000_000)  # Or it would walk millions of records again and again.
    with open_history() as history:
        lookups = [lookup_in(history, farm) for _ in names]
        runs = [lookup.find(name, warn) for lookup, (name, _) in zip(lookups, names, strict=True)]
        calibration_runs = []
        if all(map(noise.is_timed, runs)):
            known = lookups[1].recent(noise.SEARCHED, warn)
            calibration_runs = lookups[1].copied(noise.calibration_runs(known, *runs), warn)
        with history.snapshot():
            both = [
                sides.side_of(Columns(history, run), sel) for run, (_, sel) in zip(runs, names, strict=True)
            ]
            comparison = RunComparison(both[0], both[1], noise.measure(history, calibration_runs))
            if as_json:
                from farm.reports.comparisons import comparison_lines

                sys.stdout.writelines(comparison_lines(comparison))
            else:
                from farm.console.comparison import print_comparison

                print_comparison(comparison)
    raise Exit(comparison.status)


def case_history(
    case: Annotated[str, Argument(metavar="CASE", help="A case's id.")],
    device: options.Devices = None,
    limit: Annotated[int, Option(metavar="N", min=1, help="How many of the latest runs to look in.")] = 60,
    farm: options.Farm = None,
    as_json: options.JsonLines = False,
) -> None:
    """Show a case through the latest runs. It has outcomes and times, with driver changes marked."""
    from farm.analysis.timeline import timelines
    from farm.history.columns import results_of_case
    from farm.model.targets import check_selectors, chosen

    with open_history() as history:
        lookup = lookup_in(history, farm)
        runs = lookup.copied(lookup.recent(limit, warn), warn)
        found = list(results_of_case(history, runs, case))
    if not found:
        raise InputError(
            f"none of the latest {len(runs):,} runs has a result for {case}; `clfarm list` prints ids"
        )
    if device:
        check_selectors(units := list({result.unit for _, result in found}), device)
        wanted = chosen(units, device)
        found = [(run, result) for run, result in found if result.unit in wanted]
    if as_json:
        from farm.reports.comparisons import timeline_lines

        sys.stdout.writelines(timeline_lines(timelines(found)))
    else:
        from farm.console import cells, comparison

        cells.print_lines(comparison.timeline_lines(case, timelines(found)))
