"""Reads tunings of format 1, which differs from format 2 in two digests.

Its `problem` left out attributes, such as the order of post-ops, so that is worked out again from the
tuning's case. Its `source` covered the places and the comments of clfarm's own kernel files.
tuning_sources.json lists that digest for each set of programs that a plan could use in the last release of
format 1, with today's digest of the same kernel, which has changed only in ways that keep its speed. Any
other source has the same digest today, or had changed before that release.
"""

import json
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from kernels.errors import ClfarmError
from kernels.selection.tunings import Tuning, problem_of


@cache
def _sources() -> dict[str, str]:
    return dict(json.loads(Path(__file__).with_name("tuning_sources.json").read_bytes())["sources"])


def from_format_1(tuning: Tuning) -> Tuning:
    source = _sources().get(tuning.source, tuning.source)
    return replace(tuning, problem=_problem_of(tuning.case) or tuning.problem, source=source)


@cache
def _problem_of(case_id: str) -> str | None:
    """None for a case that its id does not define.

    Only its plain matrix products were tuned, and keep their key.
    """
    from suites.catalog import parse_case
    from suites.model.case import Lowered

    try:
        case = parse_case(case_id)
        return problem_of(case.operations()[0]) if isinstance(case, Lowered) else None
    except ClfarmError:
        return None
