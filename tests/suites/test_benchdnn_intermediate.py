"""The spellings of oneDNN 1.0 to 3.1, and lines as people paste them."""

import shlex

import pytest

from kernels.descriptors.post_ops import Operator
from kernels.errors import InputError, Invalid
from suites.benchdnn.reader import read_file
from suites.catalog import parse_case
from suites.model.case import Outcome
from suites.model.source import Reading
from tests.support import programs
from tests.support.harness import cases_of

CONV, IP, MATMUL = "ic8ih8oc8kh1", "mb4ic8oc16", "4x8:8x6"
TAGS = "--stag=abx --wtag=abx --dtag=abx"

# An old line, and the same problem as it is written today.
ALIKE = [
    (
        f"--matmul --attr-scales=src:common:0.5*+wei:common:2* {MATMUL}",
        f"--matmul --attr-scales=src:common:0.5+wei:common:2 {MATMUL}",
    ),
    (
        f"--engine=cpu --conv --cfg=f32 --attr-post-ops=\"'relu;sum'\" {CONV}",
        f"--conv --attr-post-ops=relu+sum {CONV}",
    ),
    (
        f"--ip --cfg=u8s8s8 --attr-scales=wei:per_oc:0.5* {IP}",
        f"--ip --dt=u8:s8:s8 --attr-scales=wei:per_oc:0.5 {IP}",
    ),
    (f"--conv --cfg=u8s8u8s32_wino --stag=nhwc {CONV}", f"--conv --dt=u8:s8:u8 --stag=acdb {CONV}"),
    (f"--conv --cfg=bf16bf16bf16 {CONV}", f"--conv --dir=FWD_D --dt=bf16 --bia-dt=bf16 {CONV}"),
    (f"--conv --dir=BWD_WB --cfg=bf16f32bf16 {CONV}", f"--conv --dir=BWD_WB --dt=bf16:f32:bf16 {CONV}"),
    (
        f"--conv --cfg=u8s8u8 --attr-post-ops=dw:k3s2p1:s8:per_oc:2*:common:4* {CONV}",
        "--conv --dt=u8:s8:u8 --attr-scales=attr_post_op_dw_wei:per_oc:2+attr_post_op_dw_dst:common:4 "
        f"--attr-post-ops=dw:k3s2p1:s8 {CONV}",
    ),
    (
        f"--ip --cfg=s8s8s8 --attr-post-ops='sum:0.5:u8;brelu:6;gelu;srelu;logsigmoid;relu:0:0:2;' {IP}",
        "--ip --dt=s8 --attr-post-ops=sum:0.5:0:u8+clip:0:6+gelu_tanh"
        f"+soft_relu:1+soft_relu:-1+relu+linear:2 {IP}",
    ),
    (f"--ip --cfg=f32 --attr-post-ops=soft_relu:2 {IP}", f"--ip --attr-post-ops=soft_relu:2 {IP}"),
    (
        "--matmul --cfg=u8s8s8 --attr=zero_points=src:1*_wei:-1_dst:2; --bia_dt=f32 mb2m3n4k5",
        "--matmul --dt=u8:s8:s8 --attr-zero-points=src:common:1+wei:common:-1+dst:common:2 "
        "--bia-dt=f32 2x3x5:2x5x4",
    ),
    ("--matmul --runtime_m=1 --runtime_k=1 m3n4k5", f"--matmul {TAGS} --runtime_dims_masks=3:1 3x5:5x4"),
    (
        "--matmul --attr-post-ops=add:f32:per_dim_03+mul:s8:per_spatial 2x3x4x5:2x3x5x6",
        "--matmul --attr-post-ops=add:f32:9+mul:s8:12 2x3x4x5:2x3x5x6",
    ),
    (
        "--binary --sdt=u8:s8 --ddt=u8 --alg=MUL --attr-scales=src:common:0.5_src1:common:2 4x6:4x6",
        "--binary --sdt=u8:s8 --ddt=u8 --alg=mul --attr-scales=src:common:0.5+src1:common:2 4x6:4x6",
    ),
    ("--binary --attr=scales='src:none_src1:common:2' 4x6:4", "--binary --attr-scales=src1:common:2 4x6:4x1"),
    (
        "--bnorm --flags=GS --attr=post_ops='relu' --inplace=true ic5ih3",
        "--bnorm --flags=GCH --attr-post-ops=relu --inplace=true ic5ih3",
    ),
    ("--lnorm --flags=S --tag=tnc 2x3x8", "--lnorm --flags=CH 2x3x8"),
    ("--eltwise --alg=bounded_relu --alpha=2 4x9", "--eltwise --alg=clip --beta=2 4x9"),
    (
        "--eltwise --dir=BWD_D --alg=srelu --alpha=0.25 4x9",
        "--eltwise --dir=BWD_D --alg=soft_relu --alpha=1 4x9",
    ),
    (
        "--eltwise --attr-post-ops=\"''\" --alg=hardswish 4x9",
        "--eltwise --alg=hardswish --alpha=0.16666667 --beta=0.5 4x9",
    ),
    ("--pool --cfg=u8f32 --alg=AVG_NP ic3ih6kh2sh2", "--pool --dt=u8:f32 --alg=avg_np ic3ih6kh2sh2"),
    ("--softmax --dt=bf16 --tag=nhwc 2x9x3x3", "--softmax --sdt=bf16 --ddt=bf16 --stag=acdb 2x9x3x3"),
    ("--concat --attr-scales=msrc1:common:2* 2x3:2x4", "--concat --attr-scales=msrc1:common:2 2x3:2x4"),
    (
        "--reorder --ddt=s8 --alg=bootstrap --oflag=gconv_s8s8:gconv_zp_comp 2x4x4x3",
        "--reorder --ddt=s8 --oflag=s8s8_comp:3+zp_comp:3 2x4x4x3",
    ),
    ("--rnn --alg=VANILLA_LSTM --skip-nonlinear=false sic4dic6dlc6", "--rnn --alg=VANILLA_LSTM sic4dhc6"),
    (
        "--rnn --cfg=bf16f32bf16bf16bf16f32 --trivial-strides=false sic4",
        "--rnn --cfg=bf16f32 --trivial-strides=false --tag=abx:any:abx sic4",
    ),
]
# A line with an output scale, and the shape and the value of that scale.
SCALED = [
    ("--reorder --sdt=f32 --ddt=s8 --attr-oscale=common:4 2x17x3x3", (1, 1, 1, 1), 4),
    ("--reorder --sdt=s8 --ddt=s8 --attr=oscale=per_dim_01:0.5*;post_ops='sum' 2x17x3", (2, 17, 1), 0.5),
    (f"--conv --cfg=u8s8u8 --attr-oscale=per_oc:2 --attr-post-ops=relu {CONV}", (1, 8, 1, 1), 2),
    ("--matmul --cfg=u8s8s8 --attr-oscale=per_oc:2* 2x3x5:2x5x4", (1, 1, 4), 2),
    ("--softmax --ddt=u8 --attr-oscale=common:128 3x9", (1, 1), 128),
    ("--lnorm --dt=f32:s8 --attr-oscale=common:16 3x9", (1, 1), 16),
]
OLD = [row[0] for row in (*ALIKE, *SCALED)]


def one(command):
    [case] = cases_of(command)
    return case


@pytest.mark.parametrize(("old", "new"), ALIKE)
def test_an_old_spelling_means_what_todays_does(old, new):
    assert [one(line).driver.dialect for line in (old, new)] == ["intermediate", "current"]
    assert one(old).operation() == one(new).operation()


@pytest.mark.parametrize(("line", "shape", "value"), SCALED)
def test_an_output_scale_multiplies_ahead_of_the_post_ops(line, shape, value):
    first, *others = one(line).operation().post_ops
    assert (first.operator, first.operand.shape, first.operand.value) == (Operator.MUL, shape, value)
    assert len(others) == line.count("post")


def test_a_fused_depthwise_convolution_has_its_own_output_scale():
    then = one(f"--conv --cfg=u8s8u8 --attr-post-ops='dw_k3s2p1:s8:per_oc:3;relu' {CONV}").operation().then
    assert [step.kind for step in then.post_ops] == ["mul", "relu"]
    assert (then.post_ops[0].operand.value, then.result.shape) == (3, (2, 8, 4, 4))


@pytest.mark.parametrize("line", OLD)
def test_the_id_the_arguments_and_the_sizes_each_give_the_case_back(line):
    case = one(line)
    assert parse_case(case.id) == case
    assert cases_of(shlex.join(case.arguments), "intermediate") == [case]
    assert case.resized(case.sizes()) == case


@pytest.mark.parametrize("line", [*OLD[:3], *OLD[-6:]])
def test_it_runs(harness, line):
    assert one(line).run(harness).outcome is Outcome.PASS


def test_ids_are_stable():
    assert one(f"--ip --cfg=u8s8s8 --attr-scales=wei:per_oc:0.5* {IP}").id == (
        "benchdnn/intermediate/ip/FWD_B/cfg=u8s8s8/attr-scales=wei:per_oc:0.5%2A/mb4ic8oc16"
    )
    assert one(f"--ip --cfg=u8s8s8s32 --attr=oscale=common:2 {IP}").id.startswith("benchdnn/legacy/ip/")


def test_a_reorders_scale_of_zero_stands_for_several():
    def scales(options):
        return [case.operation().post_ops[0].operand.value for case in cases_of(f"--reorder {options} 2x3")]

    assert scales("--attr-oscale=per_dim_1:0.*") == [0.125, 0.25, 0.5, 1, 2, 4, 8]
    assert scales("--def-scales=3,5 --attr-oscale=common:0,common:0.5") == [3, 5, 0.5]
    assert scales("--ddt=s8 --def-scales=3,5 --attr=oscale=common:0;zero_points=dst:common:0") == [3, 5]


def test_a_program_gets_the_spelling_of_its_release(tmp_path):
    (batch := tmp_path / "batch").write_text(
        "--cfg=u8s8s8 --stag=any --bia_dt=f32 --attr-oscale=common:2* --fast-ref-gpu=false\n"
        "--attr-post-ops='sum;\\\nrelu' m3n4k5"
    )
    [case] = programs.cases_of(batch)
    assert case.words == [
        *("--fast-ref-gpu=false", "--cfg=u8s8s8", "--stag=any", "--attr-oscale=common:2*"),
        *("--attr-post-ops='sum;relu'", "--bia_dt=f32", "m3n4k5"),
    ]
    assert parse_case(case.id) == case


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"--matmul --cfg=u8s8 --attr-oscale=common:2 {MATMUL}", "bad value 'u8s8' for --cfg"),
        (f"--ip --cfg=u8s8s8 --attr-oscale=often:2 {IP}", "'often' is neither a mask nor a policy"),
        (f"--ip --cfg=u8s8s8 --attr-post-ops='relu;rleu' {IP}", "'rleu' is no post-op"),
        (f"--ip --attr-post-ops=oscale:common:2 {IP}", "give it with --attr-oscale"),
        (f"--ip --attr=irmode=down --mb=1,2 {IP}", "the legacy dialect has no lists"),
        (f"--matmul --attr-fpmath=banana {MATMUL}", "bad value 'banana' for --attr-fpmath: it takes strict"),
        (f"--matmul --attr-acc-mode=banana {MATMUL}", "bad value 'banana' for --attr-acc-mode"),
        (f"--matmul --attr-rounding-mode=dst:up {MATMUL}", "bad value 'dst:up' for --attr-rounding-mode"),
        (f"--matmul --attr-dropout=2 {MATMUL}", "a probability from 0 to 1"),
    ],
)
def test_a_bad_value_is_refused(line, message):
    with pytest.raises(InputError, match=message):
        cases_of(line)


@pytest.mark.parametrize(
    "line",
    [
        f"--matmul {TAGS} --runtime_dims_masks=2:0 {MATMUL}",
        f"--matmul {TAGS} --runtime_dims_masks=1:0 2x3x5:2x5x4",
        f"--ip --attr=oscale=common:2 --attr-post-ops=relu {IP}",
        "--rnn --skip-nonlinear=false sic4dlc6",
    ],
)
def test_a_contradiction_is_invalid(line):
    with pytest.raises(Invalid):
        one(line).operation()


@pytest.mark.parametrize("line", [f"--matmul {{}} {MATMUL}", "--rnn {} sic4"])
def test_a_dropout_of_zero_is_none(line):
    assert one(line.format("--attr-dropout=0.0:7")).operation() == one(line.format("")).operation()


def test_bia_dt_and_buffer_prefix_are_read(caplog):
    assert one(f"--buffer-prefix=/data/x --matmul --bia_dt=f32 {MATMUL}") == one(
        f"--matmul --bia-dt=f32 {MATMUL}"
    )
    assert "every case makes its own data" in caplog.text


@pytest.mark.parametrize(
    "line",
    [
        "run: {}",
        "$ ./benchdnn {}",
        "me@lab:~/benchdnn$ ./benchdnn {} 2>&1 | tee log",
        "(venv) [me@lab build]$ {}",
        "root@lab:/build# tests/benchdnn/benchdnn {}",
        "ONEDNN_VERBOSE=1 OMP_NUM_THREADS=4 numactl -m 0 ./benchdnn {} > log",
        r"C:\build> .\benchdnn.exe {}",
        "./benchdnn \\\n  {}",
        "7:FAILED (errors:3 total:64) __REPRO: {}",
    ],
)
def test_what_surrounds_the_arguments_is_dropped(tmp_path, line):
    bare = f'--ip --dt=f16 {IP}n"old > benchdnn"'
    (file := tmp_path / "pasted").write_text(line.format(bare))
    assert cases_of(line.format(bare)) == [entry.case for entry in read_file(file, Reading())] == [one(bare)]


LINES = [f"--ip --dt=f16 {IP}", f"--ip {IP}", OLD[1], f"--conv --cfg=f32 {CONV}", "--softmax 3x9"]


@pytest.mark.parametrize(
    "text",
    [
        "# From a report\n" + "\n".join(LINES),
        "".join(
            f"run: {line}\n[ 3][DST] exp: 1 got: 2\n{n}:FAILED __REPRO: {line}\n"
            for n, line in enumerate(LINES)
        )
        + f"= Failed cases summary =\n0:FAILED __REPRO: {LINES[0]}\ntests:5 passed:0\n",
    ],
)
def test_each_command_in_a_file_stands_alone(tmp_path, text):
    (file := tmp_path / "report").write_text(text)
    source = read_file(file, Reading())
    assert [entry.case for entry in source] == cases_of(text)
    assert [entry.case for entry in source] == [case.case for case in programs.cases_of(file)]
    assert ([entry.case for entry in source], source.count) == (list(map(one, LINES)), len(LINES))


@pytest.mark.parametrize("line", ["--ip --dt=f17 ic2oc2", "--zeropad 2x2"])
def test_a_mistake_in_a_log_is_named_with_its_line(tmp_path, line):
    (file := tmp_path / "log").write_text(f"0:PASSED __REPRO: --ip {IP}\n\n1:PASSED __REPRO: {line}\n")
    with pytest.raises(InputError, match="log:3: "):
        read_file(file, Reading())
