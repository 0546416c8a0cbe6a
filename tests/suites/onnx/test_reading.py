import pytest
from onnx import TensorProto, helper

from kernels.errors import InputError
from suites.catalog import open_source
from suites.model.source import Reading
from suites.onnx.reading.tests import converted
from tests.support.onnx_models import RESNET


def test_a_function_that_onnx_cannot_expand_costs_only_its_own_test():
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [2]) for name in "xy")
    body = [helper.make_node("Relu", ["a"], ["b"])]
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("mine", 1)]
    function = helper.make_function("mine", "Own", ["a"], ["b"], body, opsets[:1])
    too_many = helper.make_node("Own", ["x", "x"], ["y"], domain="mine")
    model = helper.make_model(
        helper.make_graph([too_many], "graph", [x], [y]), opset_imports=opsets, functions=[function]
    )
    assert "cannot expand its functions" in converted(model, []).lack


def test_an_onnx_that_is_too_old_is_refused_with_its_version(monkeypatch):
    monkeypatch.setattr("onnx.__version__", "1.9.1")
    for source in ("onnx", str(RESNET)):
        with pytest.raises(InputError, match=r"needs onnx 1\.24 or later, and this is 1\.9\.1"):
            open_source(source, Reading())
