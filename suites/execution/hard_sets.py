"""Checks a kernel on hard data sets, once it has passed on the usual data."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from suites.checking.comparison import Tally
from suites.checking.failures import WrongResult
from suites.checking.generated import Inputs
from suites.execution.runner import Reference, Runner
from suites.model.case import Finding, Harness
from suites.model.data_sets import HardSet, described


def with_hard_sets(
    passed: Finding, runner: Runner, harness: Harness, sets: Iterable[tuple[HardSet, Inputs, Reference]]
) -> Finding:
    """The pass with the names of those sets, or else the first failure.

    A hard set's bounds may be wide, so it can fail a case but proves no pass, and its tally is dropped.
    """
    for hard_set, inputs, reference in sets:
        harness.use_data(hard_set)
        try:
            runner.check(inputs, reference, Tally(), hard_set=hard_set)
        except WrongResult as wrong:
            failure = runner.described(wrong.finding())
            message = f"on {described(hard_set)}: {failure.message}"
            return replace(
                failure, message=message, flops=passed.flops, hard_sets=passed.hard_sets, failed_on=hard_set
            )
        passed = replace(passed, hard_sets=(*passed.hard_sets, hard_set))
    harness.use_data(None)
    return runner.described(passed)


def domain_notes(domains: Mapping[str, tuple[float, float]]) -> list[str]:
    return [f"{name} was only tried from {low:g} to {high:g}" for name, (low, high) in domains.items()]
