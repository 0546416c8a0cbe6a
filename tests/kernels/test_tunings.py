"""What the selector makes of stored tunings."""

import pytest
from msgspec.structs import replace

from kernels.errors import InputError
from kernels.selection.selector import Candidate
from kernels.selection.tunings import Tuning, problem_of
from suites.catalog import parse_case
from tests.support.harness import cases_of
from tests.support.packs import read_context, write_pack
from tests.support.records import facts

CARD = facts(driver="1.0")
[SMALL] = (case.operation() for case in cases_of("--matmul 64x64:64x64"))
BUILT_IN = read_context([], None)


def tuning(kernel, time_us, context=BUILT_IN, driver="1.0", made=0.0, **tunables):
    [declared] = (each for each in context.kernels() if each.name == kernel)
    source = Candidate(declared, SMALL, CARD, tunables).source
    place = {"problem": problem_of(SMALL), "model": CARD.model, "driver": driver, "source": source}
    return Tuning(**place, kernel=kernel, tunables=tunables, time_us=time_us, case="", made=made)


def ranking(*tunings, context=BUILT_IN, device=CARD, operation=SMALL):
    return replace(context, tunings=tunings).select(operation, device, context.kernel)


def names(*tunings, **more):
    return [each.kernel.name for each in ranking(*tunings, **more)]


def test_the_fastest_leads_with_its_tunables_on_its_own_model_and_problem():
    found = tuning("matmul_tiled", 9.0, WORK=2), tuning("matmul_blocked", 5.0, SPLITS=2)
    pick, _, slower = ranking(*found)
    assert (pick.kernel.name, len(pick.plan.launches)) == ("matmul_blocked", 2)
    assert "-DWORK=2" in slower.plan.launches[0].program.options
    untuned = ["matmul_tiled", "matmul_general"]
    assert names(*found, device=facts(name="Other")) == untuned
    for other in ("--dt=f16 64x64:64x64", "--wtag=ba 64x64:64x64", "64x65:65x64", "--bia-dt=f32 64x64:64x64"):
        assert names(*found, operation=cases_of(f"--matmul {other}")[0].operation()) == untuned
    assert (
        names(*found, operation=parse_case("selector/matmul/f32/b1m64n64k64").operation())[0]
        == "matmul_blocked"
    )


def test_a_new_driver_inherits_the_latest_until_it_has_its_own():
    found = [tuning("matmul_tiled", 1.0, driver=f"{n}.0", made=n, WORK=work) for n, work in ((1, 2), (2, 8))]
    works = [ranking(*found, device=facts(driver=f"{n}.0"))[0].tunables["WORK"] for n in (1, 2, 3)]
    assert works == [2, 8, 8]


def test_a_kernel_that_alone_was_measured_overtakes_nobody():
    assert names(tuning("matmul_blocked", 1.0)) == ["matmul_tiled", "matmul_general", "matmul_blocked"]


def test_a_pack_leads_again_once_it_is_new_or_changed(tmp_path):
    before = read_context([write_pack(tmp_path)], None)
    found = tuning("matmul_tiled", 1.0), tuning("mine", None, before)
    assert names(found[0], context=before)[0] == "mine"
    assert names(*found, context=before)[:2] == ["matmul_tiled", "mine"]
    for change in ({"change": ("0.0f", "0")}, {"local": "[2, 1]"}):
        pick = ranking(*found, context=read_context([write_pack(tmp_path, **change)], None))[0]
        assert (pick.kernel.name, pick.is_stale, pick.tuning) == ("mine", True, None)


def test_a_stored_value_that_the_kernel_does_not_list_never_reaches_the_compiler():
    pick = ranking(replace(tuning("matmul_tiled", 1.0), tunables={"WORK": "4 -include x.h"}))[0]
    assert (pick.tunables["WORK"], pick.tuning) == (4, None)


def test_forced_tunables_overrule_a_tuning_and_a_bare_name_keeps_it():
    found = tuning("matmul_tiled", 1.0, WORK=2)
    works = [
        ranking(found, context=read_context([], k))[0].tunables["WORK"]
        for k in ("matmul_tiled", "matmul_tiled:WORK=8")
    ]
    assert works == [2, 8]


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ("matmul_tiled:WORK=5", "WORK is one of 4, 2, 8, not '5'"),
        ("matmul_tiled:work=4", "unknown tunable 'work'; did you mean WORK"),
        ("matmul_general:WORK=4", "matmul_general has no tunables"),
    ],
)
def test_a_bad_tunable_is_named(kernel, message):
    with pytest.raises(InputError, match=message):
        read_context([], kernel)
