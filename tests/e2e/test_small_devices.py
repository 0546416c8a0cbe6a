"""Devices with little local memory or small work groups, as Oclgrind plays them."""

from collections import Counter

import pytest

from tests.support.oclgrind import OCLGRIND, needs_oclgrind
from tests.support.packs import STORE, write_pack

pytestmark = needs_oclgrind

ON_OCLGRIND = ("--device", "oclgrind", "--retries", "0")
HALF_ARITHMETIC = "\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\nvolatile half unused = sum;"
MATMUL = ("--benchdnn", "--matmul 8x5:5x8")


@pytest.fixture
def small(clfarm):
    limits = {"OCLGRIND_LOCAL_MEM_SIZE": "16384", "OCLGRIND_MAX_WGSIZE": "24"}
    clfarm.environment |= {"OCL_ICD_VENDORS": OCLGRIND, **limits}
    return clfarm


@pytest.mark.long
def test_general_and_tuned_kernels_run_within_the_limits(small):
    wanted = (
        "kernel=(conv|ip|fused_matmul|rnn_f32)_tuned|runtime/mse/e[135]w|runtime/zero/n1r|training/forward/b1i"
        "|selector/lstm_elt/f32/b1h|operations/pooling/mean/f32"
    )
    results = small.results("operations", "runtime", "training", "selector", "--match", wanted, *ON_OCLGRIND)
    assert Counter(result["outcome"] for result in results) == {"pass": len(results)}
    kernels = {"conv_tuned", "rnn_f32_tuned", "mean_squared_error", "lstm_elt", "pool_general"}
    assert kernels <= {result["kernel"] for result in results}


@pytest.mark.parametrize(
    ("change", "keys", "reason"),
    [
        (("", ""), {"local": "[8, 8]"}, "needs groups of 64"),
        (
            (STORE, f"volatile __local float room[8192]; room[n] = sum; sum = room[n]; {STORE}"),
            {},
            "it needs 32,768 bytes of local memory, and the device has 16,384",
        ),
        ((STORE, f"sum += __builtin_bitreverse32(K) == 1; {STORE}"), {}, "Oclgrind does not implement"),
        ((STORE, f"{HALF_ARITHMETIC} {STORE}"), {}, "Oclgrind does not implement"),
    ],
    ids=["group", "local memory", "function", "instruction"],
)
def test_a_kernel_that_does_not_fit_gives_way_and_says_why_when_forced(small, change, keys, reason):
    pack = ("--kernels", write_pack(small.folder / "pack", change, **keys))
    [picked] = small.results(*MATMUL, *pack, *ON_OCLGRIND)
    assert (picked["outcome"], picked["kernel"]) == ("pass", "matmul_general")
    [forced] = small.results(*MATMUL, *pack, "--kernel", "mine", *ON_OCLGRIND, status=3)
    assert forced["outcome"] == "unsupported"
    assert reason in forced["message"]


def test_a_divisible_kernel_runs_in_smaller_groups(small):
    pack = write_pack(small.folder / "pack", local="[8, 8]", divisible="true")
    [result] = small.results(*MATMUL, "--kernels", pack, *ON_OCLGRIND)
    assert (result["outcome"], result["kernel"]) == ("pass", "mine")
