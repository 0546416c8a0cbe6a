from onnx import TensorProto, helper

from suites.onnx.reading.tests import converted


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
