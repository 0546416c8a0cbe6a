"""A crash leaves only a kernel's name behind, so during a capture the name carries a number."""

import re

from suites.model.case import Finding


def numbered(kernel: str, execution: int) -> str:
    return f"{kernel} #{execution}"


def execution_of(finding: Finding) -> int | None:
    """Which execution a capture died in."""
    found = re.search(r" #([0-9]+)$", finding.kernel or "")
    return int(found[1]) if found else None
