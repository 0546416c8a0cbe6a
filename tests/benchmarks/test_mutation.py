"""The mutation benchmark's own parts: what it changes, where a change applies, and how a run ends."""

import pytest

from kernels.selection.library import built_in
from kernels.selection.selector import select
from suites.catalog import parse_case
from tests.benchmarks.mutation_sites import changes_of, mutants, reach_of
from tests.benchmarks.mutation_trials import Task, results_of
from tests.support.records import facts

COUNT = [Task("operations/uniform/n67", None, 0.0)]


def mutant_of(right, wrong):
    mutant = next(
        mutant for mutant in mutants() if mutant.file == "builtin/hashing/hash.cl" and right in mutant.right
    )
    return mutant._replace(wrong=mutant.right.replace(right, wrong))


def test_a_line_gets_each_kind_of_change():
    changes = set(changes_of("y = i < n ? rint(a + f(b, c) * d) : p.x;"))
    assert changes >= {
        ("bound", "y = i <= n ? rint(a + f(b, c) * d) : p.x;"),
        ("operator", "y = i < n ? rint(a - f(b, c) * d) : p.x;"),
        ("index", "y = i < n ? rint(a + f(c, b) * d) : p.x;"),
        ("index", "y = i < n ? rint(a + f(b, c) * d) : p.y;"),
        ("term", "y = i < n ? rint(a) : p.x;"),
        ("rounding", "y = i < n ? round(a + f(b, c) * d) : p.x;"),
    }


def test_a_kernel_reaches_its_helpers_and_not_those_of_its_neighbour():
    [launch] = select(parse_case("operations/uniform/n67").operation(), facts(), built_in())[0].plan.launches
    source, philox = launch.program.source(), mutant_of("turn < 10", "turn < 11")
    assert philox.place in reach_of(source, "uniform_numbers")
    assert philox.place not in reach_of(source, "fingerprint")
    assert philox.applied(source) == source.replace("turn < 10", "turn < 11")


@pytest.mark.parametrize(
    ("right", "wrong", "outcome"),
    [
        ("turn < 10", "10 > turn", "pass"),
        ("turn < 10", "turn < 11", "fail"),
        ("turn < 10", "turn < ten", "unbuilt"),
    ],
)
def test_a_mutant_runs_in_a_process_of_its_own(location, tmp_path, right, wrong, outcome):
    assert [result.outcome for result in results_of(COUNT, location, tmp_path, mutant_of(right, wrong))] == [
        outcome
    ]
