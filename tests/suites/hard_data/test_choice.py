"""Which hard sets a case gets, and that none of them makes an error."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from suites.catalog import parse_case
from suites.model.case import Outcome
from suites.model.context import Context
from suites.model.data_sets import HardSet, chosen
from tests.support.harness import cases_of
from tests.support.kernel_tests import findings_of, write_test

SEEDS = [f"case {number}" for number in range(2400)]


def test_the_option_and_the_kernels_owner_decide():
    for is_users in (False, True):
        assert not chosen("usual", "a case", is_users)
        assert chosen("tiny", "a case", is_users) == [HardSet.TINY]
        assert chosen("every", "a case", is_users) == list(HardSet)
    assert chosen("hard", "a case", is_users=True) == list(HardSet)


def test_a_built_in_kernel_gets_each_set_in_some_cases():
    choices = [chosen("hard", seed, is_users=False) for seed in SEEDS]
    counts = Counter(hard_set for choice in choices for hard_set in choice)
    assert max(map(len, choices)) == 1
    assert all(50 < counts[hard_set] < 150 for hard_set in HardSet)


def test_another_process_makes_the_same_choice():
    code = "import sys; from suites.model.data_sets import chosen; print([chosen('hard', s, False) for s in sys.argv[1:]])"  # noqa: E501
    printed = subprocess.check_output(
        [sys.executable, "-c", code, *SEEDS[:100]],
        cwd=Path(__file__).parents[3],
        env=os.environ | {"PYTHONHASHSEED": "random"},
        text=True,
    )
    assert printed.strip() == str([chosen("hard", seed, False) for seed in SEEDS[:100]])


def test_a_cases_sets_do_not_depend_on_what_ran_before(harness):
    cases = cases_of("--eltwise --alg=tanh " + " ".join(f"3x{n}" for n in range(10, 40)))
    hard, every = (harness.with_context(Context(data=data)) for data in ("hard", "every"))
    forwards = [case.run(hard).hard_sets for case in cases]
    all_sets = cases[0].run(every).hard_sets
    assert [case.run(hard).hard_sets for case in reversed(cases)] == forwards[::-1]
    assert set() < {hard_set for sets in forwards for hard_set in sets} <= set(all_sets)
    assert () in forwards


# All formulas share a build. Each comes with its expression, and a set that it must still get.
EXPRESSIONS = [
    ("exp(v)", "np.exp(x)", "large"),
    ("1 / v", "1 / x", "zeros"),
    ("log(fabs(v))", "np.log(np.abs(x))", "zeros"),
    ("sqrt(v + 1)", "np.sqrt(x + 1)", "negative"),
    ("tan(v)", "np.tan(x)", "large"),
    ("fmod(v, 0.3f)", "np.fmod(x, 0.3)", "large"),
    ("pow(fabs(v), v)", "np.abs(x) ** x", "large"),
    ("(int)(v * 1000)", "(x * 1000).astype(np.int32)", "large"),
    ("x[(int)(fabs(v) * 50) & 31]", "x[(np.abs(x) * 50).astype(np.int32) & 31]", "large"),
    ("x[(int)(fabs(v) * 50)]", "x[(np.abs(x) * 50).astype(np.int32)]", "tiny"),
    ("count(x, i)", "np.bincount((np.abs(x) * 50).astype(np.int32), minlength=60)", "tiny"),
    ("as_uint(v) >> 23", "x.view(np.uint32) >> 23", None),
]
SOURCE = """
    int count(__global const float *x, int bin)
    {
        int found = 0;
        for (int i = 0; i < 60; i++)
            found += (int)(fabs(x[i]) * 50) == bin;
        return found;
    }

    __kernel void k(__global const float *x, __global float *y, int formula)
    {
        const int i = get_global_id(0);
        const float v = x[i];
        const float results[] = { FORMULAS };
        y[i] = results[formula];
    }
""".replace("FORMULAS", ", ".join(f"formula == {n} ? {row[0]} : 0" for n, row in enumerate(EXPRESSIONS)))


@pytest.mark.parametrize("number", range(len(EXPRESSIONS)), ids=[row[0] for row in EXPRESSIONS])
def test_a_set_that_leaves_an_expression_undefined_makes_no_error(harness, tmp_path, number):
    _, expression, hard_set = EXPRESSIONS[number]
    test = f"""
        def test_k(t):
            x, y = t.input(60), t.output(60)
            t.kernel("k.cl:k")((60,), (1,), x, y, {number})
            t.expect(y, {expression})
    """
    [finding] = findings_of(harness, write_test(tmp_path, SOURCE, test), data="hard")
    assert finding.outcome is Outcome.PASS, finding.message
    assert hard_set is None or hard_set in finding.hard_sets


def test_a_comparison_that_f64_only_just_decides_may_go_either_way(harness):
    case = parse_case(
        "benchdnn/current/lrn/BWD_D/f64/ACROSS/attr-post-ops=linear:1:2+ge:s8:4/mb32ic15ih86iw9"
    )
    finding = case.run(harness.with_context(Context(data="negative")))
    assert finding.outcome is Outcome.PASS and finding.hard_sets == ("negative",)
