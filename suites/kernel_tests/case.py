"""The case of a Python test. Its id reads python/FILE/TEST/NAME=VALUE/..."""

import re

from suites.kernel_tests.instance import SUITE, Instance
from suites.model.case import Finding, Harness


class KernelTestCase(Instance):
    __slots__ = ()

    def run(self, harness: Harness) -> Finding:
        from suites.kernel_tests.execution import run_case

        return run_case(self, harness)


def parse_id(case_id: str) -> KernelTestCase:
    file, *rest = case_id.partition("/")[2].split("/")
    if not file.lower().endswith(".py") or not all("=" in word for word in rest[1:]):
        raise ValueError(f"it must read {SUITE}/FILE.py/TEST/NAME=VALUE/...")
    pairs = (word.partition("=") for word in rest[1:])
    return KernelTestCase(file, "".join(rest[:1]), tuple((name, text) for name, _, text in pairs))


def is_test(case_id: str) -> bool:
    return case_id.lstrip().startswith(f"{SUITE}/")


def file_in(case_id: str) -> str | None:
    """The file that an id names, also where a debug case or a measurement wraps the id."""
    found = re.search(rf"(?:^|/){SUITE}/([^/]+\.py)(?:/|#|$)", case_id, re.IGNORECASE)
    return found[1] if found else None
