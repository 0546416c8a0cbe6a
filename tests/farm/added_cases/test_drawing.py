"""The cases that fuzzing draws, and the faults that it has found in the built-in kernels."""

from itertools import combinations, islice
from unittest import mock

import pytest

from farm.added_cases import drawing
from farm.added_cases.case_facts import traits
from farm.added_cases.drawing import Drawing, starting_cases
from farm.model.request import Selection
from farm.scheduler.case_list import CaseList
from kernels.errors import Inconclusive
from suites.catalog import parse_case
from suites.model.case import Outcome
from suites.model.context import Context
from tests.support.records import facts


@pytest.fixture(scope="module")
def starts():
    return starting_cases(CaseList(Selection(sources=("operations", "primitives"))).cases(), Context(), ())


def drawn(starts, count, seed=1):
    return [case for _, case in islice(Drawing(starts, Context(), [facts()], seed), count)]


def test_each_operation_gets_valid_cases_whose_ids_define_them(starts):
    for name in starts:
        cases = drawn({name: starts[name]}, 3)
        assert len({case.id for case in cases}) == 3
        for case in cases:
            assert parse_case(case.id).operations() == case.operations()
            assert case.operations()[0].name == name


def test_the_seed_decides_the_cases(starts):
    first, again, other = ([case.id for case in drawn(starts, 20, seed)] for seed in (1, 1, 2))
    assert first == again and not set(first) & set(other)


def test_it_prefers_pairs_of_traits_that_it_has_not_drawn(starts):
    def pairs():
        cases = drawn({"conv": starts["conv"]}, 40)
        return len({pair for case in cases for pair in combinations(sorted(traits(case)), 2)})

    preferring = pairs()
    with mock.patch.object(drawing, "_CANDIDATES", 1):
        assert preferring > 1.2 * pairs()


@pytest.mark.parametrize(
    "case",
    [
        "operations/convolution/transposed/s16:f16/ncw/dense/bias/n2g2i6o1d1h3w46",  # Its sums pass 2^31.
        "operations/elementwise/not_equal/s32:bool/broadcast/limited/a3b5c2",  # Its limits are fractions.
    ],
)
def test_what_fuzzing_found_passes(harness, case):
    finding = parse_case(case).run(harness.with_context(Context(data="every")))
    assert finding.outcome is Outcome.PASS, finding.message


def test_a_choice_of_boxes_that_rounding_could_turn_is_no_failure(harness):
    with pytest.raises(Inconclusive, match="may go either way"):
        parse_case("operations/suppress/linear/bf16/shared/all/rows5classes127").run(harness)
