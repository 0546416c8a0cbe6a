"""Small ONNX models from text, and onnxruntime as a second opinion on them."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from kernels.descriptors.tensor import DataType
from suites.graph.backends import ReferenceBackend
from suites.onnx.graph import TYPE_NUMBERS
from suites.onnx.lowering.call import Call, value_of
from suites.onnx.reading.protos import array_of
from suites.onnx.runner import results_of

RESNET = Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"


def model_of(text, opset=21, **weights):
    """`text` is a graph in ONNX's own syntax."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "own": 1]>'
    model = onnx.parser.parse_model(f"{header} model {text}")
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    return model


def saved(folder, model, name="model.onnx"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(model.SerializeToString())
    return folder / name


def drawn(shape, dtype, seed=0):
    """Integers of more than a byte are small enough to be an index along any axis of 2."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "iu":
        low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.itemsize == 1 else (-2, 1)
        return np.asarray(random.integers(low, high, shape, endpoint=True), dtype)
    numbers = random.uniform(-2, 2, shape)
    return np.asarray(numbers > 0 if dtype.kind == "b" else numbers, dtype)


def inputs_of(model):
    types = ((value.name, value.type.tensor_type) for value in model.graph.input)
    return {
        name: drawn(
            [dim.dim_value for dim in each.shape.dim], helper.tensor_dtype_to_np_dtype(each.elem_type), seed
        )
        for seed, (name, each) in enumerate(types)
    }


def by_onnxruntime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def by_references(layer, arrays):
    backend = ReferenceBackend()
    values = [None if array is None else value_of(backend, array_of(array)) for array in arrays]
    return [value.data for value in results_of(Call(layer.node, values, None))[: layer.outputs]]


def _layer_inputs(layer):
    for seed, each in enumerate(layer.inputs):
        dtype = each and ("bool" if each.type == "bool" else DataType(each.type).numpy_name)
        if not each or each.values is not None:
            yield each and np.array(each.values, dtype).reshape(each.shape)
        elif each.type == "s8":  # Without VNNI, onnxruntime's sums of two products saturate at 16 bits.
            yield np.asarray(drawn(each.shape, dtype, seed) // 2)
        elif layer.operator == "Sqrt" or (layer.operator, seed) == ("BatchNormalization", 4):
            yield np.asarray(abs(drawn(each.shape, dtype, seed)))
        else:
            yield drawn(each.shape, dtype, seed)


def _layer_model(layer):
    node, schema = layer.node, onnx.defs.get_schema(layer.operator, layer.version)
    attributes = {
        name: value if isinstance(value, str) or schema.attributes[name].type.name.endswith("S") else value[0]
        for name, value in layer.attributes
    }
    pairs = zip(node.inputs, layer.inputs, strict=True)
    inputs = [helper.make_tensor_value_info(name, TYPE_NUMBERS[x.type], x.shape) for name, x in pairs if x]
    outputs = list(map(helper.make_empty_tensor_value_info, node.outputs))
    nodes = [helper.make_node(layer.operator, node.inputs, node.outputs, **attributes)]
    opsets = [helper.make_opsetid("", max(7, layer.version))]
    return helper.make_model(
        helper.make_graph(nodes, "layer", inputs, outputs), opset_imports=opsets, ir_version=10
    )


def disagreement(layer):
    """Between the references and onnxruntime on random inputs, as a share of an output's largest number."""
    arrays, worst = list(_layer_inputs(layer)), 0.0
    feeds = {name: array for name, array in zip(layer.node.inputs, arrays, strict=True) if name}
    for ours, theirs in zip(
        by_references(layer, arrays), by_onnxruntime(_layer_model(layer), feeds), strict=True
    ):
        assert ours.shape == theirs.shape
        ours, theirs = ours.astype(float), theirs.astype(float)
        worst = max(worst, np.abs(ours - theirs).max(initial=0) / (np.abs(theirs).max(initial=0) or 1))
    return worst
