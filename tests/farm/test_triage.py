import pytest

from farm.triage.blame import blame
from farm.triage.traits import Traits, separation
from tests.support.records import unit

ONE, TWIN, NEWER = unit("a"), unit("b"), unit("c", driver="2.0")
FOREIGN = unit("d", name="Chip", platform="Other CL", vendor="Other")


@pytest.mark.parametrize(
    ("failing", "passing", "culprit"),
    [
        ([ONE], [TWIN, FOREIGN], "unit"),
        ([ONE, TWIN], [NEWER, FOREIGN], "driver"),
        ([ONE, NEWER], [FOREIGN], "vendor"),
        ([ONE, FOREIGN], [], "everywhere"),
        ([ONE, TWIN], [], "unknown"),
        ([ONE, FOREIGN], [TWIN], "unknown"),
        ([ONE, FOREIGN], [NEWER], "unknown"),
    ],
)
def test_blame_goes_only_as_far_as_the_matrix_supports(failing, passing, culprit):
    assert blame(failing, passing).culprit == culprit


def cases(dtype, *depths):
    return [Traits(frozenset({"matmul", dtype}), {"K": depth}) for depth in depths]


def test_what_failures_share():
    passing = cases("f32", 7, 16, 17, 33, 100) + cases("f16", 16, 64)
    assert separation(cases("f16", 7, 24, 100), passing) == "f16 and K % 16 != 0"
    assert separation(cases("f32", 256, 1000), passing) == "K >= 256"
    assert separation(cases("f32", 17), passing) is None
    assert separation(cases("f32", 17), []) is None
