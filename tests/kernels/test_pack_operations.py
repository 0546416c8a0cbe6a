"""A pack's kernels for operations of several kinds run benchdnn's cases, and their faults are caught."""

import shutil
from pathlib import Path

import pytest

from kernels.selection.selector import rank
from suites.model.case import Outcome
from tests.support.harness import cases_of
from tests.support.packs import read_context, write_pack
from tests.support.records import facts

PACK = Path(__file__).parents[2] / "docs/examples/layers"
COMMANDS = {
    "row_softmax": "--softmax --alg=SOFTMAX,LOGSOFTMAX --axis=0,1 9x70 3x17x5",
    "row_norm": "--lnorm --flags=,C,CH 70x33 2x3x768",
    "window_pool": "--pool --alg=max,avg_np --tag=abx,axb ic5ih9iw11kh3kw2sh2sw1ph1pw0 ic3iw20kw4",
    "direct_conv": "--conv --dir=FWD_B,FWD_D ic5ih9iw11oc7kh3kw2sh2sw1ph1pw0 ic64iw9oc3kw1",
    "matmul_relu": "--matmul --attr-post-ops=,relu,relu:0.25 19x33:33x7",
}


def findings_of(harness, folder, kernel):
    return [
        case.run(harness.with_context(read_context([folder], None)))
        for case in cases_of(COMMANDS[kernel], "current")
    ]


@pytest.mark.parametrize("kernel", COMMANDS)
def test_a_right_kernel_is_picked_and_passes(harness, kernel):
    findings = findings_of(harness, PACK, kernel)
    assert {(finding.outcome, finding.kernel, finding.message) for finding in findings} == {
        (Outcome.PASS, kernel, "")
    }


@pytest.mark.parametrize(
    ("kernel", "right", "wrong", "blamed"),
    [
        (
            "row_softmax",
            "total += exp(src[first + k * inner] - peak)",
            "total += 1.0001f * exp(src[first + k * inner] - peak)",
            "dst",
        ),
        ("row_softmax", "peak = fmax(peak, src[first + k * inner])", "peak = 0.0f", "dst"),
        ("row_norm", "squares / C", "squares / (C - 1)", "variance"),
        ("row_norm", "+ eps)", ")", "dst"),
        ("window_pool", "sum / taps", "sum / (KH * KW)", "dst"),
        ("window_pool", "most = -FLT_MAX", "most = 0.0f", "dst"),
        ("direct_conv", "* KH + kh) * KW + kw]", "* KW + kw) * KH + kh]", "dst"),
        ("direct_conv", "input < IC", "input < min(IC, 63)", "dst"),
        ("matmul_relu", "slope * sum", "(slope == 1.0f) * sum", "dst"),
    ],
)
def test_a_planted_fault_is_caught(harness, tmp_path, kernel, right, wrong, blamed):
    source = shutil.copytree(PACK, tmp_path / "pack") / "layers.cl"
    assert source.read_text().count(right) == 1
    source.write_text(source.read_text().replace(right, wrong))
    failures = [
        finding for finding in findings_of(harness, source.parent, kernel) if finding.outcome is Outcome.FAIL
    ]
    tensors = {finding.message.split(": ")[bool(finding.failed_on)] for finding in failures}
    assert {finding.kernel for finding in failures} == {kernel} and tensors == {blamed}


@pytest.mark.parametrize(
    ("features", "post_ops", "reason"),
    [
        ("[]", "relu", "lacks the feature post-op:relu"),
        ('["post_op:gelu-erf"]', "gelu_erf", ""),
        ('["post-op:relu", "post-op:tanh"]', "relu+tanh", "lacks the feature post-op-chain"),
        ('["post-op:relu", "post-op:tanh", "post-op-chain"]', "relu+tanh", ""),
        (
            '["post-op:relu", "post-op-chain"]',
            "+".join(["relu"] * 5),
            "cannot be told of more than 4 post-ops",
        ),
        (
            '["post-op:add"]',
            "add:f16",
            "takes post_op0 only as f32, not f16; lacks the feature different-types",
        ),
    ],
)
def test_a_matmul_is_offered_the_post_ops_that_it_lists(tmp_path, features, post_ops, reason):
    kernels = read_context([write_pack(tmp_path, features=features)], None).kernels()
    candidates = rank(
        cases_of(f"--matmul --attr-post-ops={post_ops} 7x9:9x5")[0].operation(), facts(), kernels
    )
    assert next(candidate.reason for candidate in candidates if candidate.kernel.name == "mine") == reason


QUANTIZED = """
#include "layout.h"
__kernel void mine(__global const char *src, __global const float *scales, __global const int *scales_layout,
                   __global const float *addend, __global const int *addend_layout, __global float *dst,
                   int count)
{
    const int i = get_global_id(0);
    if (i < count)
        dst[i] = src[i] * scales[place_of(scales_layout, i)] + addend[place_of(addend_layout, i)];
}
"""


def test_layout_tables_reach_scales_and_broadcast_operands(harness, tmp_path):
    arguments = (
        '["src", "src_scales", "src_scales_layout", "post_op0", "post_op0_layout", "dst", "dst_elements"]'
    )
    keys = {
        "op": '"reorder"',
        "types": '{ src = "s8", dst = "f32" }',
        "features": '["scales", "post-op:add"]',
    }
    write_pack(tmp_path, **keys, args=arguments, global_='["dst_elements"]', local="[1]")
    (tmp_path / "mine.cl").write_text(QUANTIZED)
    for case in cases_of(
        "--reorder --sdt=s8 --attr-scales=src:per_dim_0,src:per_dim_1 --attr-post-ops=add:f32:6 3x4x5"
    ):
        finding = case.run(harness.with_context(read_context([tmp_path], None)))
        assert (finding.outcome, finding.kernel) == (Outcome.PASS, "mine")


def test_in_place_a_source_is_the_results_buffer(harness, tmp_path):
    pack = shutil.copytree(PACK, tmp_path / "pack")
    manifest = pack / "kernels.toml"
    manifest.write_text(manifest.read_text().replace('["logarithm"]', '["in-place"]'))
    finding = cases_of("--softmax --inplace=true 9x70")[0].run(
        harness.with_context(read_context([pack], None))
    )
    assert (finding.outcome, finding.kernel) == (Outcome.PASS, "row_softmax")
