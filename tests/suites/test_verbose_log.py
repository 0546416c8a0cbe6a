"""oneDNN's verbose logs as a source."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

from kernels.errors import InputError
from suites.benchdnn.case import calls_of
from suites.benchdnn.reader import read_file
from suites.model.case import Outcome
from suites.model.source import Reading
from tests.support.harness import cases_of

NEW, PLAIN = "onednn_verbose,v1,primitive,exec,cpu,", "f32::blocked:ab::f0"
RELU = f"{NEW}eltwise,jit:avx2,forward_training,data:{PLAIN},,alg:eltwise_relu alpha:0 beta:0,3x5"
# Each line without its time, and what it stands for.
LINES = {
    "mkldnn_verbose,exec,convolution,jit:avx2,backward_weights,fsrc:nChw8c fwei:OIhw8i8o fbia:x fdst:nChw8c,"
    "alg:convolution_direct,mb3_g1ic2oc5_ih6oh6kh3sh1dh0ph1_iw6ow6kw3sw1dw0pw1": (
        "--conv --dir=BWD_W --bia-dt=f32 g1mb3ic2ih6oc5kh3ph1"
    ),
    "mkldnn_verbose,exec,reorder,jit:uni,undef,in:f32_nchw out:s8_nChw8c,num:1,2x9x3x3": (
        "--reorder --ddt=s8 --stag=nchw --dtag=nChw8c 2x9x3x3"
    ),
    "mkldnn_verbose,exec,eltwise,ref:any,forward_inference,fdata:nchw fdiff:undef,alg:eltwise_soft_relu,"
    "mb2ic3ih4iw5": "--eltwise --dir=FWD_I --tag=any --alg=soft_relu --alpha=1 2x3x4x5",
    "mkldnn_verbose,exec,batch_normalization,jit:avx2,backward,fdata:nchw fdiff:nchw,flags:3,mb2ic3ih4iw4": (
        "--bnorm --dir=BWD_DW --tag=any --flags=GCH ic3ih4"
    ),
    "mkldnn_verbose,exec,cpu,pooling,jit:avx,forward_training,src_f32::blocked:acdb:f0 "
    "dst_f32::blocked:acdb:f0 ws_u8::blocked:acdb:f0,alg:pooling_max,"
    "mb2ic3_ih4oh2kh2sh2ph0_iw4ow2kw2sw2pw0": ("--pool --tag=acdb ic3ih4kh2sh2"),
    "dnnl_verbose,exec,cpu,matmul,gemm:jit,undef,src_u8::blocked:abc:f0 wei_s8::blocked:acb:f0 "
    "bia_f32::blocked:abc:f0_mask4 dst_s8::blocked:abc:f0,oscale:0:0.25;zero_points:'src:0:3_dst:0:*';"
    "post_ops:'sum:0.5;eltwise_bounded_relu:6;';,,b2m3n4k5": (
        "--matmul --dt=u8:s8:s8 --stag=abc --wtag=acb --dtag=abc --bia-dt=f32 --bia_mask=4 "
        "--attr-scales=wei:common:0.25 --attr-zero-points=src:common:3+dst:common:1 "
        "--attr-post-ops=sum:0.5+clip:0:6 2x3x5:2x5x4"
    ),
    "dnnl_verbose,1607393146348.667969,exec,gpu,softmax,ocl:ref,forward_inference,data_f16::blocked:ab:f0 "
    "diff_undef::undef::f0,,alg:logsoftmax axis:1,3x7": (
        "--softmax --dir=FWD_I --sdt=f16 --ddt=f16 --stag=ab --dtag=ab --alg=LOGSOFTMAX 3x7"
    ),
    "onednn_verbose,exec,cpu,binary,jit:uni,undef,src_f32::blocked:ab:9x1:f0 src_bf16::blocked:ab::f0 "
    "dst_f32:a:blocked:ab::f0,attr-scales:src1:0 attr-post-ops:binary_add:f32:2 ,alg:binary_mul,3x7:1x7": (
        "--binary --sdt=f32:bf16 --stag=ab:ab --strides=9x1:: --alg=mul --attr-scales=src1:common:0.5 "
        "--attr-post-ops=binary_add:f32:2 3x7:1x7"
    ),
    f"onednn_verbose,primitive,exec,cpu,lrn,jit:avx2,backward_data,data_{PLAIN} diff_{PLAIN},,"
    "alg:lrn_across_channels,mb2ic9ls3beta0.5": "--lrn --dir=BWD_D --tag=ab ic9ls3beta0.5",
    f"{NEW}matmul,jit:gemm:any,undef,src:f8_e4m3::blocked:ab::f0 wei:u4::blocked:ba::f0 "
    "dst:f4_e2m1:a:blocked:ab::f0,attr-scratchpad:user attr-scales:wei:3:f16:32x1+dst:3:e8m0:1x32:dynamic_mx "
    "attr-dropout:undef:s64:0:0,runtime_dims_masks:1:0,4x64:64x32": (
        "--matmul --dt=f8_e4m3:u4:f4_e2m1 --stag=ab --wtag=ba --attr-scales=wei:3:f16:32x1+dst:mx:e8m0:1x32 "
        "--attr-dropout=0.5:12345:undef 4x64:64x32"
    ),
    f"{NEW}matmul,ref,undef,src:f32::sparse:grouped:0:3::f0 wei:f32::blocked:abc::f0 "
    "dst:f32::sparse:grouped:0:3::f0,,,8x4:3x4x5": "--matmul --wtag=abc --grouped=0:3:2+3+3 8x4:3x4x5",
    f"{NEW}matmul,ref,undef,src:{PLAIN} wei:f32::sparse:csr::f0 dst:{PLAIN},,,3x40:40x5": (
        "--matmul --stag=ab --dtag=ab --encoding=:csr: 3x40:40x5"
    ),
    f"{NEW}reorder,simple:any,undef,src:{PLAIN} dst:s8:p:blocked:AB4a4b::f9:s8m1:zpm1,,,5x6": (
        "--reorder --ddt=s8 --stag=ab --dtag=AB4a4b --oflag=s8s8_comp:1+zp_comp:1 5x6"
    ),
    f"{NEW}sdpa,ocl:micro,forward_inference,query:f16::blocked:abcd::f0 key:f16::blocked:abdc::f0 "
    "val:f16::blocked:abcd::f0 msk:f16::blocked:abcd::f0 dst:f16::blocked:abcd::f0,,"
    "alg:softmax_accurate msk:buffer_1d scl:div:f16:device,1x2x3x4:1x2x4x5:1x2x5x4": (
        "--sdpa --dt=f16 --qtag=abcd --ktag=abdc --vtag=abcd --dtag=abcd --mdt=f16 --mask=buffer_1d "
        "--scale=div 1x2x3x4:1x2x4x5:1x2x5x4"
    ),
}
MODEL = """
import torch
from torch import nn
features = nn.Sequential(nn.Conv2d(3, 8, 5, 2, 2), nn.GELU(), nn.ConvTranspose2d(8, 4, 4, 2, 1))
sequence = nn.LSTM(4, 6)
for step in range(2):
    print("step", step, end=" ", flush=True)
    sequence(features(torch.randn(2, 3, 16, 16))[:, :, 0].transpose(1, 2))[0].sum().backward()
"""


def cases_in(tmp_path, text, name="app.log", encoding="utf-8"):
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.write_text(text, encoding)
    return [entry.case for entry in read_file(path, Reading())]


@pytest.mark.parametrize("line", LINES, ids=[command.split()[0] for command in LINES.values()])
def test_a_line_of_any_release_is_its_problem_and_passes(harness, line):
    [case], [expected] = cases_of(f"{line},0.125"), cases_of(LINES[line])
    assert case.id == f"{expected.id}/name=calls%2A1"
    assert case.run(harness).outcome is Outcome.PASS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_calls_are_counted_amid_other_output(tmp_path, caplog, encoding):
    lines = [
        "Loading the model, caf\u00e9 --fast",
        "onednn_verbose,v1,info,cpu,isa:Intel AVX2",
        RELU.replace("exec", "create:cache_miss") + ",0.3",
        f"{RELU},0.01",
        f"\x1b[32m[12:00:01] epoch 1: 10%\x1b[0m {RELU},0.02",
        RELU.replace("jit:avx2", "ref:any") + ",0.9",
        RELU.replace("3x5", "3x6") + ",0.01",
        "onednn_verbose,v1,graph,exec,cpu,100002,sdp,bmm1,,in0_f32:0:strided:undef:1x2:2s1,fpm:strict,k,dnnl,0.1",
    ]
    cases = cases_in(tmp_path, "\r\n".join(lines), encoding=encoding)
    assert [(case.descriptor, calls_of(case.id)) for case in cases] == [("3x5", 3), ("3x6", 1)]
    assert not caplog.records


def test_a_line_that_gives_no_case_is_named(tmp_path, caplog):
    foreign = f"{NEW}gated_mlp,ref,undef,src:{PLAIN},,alg:eltwise_swish,mb1ic2oc3,0.1"
    assert len(cases_in(tmp_path, f"{RELU},0.1\n{foreign}\n{foreign}\n{RELU[:60]}")) == 1
    assert "app.log:2: no case is made of this call, and 1 more like it, because clfarm has no" in caplog.text
    assert "app.log:4: no case is made of this call because it is cut short" in caplog.text
    with pytest.raises(InputError, match="none of the calls in this verbose log can be run"):
        cases_in(tmp_path, foreign)


def test_a_log_without_calls_is_named_as_such(tmp_path):
    with pytest.raises(InputError, match="this verbose log has no calls"):
        cases_in(tmp_path, "step 0\nonednn_verbose,v1,info,oneDNN v3.9.1\n")


def test_a_source_that_is_broadcast_becomes_dense(tmp_path, harness):
    tensors = "src:f32::blocked:ba:0x0:f0 dst:f32::blocked:ab::f0"
    [case] = cases_in(tmp_path, f"{NEW}reorder,simple:any,undef,{tensors},,,2x4,0.1")
    assert "strides" not in case.id and case.run(harness).outcome is Outcome.PASS


def test_benchdnns_own_lines_and_a_batchs_comments_are_no_calls(tmp_path):
    assert cases_in(tmp_path, f"{RELU},0.1\n0:PASSED __REPRO: --eltwise --alg=exp 7")[0].descriptor == "7"
    assert cases_in(tmp_path, f"# {RELU},0.1\n--alg=exp 7", "test_eltwise")[0].descriptor == "7"


@pytest.mark.skipif(not find_spec("torch"), reason="PyTorch is not installed")
def test_the_log_of_a_real_model_runs_and_is_weighed_by_its_calls(clfarm):
    environment = {**os.environ, "ONEDNN_VERBOSE": "1"}
    log = subprocess.run(
        [sys.executable, "-c", MODEL], env=environment, capture_output=True, text=True
    ).stdout
    if not (calls := log.count(",exec,")):
        pytest.skip("this PyTorch does not use oneDNN")
    done = clfarm("list", clfarm.write("model.log", log))
    assert "warning" not in done.stderr
    assert sum(map(calls_of, done.stdout.split())) == calls
    assert {"conv", "deconv", "rnn"} <= {
        result["case"].split("/")[2] for result in clfarm.results("model.log")
    }
    clfarm("run", "model.log", "--mode", "perf", "--match", "deconv/FWD")
    assert ["100%", "2", "all", "1", "timed", "cases"] in [
        [*words[:1], *words[3:]] for words in map(str.split, clfarm("show").stdout.splitlines())
    ]
