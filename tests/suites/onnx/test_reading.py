import pytest

from kernels.errors import InputError
from suites.catalog import open_source
from suites.model.source import Reading
from suites.onnx.reading.tests import converted
from tests.support.onnx_models import RESNET, model_of


def test_a_function_that_onnx_cannot_expand_costs_only_its_own_test():
    model = model_of("""(float[2] x) => (float[2] y) { y = own.Single(x, x) }
        <domain: "own", opset_import: ["": 21]> Single(a) => (b) { b = Relu(a) }""")
    assert "cannot expand its functions" in converted(model, []).lack


def test_an_onnx_that_is_too_old_is_refused_with_its_version(monkeypatch):
    monkeypatch.setattr("onnx.__version__", "1.9.1")
    for source in ("onnx", str(RESNET)):
        with pytest.raises(InputError, match=r"needs onnx 1\.24 or later, and this is 1\.9\.1"):
            open_source(source, Reading())
