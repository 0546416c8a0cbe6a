"""The tuned kernels, where the `selector` suite does not reach on a CPU."""

import itertools

import pytest

from kernels.library import built_in
from kernels.selector import select
from suites.catalog import parse_case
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
def test_a_gemv_is_right_with_a_gpus_teams(bench, case, variant):
    for n, k in ((17, 7), (31, 63), (33, 65), (67, 263)):
        finding = parse_case(f"selector/{case.format(n=n, k=k)}/kernel={variant}").run(bench)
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
