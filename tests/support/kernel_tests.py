"""Writes Python tests of kernels, and runs their cases in the test's own process."""

import textwrap
from pathlib import Path

from kernels.errors import ClfarmError, Unsupported
from suites.catalog import parse_case
from suites.kernel_tests.files import read_file, read_folders
from suites.model.case import Finding, Outcome
from suites.model.context import Context

EXAMPLES = Path(__file__).parents[2] / "docs/examples/language_model"
HEAD = "import numpy as np\nfrom clfarm import Size, Tunable, block, erf\n"


def write_test(folder, source, python):
    """The kernels go to k.cl. The Python starts at line 3 of test_k.py."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "k.cl").write_text(textwrap.dedent(source))
    (folder / "test_k.py").write_text(HEAD + textwrap.dedent(python).lstrip("\n"))
    return folder / "test_k.py"


def findings_of(harness, path, *names, **context):
    """Of the cases that are named by what follows the file in their ids, or else of all."""
    listed = read_file(path)
    harness = harness.with_context(Context(tests=read_folders(listed.files), **context))
    named = [parse_case(f"python/{path.name}/{name}") for name in names]
    return [_finding(case, harness) for case in named or [entry.case for entry in listed]]


def _finding(case, harness):
    try:
        return case.run(harness)
    except ClfarmError as error:
        return Finding(Outcome.UNSUPPORTED if isinstance(error, Unsupported) else Outcome.ERROR, str(error))
