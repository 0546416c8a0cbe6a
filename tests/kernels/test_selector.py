from dataclasses import replace

import pytest

from kernels.errors import Unimplemented, Unsupported
from kernels.packs.formula import Formula
from kernels.runtime.device import run_time
from kernels.selection.library import built_in
from kernels.selection.selector import rank, select
from suites.catalog import open_source, parse_case
from suites.model.source import Reading
from tests.support.harness import cases_of
from tests.support.packs import read_context, write_pack
from tests.support.records import facts

PLAIN = facts()
WITH_SUBGROUPS = facts(capabilities=frozenset({"subgroups"}), subgroup_sizes=(8, 16))
WIDE_SUBGROUPS = facts(capabilities=frozenset({"subgroups"}), subgroup_sizes=(32,), max_group_size=128)
GEMV = parse_case("selector/lstm_gemm/f16/b1i64h3/bias").operation()


@pytest.mark.parametrize("device", [PLAIN, WITH_SUBGROUPS, WIDE_SUBGROUPS])
def test_the_suites_expectations_hold_for_devices_that_we_do_not_have(device):
    [source] = open_source("selector", Reading())
    assert source.count > 300
    assert [surprise for entry in source for surprise in entry.case.surprises(device)] == []
    assert all(parse_case(entry.case.id) == entry.case for entry in source)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"priority_formula": Formula("1 if I > 64 else 9", ["I"], "")},
            "the selector ranks lstm_gemv_local",
        ),
        (
            {"global_size": tuple(Formula(size, ["H"], "") for size in ("16", "H", "1"))},
            "lstm_gemv_subgroup is dispatched as",
        ),
    ],
)
def test_the_suite_notices_a_wrong_boundary_or_dispatch(monkeypatch, change, message):
    kernels = [replace(k, **change) if k.name == "lstm_gemv_subgroup" else k for k in built_in()]
    monkeypatch.setattr("kernels.selection.library.built_in", lambda: kernels)
    assert message in next(parse_case("selector/lstm_gemm/f32/b1i64h3").surprises(WITH_SUBGROUPS))


def test_the_subgroup_gemv_leads_with_its_global_size():
    pick = select(GEMV, WITH_SUBGROUPS, built_in())[0]
    assert (pick.kernel.name, pick.plan.launches[0].global_size) == ("lstm_gemv_subgroup", (16, 12, 1))


def test_a_forced_kernel_is_never_replaced():
    with pytest.raises(Unsupported, match="lstm_gemv_subgroup needs subgroups, which the device lacks"):
        select(GEMV, PLAIN, built_in(), "lstm_gemv_subgroup")
    with pytest.raises(Unsupported, match="needs sub-groups of 16, and the device offers 32"):
        select(GEMV, WIDE_SUBGROUPS, built_in(), "lstm_gemv_subgroup")
    with pytest.raises(Unimplemented, match="matmul_tiled is no kernel for lstm_gemm"):
        select(GEMV, PLAIN, built_in(), "matmul_tiled")
    with pytest.raises(Unimplemented, match="takes only the layout bfyx, not yxfb"):
        select(
            parse_case("selector/lstm_gemm/f32/b1i9h1/yxfb=all").operation(),
            PLAIN,
            built_in(),
            "lstm_gemv_local",
        )


@pytest.mark.parametrize(
    ("keys", "command", "reason"),
    [
        ({}, "7x33:33x5", ""),
        ({}, "1x7x33:1x33x5", ""),
        ({}, "--stag=ba 1x33:33x5", ""),
        ({}, "--dt=f16 7x33:33x5", "takes src only as f32, not f16"),
        ({}, "--bia-dt=f32 2x7x33:2x33x5", "lacks the features batches, bias, broadcast"),
        ({}, "--wtag=ba 7x33:33x5", "lacks the feature strides"),
        ({}, "7x0:0x5", "lacks the feature empty"),
        ({"features": '["batches"]'}, "2x7x33:1x33x5", "lacks the feature broadcast"),
        ({"types": '["f32", "f16"]'}, "--dt=f16:f16:f32 7x33:33x5", "lacks the feature different-types"),
        (
            {"types": '{ src = ["f16"], wei = ["f16"], dst = ["f16", "f32"] }'},
            "--dt=f16:f16:f32 7x33:33x5",
            "",
        ),
        ({"when": '"K % 16 == 0"'}, "7x33:33x5", "applies only when K % 16 == 0 (K = 33)"),
        ({"needs": '["fp16"]'}, "7x33:33x5", "needs fp16, which the device lacks"),
    ],
)
def test_a_packs_kernel_leads_or_has_its_exact_reason(tmp_path, keys, command, reason):
    kernels = read_context([write_pack(tmp_path, **keys)], None).kernels()
    candidates = rank(cases_of(f"--matmul {command}")[0].operation(), PLAIN, kernels)
    assert next(each.reason for each in candidates if each.kernel.name == "mine") == reason
    assert (candidates[0].kernel.name == "mine") == (not reason)


def test_impossible_event_times_give_way_to_the_hosts():
    times = [run_time(device_ns, 50_000, 1) for device_ns in (20_000, 1, 0, -5, 10**12)]
    assert [(time.time_us, time.host_clock) for time in times] == [(20.0, False), *[(50.0, True)] * 4]
