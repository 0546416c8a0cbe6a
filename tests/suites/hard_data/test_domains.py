"""A declared domain holds all the data, and the pass says how far it was tried."""

import numpy as np
import pytest

from kernels.descriptors.tensor import DataType
from suites.checking.hard_data import confined, hardened, sets_of_type
from suites.checking.random_data import RandomStream
from suites.checking.storage import held_as
from suites.model.case import Outcome
from tests.support.kernel_tests import findings_of, write_test

INSIDE = """
    __kernel void k(__global const float *x, __global float *y, float low, float high)
    {
        const float v = x[get_global_id(0)];
        y[get_global_id(0)] = low <= v && v <= high ? v : 12345;
    }
"""


def test_a_pack_is_tried_only_in_its_domain(run_pack):
    """Its tanh overflows above 44.4."""
    inside, beyond = (
        run_pack("tanh", 3, "--eltwise --alg=tanh 16x256", "hard", within=f"{{ src = [-40, {high}] }}")
        for high in (40, 50)
    )
    assert (inside.outcome, inside.notes) == (Outcome.PASS, ("src was only tried from -40 to 40",))
    assert "large" in inside.hard_sets
    assert (beyond.outcome, beyond.failed_on) == (Outcome.FAIL, "large")


@pytest.mark.parametrize(("low", "high"), [(-40, 40), (0.5, 2), (-3, -1), (0, np.inf), (-np.inf, 0)])
def test_a_python_test_is_tried_only_in_its_domain(harness, tmp_path, low, high):
    test = f"""
        def test_k(t):
            within = float("{low}"), float("{high}")
            x, y = t.input(8, 50, within=within), t.output(8, 50)
            t.kernel("k.cl:k")((400,), (1,), x, y, *within)
            t.expect(y, x, nan=True)
    """
    [finding] = findings_of(harness, write_test(tmp_path, INSIDE, test), data="hard")
    assert (finding.outcome, finding.notes) == (Outcome.PASS, (f"x was only tried from {low:g} to {high:g}",))
    assert "large" in finding.hard_sets
    assert "nan" not in finding.hard_sets


@pytest.mark.parametrize("within", [(-10, 10), (0.1, 3.3), (-7.7, -0.3), (0, np.inf), (-np.inf, 5)])
@pytest.mark.parametrize("dtype", [DataType(name) for name in "f32 f16 bf16 f8_e5m2 f8_e4m3 s8 s32".split()])
def test_every_set_stays_inside_a_domain_after_rounding(dtype, within):
    draw = RandomStream("domains", 0)
    usual = held_as(draw.reals((8, 16), 4.0), dtype)
    for hard_set in sorted(sets_of_type(dtype)):
        with np.errstate(all="ignore"):
            numbers = confined(hardened(hard_set, usual, dtype, [1], draw), dtype, within).astype(np.float64)
        assert ((within[0] <= numbers) & (numbers <= within[1])).all(), hard_set
