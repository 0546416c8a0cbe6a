"""From ONNX's messages to clfarm's graphs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from numpy.typing import NDArray
from onnx import AttributeProto, helper, numpy_helper

from kernels.descriptors.tensor import DataType
from suites.onnx.graph import Array, Graph, Node, Numbers, has_type, type_name
from suites.onnx.lowering.products import PLAIN_ATTENTION
from suites.onnx.reading.files import all_graphs
from suites.onnx.runner import LOWERINGS

Opsets = Mapping[str, int]  # By domain.
# All that the onnx package raises for a message that makes no sense.
ONNX_ERRORS = (
    *(onnx.checker.ValidationError, onnx.shape_inference.InferenceError, onnx.defs.SchemaError),
    *(ValueError, TypeError, KeyError, RuntimeError),
)


def domain_of(named: onnx.NodeProto | onnx.OperatorSetIdProto) -> str:
    return "" if named.domain == "ai.onnx" else named.domain


def opsets_of(model: onnx.ModelProto) -> Opsets:
    return {domain_of(opset): opset.version for opset in model.opset_import}


def operator_of(node: onnx.NodeProto) -> str:
    return ".".join(filter(None, (domain_of(node), node.op_type)))


def schema_of(node: onnx.NodeProto, opsets: Opsets) -> onnx.defs.OpSchema | None:
    place = node.op_type, opsets.get(domain_of(node), 0), domain_of(node)
    return onnx.defs.get_schema(*place) if onnx.defs.has(*place) else None


def is_lowered(node: onnx.NodeProto) -> bool:
    if node.op_type == "Attention":
        has_cache = any(node.input[4:]) or any(node.output[1:])
        return not has_cache and {attribute.name for attribute in node.attribute} <= PLAIN_ATTENTION
    return operator_of(node) in LOWERINGS


def inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """With the nodes of its function in place of each operator that has one and that clfarm lacks."""
    nodes = [node for graph in all_graphs(model.graph) for node in graph.node]
    if not (lacking := {operator_of(node) for node in nodes if not is_lowered(node)} - {"Constant"}):
        return model
    kept = [("", name) for name in LOWERINGS.keys() - lacking]
    return onnx.inliner.inline_selected_functions(model, kept, exclude=True, inline_schema_functions=True)


def array_of(numbers: NDArray[Any]) -> Array:
    name = type_name(helper.np_dtype_to_tensor_dtype(numbers.dtype))
    return Array(
        name, numbers.shape, numbers.astype(DataType(name).numpy_name).tobytes() if has_type(name) else b""
    )


def constant_of(node: onnx.NodeProto) -> onnx.TensorProto | None:
    """What a Constant node gives. None for any other node, and for a sparse constant."""
    if operator_of(node) != "Constant" or not node.attribute or node.attribute[0].name == "sparse_value":
        return None
    name, value = node.attribute[0].name, helper.get_attribute_value(node.attribute[0])
    kind = np.float32 if "float" in name else np.int64 if "int" in name else object
    return value if name == "value" else numpy_helper.from_array(np.array(value, kind))


def attributes_of(node: onnx.NodeProto) -> dict[str, Numbers | str]:
    """A float gets the fewest digits that tell it from every other f32."""
    attributes: dict[str, Numbers | str] = {}
    for each in node.attribute:
        if each.type in (AttributeProto.INT, AttributeProto.INTS):
            attributes[each.name] = tuple(each.ints) if each.type == AttributeProto.INTS else (each.i,)
        elif each.type in (AttributeProto.FLOAT, AttributeProto.FLOATS):
            floats = each.floats if each.type == AttributeProto.FLOATS else [each.f]
            attributes[each.name] = tuple(map(shortest, floats))
        elif each.type == AttributeProto.STRING:
            attributes[each.name] = each.s.decode(errors="replace")
    return dict(sorted(attributes.items()))


def shortest(number: float) -> float:
    return float(str(np.float32(number)))


def version_of(node: onnx.NodeProto, opsets: Opsets) -> int:
    return schema.since_version if (schema := schema_of(node, opsets)) else opsets.get(domain_of(node), 0)


def graph_of(graph: onnx.GraphProto, opsets: Opsets, folder: str = "") -> Graph:
    """Its external data is in that folder."""

    def array(tensor: onnx.TensorProto) -> Array:
        return array_of(numpy_helper.to_array(tensor, folder))

    constants, nodes = {tensor.name: array(tensor) for tensor in graph.initializer}, []
    for node in graph.node:
        if constant := constant_of(node):
            constants[node.output[0]] = array(constant)
            continue
        arrays = {each.name: array(each.t) for each in node.attribute if each.HasField("t")}
        graphs = {
            each.name: graph_of(each.g, opsets, folder) for each in node.attribute if each.HasField("g")
        }
        ends = tuple(node.input), tuple(node.output)
        nodes.append(
            Node(operator_of(node), version_of(node, opsets), *ends, attributes_of(node), arrays, graphs)
        )
    inputs = tuple(value.name for value in graph.input if value.name not in constants)
    return Graph(tuple(nodes), inputs, tuple(value.name for value in graph.output), constants)
