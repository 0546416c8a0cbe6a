"""Whole numbers that an inexact step would put on ties."""

import pytest

from suites.execution.data import data_sets
from suites.model.case import Outcome
from tests.support.harness import cases_of

GROUPED = (
    "--matmul --dt=s8:u8:s32 --stag=abx --dtag=abx --strides=:1x656: "
    "--attr-scales=src:per_tensor:f16:1x128+wei:per_tensor:f16:128x1 "
    "--attr-zero-points=src:per_tensor:s8:1x128+wei:per_tensor:u8:128x1 "
    "--attr-precomputed-reductions=src:per_tensor:s32:1x128 --attr-post-ops=pow:0.5:0.5 1x640:640x1692"
)
TENTH = "--matmul --dt=u8:s8:s8 --attr-scales=src:common:0.1 16x32:32x64"


@pytest.mark.parametrize(
    "line",
    [
        GROUPED,
        TENTH,
        "--matmul --dt=f8_e5m2:f8_e5m2:s8 --attr-scales=src:common:0.1 --attr-post-ops=div:s8 4x640:640x300",
        "--conv --dir=FWD_D --dt=u8:s8:u8 --bia-dt=s32 --attr-scales=dst:common:0.4 ic8ih8oc8kh3",
        "--reorder --sdt=u8 --ddt=s8 --attr-oscale=common:0.3 --attr-zero-points=src:common:-1 32x64",
        "--eltwise --dt=s8 --alg=relu --alpha=0.1 32x64",
        "--binary --sdt=s8:s8 --ddt=s8 --attr-post-ops=sum:0.3 32x64:32x64",
        "--sum --sdt=s8:u8 --ddt=s8 --scales=0.15:0.25 32x64",
    ],
)
def test_the_data_avoids_them(harness, line):
    [case] = cases_of(line)
    assert case.run(harness).outcome is Outcome.PASS


def test_another_set_keeps_the_low_bits():
    [case] = cases_of(TENTH)
    data = data_sets(case.operation(), case.id)
    assert not (data.random[0]["wei"] % 2).any()
    assert (data.extreme[0]["wei"] % 2).any()
