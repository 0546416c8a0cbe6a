"""Which driver a batch is taken for, where nothing names one."""

import pytest

from kernels.errors import InputError
from suites.benchdnn.reader import read_file
from suites.model.source import Reading
from suites.programs.batches import ProgramExpansion, parse_any_id


def cases_in(tmp_path, text, name="cases", **reading):
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.write_text(text)
    return [entry.case for entry in read_file(path, Reading(**reading))]


@pytest.mark.parametrize(
    ("text", "name", "driver"),
    [
        ("1x1x4x8:1x1x8x4:1x1x4x8", "cases", "sdpa"),
        ("--mask=buffer 1x1x4x4:1x1x4x4:1x1x4x4", "cases", "sdpa"),
        ("1x1x4x4:1x1x4x4:1x1x4x4", "shapes_sdpa", "sdpa"),
        ("1x1x4x8:1x1x8x5:1x1x4x5", "cases", "matmul"),
        ("1x1x4x8:1x1x8x5", "sdpa_scores", "matmul"),
        ("4x8:8x5", "self_attention", "matmul"),
        ("--group=2 2x6", "cases", "shuffle"),
        ("--dir=BWD_D --axis=1 2x6", "cases", "softmax"),
        ("--alg=WITHIN ic4ih5", "cases", "lrn"),
        ("ic4ih5 ic4ih5k2.5", "cases", "lrn"),
        ("g2ic4ih5", "cases", "gnorm"),
        ("ic4ih5eps0.5", "cases", "bnorm"),
        ("ic4ih5oh7", "cases", "resampling"),
        ("ic4ih5oh3kh3", "cases", "pool"),
        ("--dir=BWD_DW 2x6:1x6", "cases", "prelu"),
        ("ic4ih5oc3kh3", "deconv/cases", "deconv"),
    ],
)
def test_the_driver_is_told(tmp_path, text, name, driver):
    assert {case.driver.name for case in cases_in(tmp_path, text, name)} == {driver}


@pytest.mark.parametrize(
    ("text", "name", "driver"),
    [
        ("--reset --dt=f16 --case=op/f32/add.json", "cases", "graph"),
        ("--bs=16 --beta=1 16x32:32x48", "cases", "brgemm"),
        ("--dt=bf16 16x32:32x48", "test_brgemm_ci", "brgemm"),
        ("--tag=aBx16b 3x17x5", "zeropad/cases", "zeropad"),
        ("benchdnn --self", "cases", "self"),
    ],
)
def test_a_batch_of_a_driver_that_we_lack_is_named_as_such(tmp_path, text, name, driver):
    with pytest.raises(InputError, match=f"clfarm has no {driver} driver"):
        cases_in(tmp_path, text, name)


def test_a_programs_case_keeps_its_id_and_is_the_same_problem_for_our_kernels(tmp_path):
    text = '--dir=BWD_D --mb=3 oc3ic16_ow5iw5kw3pw1_n"first"'
    [own], [programs] = (cases_in(tmp_path, text, "test_deconv", expand=e) for e in (None, ProgramExpansion))
    assert programs.id == "benchdnn/current/deconv/dir=BWD_D/mb3oc3ic16ow5iw5kw3pw1/name=first"
    assert [parse_any_id(case.id).id for case in (own, programs)] == [own.id, programs.id]
    assert parse_any_id(programs.id).operations() == own.operations()
