"""`clfarm explain`, `tune` and `tunings`."""

import sys
from typing import Annotated

from typer import Argument, Exit, Option

from farm.cli import options
from farm.cli.machines import with_setup_offered
from farm.cli.messages import note
from farm.cli.options import command
from farm.config.options import CaseOptions, Options
from farm.printable import counted
from kernels.errors import InputError

_TUNE_OPTIONS = [name for name in CaseOptions.__annotations__ if name != "program"]
_TUNE_OPTIONS += ["device", "kernels", "kernel", "build_options", "timeout"]
_TUNE_TIMEOUT = "For a candidate. By default 30 times the untuned time, and at least 5."


@command("benchdnn", "kernels", "kernel", "device")
def explain(
    client: "options.Client",
    given: Options,
    case: Annotated[str | None, Argument(metavar="CASE", help="A case id.")] = None,
    as_json: Annotated[bool, Option("--json", help="One object for each kernel on each device.")] = False,
) -> None:
    """Show why the selector picks a kernel, on each device."""
    from farm.client import kernel_selection
    from farm.console import cells, explanation
    from farm.reports.json_lines import explanation_lines

    if not (case or given.get("benchdnn")):
        raise InputError("name a case by its id, which `clfarm list` prints, or give --benchdnn")
    for case_id, found in kernel_selection.explain(client, {**given, "case": [case] if case else []}):
        if as_json:
            sys.stdout.writelines(explanation_lines(case_id, found))
        else:
            cells.print_lines(explanation.explanation_lines(case_id, found))


@command("sources", *_TUNE_OPTIONS, kernel="Tune only this kernel.", timeout=_TUNE_TIMEOUT)
def tune(
    client: "options.Client",
    given: Options,
    most: Annotated[int, Option(metavar="N", min=1, help="Try at most N settings of each kernel.")] = 200,
    as_json: Annotated[bool, Option("--json", help="One object for each case on each target.")] = False,
) -> None:
    """Search for each case's fastest correct kernel.

    It does so on each model, and the selector then uses it.
    """
    from farm.client import kernel_selection
    from farm.console import cells, progress, tuning
    from farm.reports.tunings import tuning_result_line

    def print_results() -> None:
        # The lines of a plain display would name runs that history never sees.
        display, is_red = progress.display_for if sys.stderr.isatty() else None, False
        for result in kernel_selection.tune(client, given, most, display):
            if as_json:
                sys.stdout.write(tuning_result_line(result))
            else:
                cells.print_lines(tuning.tuning_result_lines(result))
            sys.stdout.flush()
            is_red |= result.is_red
        raise Exit(1 if is_red else 0)

    with_setup_offered(print_results)


@command()
def tunings(
    client: "options.Client",
    match: Annotated[str, Option(metavar="REGEX", help="Search the case, model, driver and kernel.")] = "",
    forget: Annotated[bool, Option("--forget", help="Remove them. It needs --match; . matches all.")] = False,
    as_json: options.JsonLines = False,
) -> None:
    """List what `clfarm tune` has stored. That is on this machine, or on the farm."""
    from farm.console import cells, tuning
    from farm.history.tuning_store import store_of
    from farm.reports.tunings import tuning_line
    from farm.scheduler.case_list import match_pattern

    if forget and not match:
        raise InputError("--forget needs --match, to say which; --match . is all")
    pattern, store = match_pattern(match), store_of(client.server)
    found = [t for t in store.tunings() if any(map(pattern.search, (t.case, t.model, t.driver, t.kernel)))]
    found.sort(key=lambda t: (t.case, t.model, t.driver, t.time_us is None, t.time_us))
    if not found:
        note("no tuning matches" if match else "nothing is tuned; `clfarm tune SOURCE` does that")
    elif as_json:
        sys.stdout.writelines(map(tuning_line, found))
    else:
        cells.print_lines(tuning.tuning_lines(found))
    if found and forget:
        store.change(remove=found)
        note(f"forgot {counted(len(found), 'tuning')}")
