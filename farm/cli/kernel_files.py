"""`clfarm init` and `build`."""

import itertools
import re
import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from farm import output_files
from farm.cli import options
from farm.cli.machines import with_setup_offered
from farm.cli.options import command
from farm.config.options import Options
from farm.printable import printable
from kernels.errors import FarmError, InputError

Prefixes = Annotated[
    list[Path] | None,
    Option("--prefix", metavar="FILE", help="A file to compile ahead, as one source. Repeatable."),
]


def init(
    file: Annotated[Path, Argument(metavar="FILE.cl", help="A file of OpenCL kernels.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="By default test_NAME.py, beside it. - is standard output.")
    ] = None,
    prefixes: Prefixes = None,
) -> None:
    """Write a Python test for each kernel of a file, to fill in."""
    from farm.client.kernel_files import new_tests

    out = out or file.with_name(re.sub(r"\W", "_", f"test_{file.stem}") + ".py")
    text = new_tests(file, prefixes or (), out)
    if str(out) == "-":
        sys.stdout.write(text)
        return
    if out.exists():
        raise InputError(f"{out} exists, and nothing is overwritten; --out names another file")
    output_files.check_writable(out)
    output_files.write(out, [text])
    print(printable(f"Wrote {out}. Replace each ... in it, and then: clfarm run {shlex.quote(str(out))}"))


@command("device", "build_options", "config")
def build(
    client: "options.Client",
    given: Options,
    files: Annotated[list[str], Argument(metavar="FILE.cl", help="Files of OpenCL kernels.")],
    prefixes: Prefixes = None,
    as_json: Annotated[bool, Option("--json", help="One object for each file on each model.")] = False,
) -> None:
    """Compile files on every model, and show which ones refuse them and why."""
    from farm.client import kernel_files
    from farm.console import builds, cells
    from farm.reports.json_lines import build_line

    results, gaps = with_setup_offered(lambda: kernel_files.build(client, files, prefixes or (), given))
    if as_json:
        sys.stdout.writelines(itertools.starmap(build_line, results))
    else:
        cells.print_lines(builds.build_lines(results))
    if any(result.has_failed for _, result in results):
        raise Exit(1)
    if gaps:
        raise FarmError("; ".join(gaps))
