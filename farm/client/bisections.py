"""Bisects a case over commits or builds."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from farm.bisection.bisector import Bisection, Bisector
from farm.bisection.revisions import Builds, Commits, Revisions
from farm.client.client import Client
from farm.config.options import Options
from farm.scheduler.workload import case_lists
from kernels.errors import InputError
from suites.model.ordinals import without_ordinal


def bisect(
    client: Client,
    case_id: str,
    options: Options,
    ends: Sequence[str | None],
    make: str | None,
    built: Sequence[Path],
) -> Bisection:
    """`ends` are the good and the bad commit."""
    good, bad = ends
    if built and (good or bad or make):
        raise InputError(
            "--built lists the builds from the good to the bad, so it takes no --good, --bad or --make"
        )
    if not (built or (good and bad)):
        raise InputError("give --good REV and --bad REV, or two or more builds with --built")
    whole = client.plan({**options, "case": [without_ordinal(case_id.strip())]}).whole
    [(request, (*_, case))] = case_lists([whole])  # A case that is named comes after those of the sources.
    with tempfile.TemporaryDirectory(prefix="clfarm-") as folder, ExitStack() as stack:
        clone = Path(folder, "clone")
        revisions: Revisions = (
            Commits(good, bad, make, request, clone) if good and bad else Builds(built, request)
        )
        return Bisector(case, revisions, client.address, stack).bisect()
