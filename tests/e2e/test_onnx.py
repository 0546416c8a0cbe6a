"""ONNX through the command line."""

import os
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest

from kernels.errors import InputError
from suites.catalog import open_source
from suites.model.source import Reading
from tests.support.onnx_models import RESNET, drawn, model_of, saved

IS_LONG = bool(os.environ.get("CLFARM_TEST_LONG"))
LAYERS = Path(__file__).parents[2] / "docs/examples/layers"
NETWORK = """(float[batch,3,12,12] x) => (float[] y) {
    [stem] a = Conv<pads=[1,1,1,1]>(x, w)  b = Relu(a)
    [left] c = Conv<strides=[2,2]>(b, w)  [right] d = Conv<strides=[2,2]>(b, w)  y = Add(c, d)
}"""


@pytest.fixture
def network(clfarm):
    return saved(clfarm.folder, model_of(NETWORK, w=drawn((3, 3, 3, 3), "float32")))


def test_a_convolution_that_is_wrong_for_stride_2_fails_those_layers_by_name(clfarm, network):
    source = shutil.copytree(LAYERS, clfarm.folder / "pack") / "layers.cl"
    source.write_text(source.read_text().replace("OW * SW", "OW * (SW == 2 ? 1 : SW)"))
    options = (
        "--kernels",
        "pack",
        "--kernel",
        "direct_conv",
        "--data",
        "usual",
        "--retries",
        0,
        "--match",
        "Conv",
    )
    results = clfarm.results(RESNET if IS_LONG else network, *options, status=1)
    assert all((result["outcome"] == "fail") == ("strides=2:2" in result["case"]) for result in results)
    failures = [result for result in results if result["outcome"] != "pass"]
    assert len(failures) == (7 if IS_LONG else 1)
    if not IS_LONG:
        assert failures[0]["case"].endswith("/nodes=2/name=left")
        assert failures[0]["message"].endswith("The model has this layer as left, right")
        network.unlink()
        assert (
            "onnx/layer/Conv-11/f32:1x1x3x3+f32:1x1x1x1/strides=2:2"
            in clfarm("shrink", failures[0]["case"]).stdout
        )


@pytest.mark.long
def test_perf_mode_gives_each_layers_share_and_the_sum(clfarm, network):
    clfarm("run", network, "--dim", "batch=2", "--as", "f16", "--mode", "perf")
    lines = clfarm("show").stdout.partition("Weighed by their calls")[2].splitlines()[1:6]
    assert lines[0].split()[0] == "100%" and lines[0].split()[3:] == ["5", "all", "4", "timed", "cases"]
    assert "█" * 12 in lines[1] and any("left: Conv of f16:2x3x12x12+f16:3x3x3x3" in line for line in lines)
    assert 98 <= sum(int(line.split("%")[0]) for line in lines[1:]) <= 102
    clfarm.write("plan.toml", 'sources = ["model.onnx"]\nas = "bf16"\ndim = "batch=3"')
    assert "onnx/layer/Relu-14/bf16:3x3x12x12/name=b" in clfarm("list", "plan.toml").stdout
    assert "must read NAME=VALUE" in clfarm("list", network, "--dim", "batch", status=2).stderr


def test_a_folder_of_test_data_is_a_source(clfarm):
    x = drawn(5, "float32")
    for name, golden in (("right", -x), ("deep/wrong", x), ("lacking", None)):
        folder = saved(
            clfarm.folder / "data" / name, model_of("(float[5] x) => (float[5] y) { y = Neg(x) }")
        ).parent
        (data := folder / "test_data_set_0").mkdir()
        for file, array in (("input_0.pb", x), ("output_0.pb", golden)):
            if array is not None:
                onnx.save_tensor(onnx.numpy_helper.from_array(np.asarray(array)), data / file)
    results = {result["case"]: result for result in clfarm.results("data", "--retries", 0, status=1)}
    outcomes = {case.removeprefix("onnx/data/"): result["outcome"] for case, result in results.items()}
    assert outcomes == {"right": "pass", "deep/wrong": "fail", "lacking": "error"}
    assert "output_0.pb: cannot be read" in results["onnx/data/lacking"]["message"]
    shutil.rmtree(clfarm.folder / "data")
    assert [result["outcome"] for result in clfarm.results("--case", "onnx/data/right")] == ["pass"]


@pytest.mark.parametrize("source", ["onnx", str(RESNET)])
def test_without_the_package_a_source_says_how_to_install_it(monkeypatch, source):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"install clfarm with its extra, as '\.\[onnx\]'"):
        open_source(source, Reading())


@pytest.mark.long
def test_the_node_tests_pass_or_name_what_is_lacking(clfarm):
    clfarm("list", "onnx")
    outcomes = Counter(result["outcome"] for result in clfarm.results("onnx"))
    assert outcomes["pass"] >= 1500 and outcomes.keys() <= {"pass", "unimplemented", "invalid"}
