"""`clfarm ops`."""

from typing import Annotated

import msgspec
from typer import Argument, Option


def ops(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="An operation, such as softmax.")] = None,
    as_json: Annotated[bool, Option("--json", help="One object a line, for each operation.")] = False,
) -> None:
    """List the operations, or show what a kernel for one is given, with a manifest to start from."""
    from farm.analysis.operations import describe, describe_all
    from farm.console.cells import print_lines
    from farm.console.operations import operation_lines, overview_lines

    descriptions = [describe(name)] if name else describe_all()
    if as_json:
        print(msgspec.json.Encoder().encode_lines(descriptions).decode(), end="")
    else:
        print_lines(operation_lines(descriptions[0]) if name else overview_lines(descriptions))
