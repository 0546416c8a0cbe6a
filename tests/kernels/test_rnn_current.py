"""The kernels on all that the current dialect adds: they pass, and a fault in any of it does not."""

import random

import pytest

from kernels.errors import Invalid
from suites.benchdnn.reader import read_file
from suites.model.case import Outcome
from suites.model.source import Reading
from tests.support.harness import cases_of

LSTM = "--alg=VANILLA_LSTM"
PROJECTED = f"{LSTM} --with-peephole=true --with-projection=true"
CELLS = [
    "--alg=VANILLA_RNN,VANILLA_LSTM,VANILLA_GRU,LBR_GRU --direction=sum l2t2mb3sic17",
    "--alg=VANILLA_AUGRU,LBR_AUGRU t3mb2sic17slc5",
    f"{PROJECTED} --direction=concat l2t2mb3sic17dhc21dic17",
]
STRIDED = "--tag=ntc:ldgoi:cba --trivial-strides=false"


@pytest.mark.parametrize("cells", CELLS)
@pytest.mark.parametrize(
    "options",
    [
        "--prop=BWD_DW --cfg=f16,bf16f32",
        f"--prop=BWD_DW --cfg=bf16 {STRIDED}",
        "--prop=BWD_DW --tag=abC8c:abCdE4c8e:Bac2b --trivial-strides=false",
        "--prop=BWD_DW --flags=O --skip-nonlinear=true",
        "--cfg=u8u8u8f32,f32s8f32s8 --scaling=per_oc --scaling-proj=per_oc",
        f"--cfg=s8s8s8s8,f32u8f32u8 --skip-nonlinear=true {STRIDED}",
    ],
)
def test_every_cell_passes(harness, options, cells):
    for case in cases_of(f"--rnn {options} {cells}"):
        finding = case.run(harness)
        assert (finding.outcome, finding.message) == (Outcome.PASS, ""), case.id


def test_directions_that_cancel_in_one_draw_get_another(harness):
    options = "--alg=LBR_GRU --direction=sum --tag=abC8c:abCdE4c8e:Bac2b --flags=O"
    [case] = cases_of(f"--rnn --prop=BWD_DW --cfg=bf16 {options} mb1sic1")
    assert case.run(harness).outcome is Outcome.PASS


FAULTS = {
    "a peephole sees the old state": (f"{PROJECTED} sic3", "PEEK(2, c_now)", "PEEK(2, c_before)", "gates:"),
    "attention is ignored": (
        "--alg=VANILLA_AUGRU,LBR_AUGRU mb1sic1",
        "1.0f - attention[",
        "1.0f - 0 * attention[",
        "h:",
    ),
    "bf16 is truncated": (f"{LSTM} --cfg=bf16 sic9", "bits + 0x7FFF + (bits >> 16 & 1)", "bits", "c:"),
    "a projection's tie goes up": (
        f"{PROJECTED} --cfg=u8u8u8u8,s8s8s8s8 mb40sic24",
        "== 0.0f ? tie :",
        "== 0.0f ? tie + 0.25f :",
        "h:",
    ),
    "the padding is forgotten": (
        f"{STRIDED} t2mb3sic5",
        "dst_at + row * dst_pitch",
        "dst_at + row * columns",
        "dst_iter:",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_fails(harness, fault):
    command, right, wrong, says = FAULTS[fault]
    for finding in harness.run_with_fault(cases_of(f"--rnn {command}"), right, wrong):
        assert finding.outcome is Outcome.FAIL
        assert says in finding.message


def is_valid(case):
    try:
        case.operation()
    except Invalid:
        return False
    return True


@pytest.mark.long
@pytest.mark.parametrize("family", ["rnn", "lstm", "gru", "augru"])
def test_a_sample_of_each_ci_batch_passes(harness, corpus, family):
    batch = read_file(corpus / f"benchdnn/current/rnn/test_{family}_ci", Reading())
    cases = [entry.case for entry in batch if is_valid(entry.case)]
    sample = random.Random(0).sample(cases, min(500, len(cases)))
    assert [case.id for case in sample if case.run(harness).outcome is not Outcome.PASS] == []
