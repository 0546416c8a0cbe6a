"""With the default share of the hard sets, each kernel of a built-in suite still meets each of its sets."""

from collections import defaultdict
from contextlib import suppress
from types import SimpleNamespace
from unittest import mock

import pytest

from kernels.devices import CAPABILITIES
from kernels.errors import ClfarmError
from suites import catalog
from suites.benchdnn.case import BenchdnnCase
from suites.builtin.operations.tuned import ForcedCase
from suites.execution.case import ProblemCase
from suites.execution.data import applicable_sets
from suites.execution.problem import Problem
from suites.model.context import Context
from suites.model.data_sets import HARD, chosen
from suites.model.source import Reading
from tests.support.records import facts

ABLE = {"capabilities": frozenset(CAPABILITIES)}
DEVICES = [
    facts(kind=kind, local_memory=48 << 10, **more)
    for kind in ("cpu", "gpu")
    for more in ({}, ABLE, {**ABLE, "subgroup_sizes": (8, 16, 32)})
]


def runs_of(suite, device):
    """Each kernel that the suite runs there, with the problem."""
    harness, runs = SimpleNamespace(context=Context(), device=SimpleNamespace(facts=device)), []

    def record(problem, harness, every_kernel=False):
        picks = harness.context.select(problem.operation, device, problem.kernel)
        runs.extend((pick.kernel.name, problem) for pick in picks[: None if every_kernel else 1])

    with mock.patch.object(Problem, "run", record):
        for entry in (entry for source in catalog.open_source(suite, Reading()) for entry in source):
            if isinstance(entry.case, ProblemCase | BenchdnnCase | ForcedCase):
                with suppress(ClfarmError):
                    entry.case.run(harness)
    return runs


def missing_seeds(suite):
    """The fewest and cheapest cases that would fill the gaps, if they got every set."""
    added = []
    for device in DEVICES:
        problems = defaultdict(list)
        for kernel, problem in runs_of(suite, device):
            problems[kernel].append((problem, applicable_sets(problem.operation)))
        for own in problems.values():
            lacking = {each for _, sets in own for each in sets}
            for problem, sets in own:
                lacking -= sets if problem.seed in added else sets & {*chosen(HARD, problem.seed, False)}
            while lacking:
                # One that is too small to have several rows would show little.
                problem, sets = max(
                    own, key=lambda p: (len(p[1] & lacking), -abs(p[0].operation.flops - 5000))
                )
                added.append(problem.seed)
                lacking -= sets
    return added


@pytest.mark.parametrize("suite", ["smoke", "selector", "operations", "primitives"])
def test_each_kernel_meets_each_set(suite):
    missing = missing_seeds(suite)
    assert not missing, "add these lines to suites/model/given_every_set.txt:\n" + "\n".join(missing)
