"""`clfarm explain`."""

import sys
from typing import Annotated

from typer import Argument, Option

from farm.cli import options
from farm.cli.messages import note, warn
from kernels.errors import FarmError, InputError, Invalid, Unimplemented


def explain(
    case: Annotated[str | None, Argument(metavar="CASE", help="A case id.")] = None,
    benchdnn: options.Benchdnn = None,
    kernels: options.Kernels = None,
    kernel: options.Kernel = None,
    farm: options.Farm = None,
    device: options.Devices = None,
    as_json: Annotated[
        bool, Option("--json", help="One object a line, for each kernel on each device.")
    ] = False,
) -> None:
    """Show why the selector picks a kernel, on each device."""
    from msgspec.structs import replace

    from farm.analysis import explanation
    from farm.cli.machines import members_of
    from farm.config.contexts import read_context
    from farm.console.cells import print_lines
    from farm.console.explanation import explanation_lines
    from farm.history.tuning_store import tunings_of
    from farm.model.request import Selection
    from farm.model.targets import check_selectors, chosen
    from farm.reports.json_lines import explanation_lines as json_lines
    from farm.scheduler.case_list import CaseList
    from suites.model.case import Lowered

    if not (case or benchdnn):
        raise InputError("name a case by its id, which `clfarm list` prints, or give --benchdnn")
    cases = CaseList(Selection(cases=(case,) if case else (), benchdnn=tuple(benchdnn or ())))
    context = read_context(kernels or (), kernel)
    everyone = list(members_of(farm))
    check_selectors(everyone, device or ())
    if not (units := chosen(everyone, device or ())):
        raise FarmError("there is no device to explain it for; `clfarm doctor` says why")
    server = options.server_of(farm, "explain") if farm else None
    context = replace(context, tunings=tunings_of(units, server, warn))
    for listed in cases.cases():
        try:
            operations = listed.operations() if isinstance(listed, Lowered) else []
        except (Invalid, Unimplemented) as error:
            note(f"{listed.id} is {type(error).__name__.lower()}, and reaches no selector: {error}")
            continue
        for operation in operations:
            found = list(explanation.explain(operation, units, context))
            if as_json:
                sys.stdout.writelines(json_lines(listed.id, found))
            else:
                print_lines(explanation_lines(listed.id, found, context.kernel))
