"""The tuned kernels, where the `selector` suite does not reach on a CPU."""

import itertools

import pytest

from kernels.builtin.tuned.choice import BLOCKED
from kernels.selection.library import built_in
from kernels.selection.selector import select
from suites.catalog import parse_case
from suites.model.context import Context
from tests.support.harness import cases_of
from tests.support.records import facts

DEVICES = [
    facts(platform="NVIDIA CUDA", compute_units=132, local_memory=49152, max_group_size=1024),
    facts(max_group_size=128),
    facts(kind="cpu", vector_width=4),
    facts(kind="cpu", vector_width=16, compute_units=64, local_memory=2 << 20),
]


@pytest.mark.parametrize(
    ("case", "variant"),
    [
        ("lstm_gemm/f16/b3i{k}h{n}/bias/hidden/offset=all", "lstm_gemm_dots:LANES=8:TEAMS=4:WORK_COLUMNS=2"),
        ("matmul/bf16/b2m3n{n}k{k}/bias/pitch=all", "matmul_rows:LANES=4:TEAMS=8:WORK_VECTORS=1:SPLITS=2"),
    ],
)
def test_a_gemv_is_right_with_a_gpus_teams(harness, case, variant):
    for n, k in ((17, 7), (31, 63), (33, 65), (67, 263)):
        finding = parse_case(f"selector/{case.format(n=n, k=k)}/kernel={variant}").run(harness)
        assert (finding.outcome, finding.message) == ("pass", "")


@pytest.mark.parametrize("device", DEVICES)
def test_every_large_shape_has_a_tuned_pick_that_fits_the_device(device):
    for m, n, k in itertools.product((1, 5, 9, 4097), (1, 15, 70000), (1, 300, 4096)):
        for case in (f"matmul/f16/b1m{m}n{n}k{k}", f"lstm_gemm/f32/b{m}i{k}h{n // 16 + 1}/hidden"):
            assert list(parse_case(f"selector/{case}").surprises(device)) == []


def test_a_batch_that_shares_its_weights_is_one_product():
    def sizes(options):
        matmul = parse_case(f"selector/matmul/f32/b64m2n1024k1024{options}").operation()
        arguments = select(matmul, DEVICES[0], built_in())[0].plan.launches[0].arguments
        return arguments[0], arguments[5]

    assert sizes("/shared=wei/bias") == (128, 1)
    assert sizes("") == sizes("/shared=wei/pitch=dst") == sizes("/shared=wei/bias=column") == (2, 64)


def test_no_part_of_a_split_depth_is_empty():
    for k, splits in itertools.product((1, 16, 17, 33, 100, 2047), (2, 3, 6, 128)):
        matmul = parse_case(f"selector/matmul/f32/b1m4n4k{k}").operation()
        [pick] = select(matmul, DEVICES[2], built_in(), f"matmul_panels:SPLITS={splits}")
        parts, depth = pick.plan.launches[0].arguments[3:5]
        assert (parts - 1) * depth < k <= parts * depth


@pytest.mark.parametrize(
    ("command", "kernel"),
    [
        ("--conv --dir=FWD_B g2mb3ic6ih9iw21oc14kh3kw2sh2ph1pw1", "conv_tuned"),
        ("--conv --dir=BWD_D mb2ic7ih9oc17kh3sh2ph1dh1", "conv_tuned"),
        ("--conv --dir=BWD_WB --dt=bf16 mb5ic3ih12oc5kh3ph1", "conv_tuned"),
        ("--ip --attr-post-ops=relu mb19ic33oc21", "ip_tuned"),
        ("--matmul --attr-post-ops=sum 3x11x40:1x40x19", "fused_matmul_tuned"),
        ("--rnn --alg=VANILLA_GRU --activation=UNDEF --prop=BWD_DW l2t3mb9sic11", "rnn_f32_tuned"),
    ],
)
def test_a_tuned_twin_is_right(harness, command, kernel):
    finding = cases_of(command, "current")[0].run(harness.with_context(Context(kernel=kernel)))
    assert (finding.outcome, finding.message, finding.kernel) == ("pass", "", kernel)


def test_the_blocked_product_reads_a_convolutions_images_through_lists(harness, monkeypatch):
    monkeypatch.setattr("kernels.builtin.tuned.composite.method_for", lambda *_: BLOCKED)
    setting = {"TILE_ROWS": 16, "TILE_COLUMNS": 32, "WORK_ROWS": 4, "WORK_COLUMNS": 4, "DEPTH": 8, "ORDER": 0}
    monkeypatch.setattr(BLOCKED, "default", lambda *_: setting | {"SPLITS": 2})
    [case] = cases_of("--conv --dir=FWD_B g2mb3ic10ih7oc40kh3ph1", "current")
    finding = case.run(harness.with_context(Context(kernel="conv_tuned")))
    assert (finding.outcome, finding.message) == ("pass", "")


@pytest.mark.parametrize(
    ("command", "on_gpu", "on_cpu"),
    [
        ("--conv mb1ic8ih8oc8kh3", "conv_general", "conv_general"),
        ("--conv mb8ic64ih56oc64kh3", "conv_tuned", "conv_general"),
        ("--conv mb8ic256ih14oc256kh3", "conv_tuned", "conv_tuned"),
        ("--conv g256mb8ic256ih56oc256kh3", "conv_general", "conv_general"),
        ("--conv --dt=u8:s8:s32 mb8ic256ih14oc256kh3", "conv_general", "conv_general"),
        ("--ip mb64ic1024oc1024", "matmul_blocked", "matmul_panels"),
        ("--rnn --alg=VANILLA_LSTM --activation=UNDEF l1t9mb64sic128", "rnn_f32_tuned", "rnn_f32"),
        ("--rnn --alg=VANILLA_LSTM --activation=UNDEF l1t9mb64sic512", "rnn_f32_tuned", "rnn_f32_tuned"),
    ],
)
def test_a_tuned_kernel_leads_where_it_pays(command, on_gpu, on_cpu):
    operation = cases_of(command, "current")[0].operation()
    assert [select(operation, DEVICES[n], built_in())[0].kernel.name for n in (0, 3)] == [on_gpu, on_cpu]
