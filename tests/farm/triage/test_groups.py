import pytest

from farm.history import History
from farm.history.columns import Columns
from farm.model.records import PlannedCase
from farm.model.request import Request, Selection, Spread
from farm.triage.blame import blame
from farm.triage.groups import groups_of
from farm.triage.origins import trace
from farm.triage.traits import Traits, separation
from suites.catalog import parse_case
from suites.model.case import Finding, Outcome
from suites.model.context import Context
from tests.support.histories import FAIL, PASS, store
from tests.support.records import result, run, unit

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


def sweep(history, day, *outcomes, driver="1.0", source="aaaa", commit="c1"):
    request = Request(selection=Selection(), labels={"commit": commit})
    planned = [PlannedCase(number, f"layers/{number}", "s") for number in range(len(outcomes))]
    stored = history.begin(run(id=f"day-{day}", started=day, request=request), [(Context(), planned)])
    on, finding = unit(driver=driver), {"kernel": "k", "source": source}
    history.add(
        stored, [result(o, number=n, case=f"layers/{n}", on=on, **finding) for n, o in enumerate(outcomes)]
    )
    return stored


def origin_in(history):
    latest, *earlier = history.runs()
    (group,) = groups = groups_of(history.results(latest, red_only=True), Columns(history, latest))
    trace(groups, latest, earlier, history)
    return group.origin[:3]


def test_a_group_is_traced_to_its_first_run_and_to_what_changed(tmp_path):
    good, bad = Outcome.PASS, Outcome.FAIL
    with History(tmp_path / "history") as history:
        sweep(history, 1, good, bad)
        assert origin_in(history) == ("day-1", None, ())
        sweep(history, 2, good, good)
        sweep(history, 3, good, bad, driver="2.0", commit="c2")
        sweep(history, 4, good, driver="2.0")  # It lacks the case.
        sweep(history, 5, good, bad, driver="3.0")
        assert origin_in(history) == ("day-3", "day-2", ("driver 1.0 to 2.0", "label commit c1 to c2"))
        sweep(history, 6, good, good, driver="3.0")
        sweep(history, 7, bad, bad, driver="3.0", source="bbbb")
        assert origin_in(history) == ("day-7", "day-6", ("kernel source aaaa to bbbb",))


def test_a_twin_that_passes_with_the_kernel_among_others_puts_the_blame_on_the_unit(tmp_path):
    sizes = [f"benchdnn/current/matmul/8x{k}:{k}x8" for k in (16, 17, 32, 33)]
    elsewhere = Finding(Outcome.PASS, kernel="other", also_passed=("k",))
    findings = {
        unit("bad"): dict(zip(sizes, (PASS, FAIL, PASS, FAIL), strict=True)),
        unit("twin"): dict.fromkeys(sizes, elsewhere),
    }
    with History(tmp_path / "history") as history:
        stored = store(history, findings, Spread.UNIT)
        [group] = groups_of(history.results(stored, red_only=True), Columns(history, stored))
    assert (group.blame.culprit, group.shared) == ("unit", "K % 16 != 0")


def test_a_layer_has_smaller_ones():
    case = parse_case("layers/batch_norm/f16/random-large/nhwc")
    smaller = case.resized(case.sizes() | {"c": 1})
    assert parse_case(smaller.id).operations()[0].tensors["src"].shape == (2, 1, 9, 13)
    assert case.resized(case.sizes()) == case
