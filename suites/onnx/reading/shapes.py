"""Walks through a model without running it: it infers each shape, and folds the small constants."""

import math
import warnings
from collections import ChainMap
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from kernels.errors import InputError
from suites.onnx.graph import TYPE_NUMBERS, Numbers, type_name
from suites.onnx.layer import UNKNOWN
from suites.onnx.reading import protos
from suites.onnx.reading.protos import ONNX_ERRORS

_MOST_FOLDED = 4096  # Elements.
_RANDOM = ("Random", "Bernoulli", "Multinomial")
_DEEPEST = 32  # Of functions within functions.


@dataclass(eq=False)
class Tensor:
    type: str = UNKNOWN
    shape: tuple[int, ...] = ()
    is_constant: bool = False
    values: onnx.TensorProto | None = None  # Of a small constant.
    source: "Step | None" = None
    users: list["Step | None"] = field(default_factory=list)  # None stands for the model's caller.

    @property
    def proto(self) -> onnx.TypeProto:
        return helper.make_tensor_type_proto(TYPE_NUMBERS.get(self.type, 0), self.shape)


@dataclass(eq=False)
class Step:
    """A node, with what is known of its tensors."""

    name: str
    operator: str
    version: int
    attributes: dict[str, Numbers | str]
    inputs: list[Tensor | None]
    outputs: list[Tensor]

    @property
    def is_constant(self) -> bool:
        return all(output.is_constant for output in self.outputs)


Scope = MutableMapping[str, Tensor]


def dimension_names(value: onnx.ValueInfoProto) -> dict[int, list[str]]:
    """For each dynamic axis, the terms that add up to its size. One that has no name gets INPUT.AXIS."""
    dims = enumerate(value.type.tensor_type.shape.dim)
    names = {
        axis: dim.dim_param.strip("? ") or f"{value.name}.{axis}" for axis, dim in dims if dim.dim_value < 1
    }
    return {axis: [term.strip() for term in name.split("+")] for axis, name in names.items()}


class Walk:
    def __init__(self, path: Path, model: onnx.ModelProto, dims: Mapping[str, int]) -> None:
        self._path, self._model, self._dims, self._opsets = path, model, dims, protos.opsets_of(model)
        self._functions = {(function.domain, function.name) for function in model.functions}
        self._declared: dict[str, onnx.ValueInfoProto] = {}
        self._depth = 0
        self.steps: list[Step] = []
        inputs = {value.name: self._tensor(value) for value in model.graph.input}
        for output in self._graph(model.graph, inputs):
            output.users.append(None)

    def _tensor(self, value: onnx.ValueInfoProto) -> Tensor:
        described, names = value.type.tensor_type, dimension_names(value)
        terms = (term for terms in names.values() for term in terms)
        if not described.HasField("shape") or not all(
            term.isdecimal() or term in self._dims for term in terms
        ):
            return Tensor()
        sizes = {
            axis: sum(self._dims[t] if t in self._dims else int(t) for t in ts) for axis, ts in names.items()
        }
        shape = tuple(sizes.get(axis, dim.dim_value) for axis, dim in enumerate(described.shape.dim))
        return Tensor(type_name(described.elem_type), shape)

    def _constant(self, tensor: onnx.TensorProto) -> Tensor:
        known = Tensor(type_name(tensor.data_type), tuple(tensor.dims), is_constant=True)
        if min(known.shape, default=0) < 0:
            raise InputError(f"{self._path}: the tensor {tensor.name} has the shape {list(known.shape)}")
        if math.prod(known.shape) <= _MOST_FOLDED:
            try:
                known.values = numpy_helper.from_array(numpy_helper.to_array(tensor, str(self._path.parent)))
            except ONNX_ERRORS as error:
                raise InputError(f"{self._path}: the tensor {tensor.name} is damaged: {error}") from None
        return known

    def _graph(self, graph: onnx.GraphProto, outer: Scope, name: str = "") -> list[Tensor]:
        """The nodes of a function all get the `name` of the node that calls it."""
        scope = ChainMap({tensor.name: self._constant(tensor) for tensor in graph.initializer}, outer)
        self._declared |= {value.name: value for value in (*graph.value_info, *graph.output)}
        for node in graph.node:
            own = str(name or node.name or next(iter(node.output), node.op_type))
            if missing := [each for each in node.input if each and each not in scope]:
                raise InputError(
                    f"{self._path}: node {own} takes {missing[0]}, which no node before it gives"
                )
            try:
                scope.update(zip(node.output, self._outputs(node, own, scope), strict=False))
            except ONNX_ERRORS as error:
                shapes = " and ".join(str(list(scope[each].shape)) for each in node.input if each)
                advice = "; check --dim" if self._dims else ""
                raise InputError(
                    f"{self._path}: node {own} ({node.op_type}), given {shapes}: {error}{advice}"
                ) from None
        return [scope.get(value.name) or Tensor() for value in graph.output]

    def _outputs(self, node: onnx.NodeProto, name: str, scope: Scope) -> Sequence[Tensor]:
        if constant := protos.constant_of(node):
            return [self._constant(constant)]
        operator, inputs = protos.operator_of(node), [scope[each] if each else None for each in node.input]
        if operator == "If":
            return self._branches(node, scope)
        given = {each: scope[each] for each in node.input if each}
        are_known = all(tensor.type != UNKNOWN for tensor in given.values())
        if are_known and not protos.is_lowered(node) and (body := self._body(node, name, given)):
            self._depth += 1
            results = dict(zip(filter(None, node.output), self._graph(body, dict(given), name), strict=True))
            self._depth -= 1
            return [results.get(each) or Tensor() for each in node.output]
        inferred = self._inferred(node, given) if are_known else {}
        outputs = [inferred.get(each) or self._as_declared(each) for each in node.output]
        if are_known and operator in ("Shape", "Size"):
            return [self._constant(_size_or_shape(node, given[node.input[0]].shape))]
        has_graphs = any(each.HasField("g") for each in node.attribute)
        if all(each.is_constant for each in given.values()) and not (
            operator.startswith(_RANDOM) or has_graphs
        ):
            self._fold(node, given, outputs)
        wanted = max((number for number, each in enumerate(node.output, 1) if each), default=0)
        settings = protos.version_of(node, self._opsets), protos.attributes_of(node)
        self.steps.append(step := Step(name, operator, *settings, inputs, outputs[:wanted]))
        for tensor in given.values():
            tensor.users.append(step)
        for output in outputs:
            output.source = step
        return outputs

    def _as_declared(self, name: str) -> Tensor:
        return self._tensor(self._declared[name]) if name in self._declared else Tensor()

    def _branches(self, node: onnx.NodeProto, scope: Scope) -> list[Tensor]:
        """Where the condition depends on the data, both count."""
        graphs, condition = {each.name: each.g for each in node.attribute}, scope[node.input[0]].values
        if condition:
            return self._graph(
                graphs["then_branch" if numpy_helper.to_array(condition).any() else "else_branch"], scope
            )
        pairs = zip(
            self._graph(graphs["then_branch"], scope), self._graph(graphs["else_branch"], scope), strict=True
        )
        return [
            Tensor(a.type, a.shape) if a.shape == b.shape and a.type == b.type else Tensor() for a, b in pairs
        ]

    def _alone(self, node: onnx.NodeProto, given: Mapping[str, Tensor]) -> onnx.ModelProto:
        """A model of that one node."""
        inputs = [helper.make_value_info(name, tensor.proto) for name, tensor in given.items()]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        graph = helper.make_graph([node], "node", inputs, outputs)
        return helper.make_model(
            graph, opset_imports=self._model.opset_import, functions=self._model.functions
        )

    def _body(self, node: onnx.NodeProto, name: str, given: Mapping[str, Tensor]) -> onnx.GraphProto | None:
        schema = protos.schema_of(node, self._opsets)
        is_standard = schema and (schema.has_function or schema.has_context_dependent_function)  # type: ignore[attr-defined]
        if not (is_standard or (node.domain, node.op_type) in self._functions):
            return None
        if self._depth > _DEEPEST:
            raise InputError(f"{self._path}: node {name}: its function calls itself")
        body = protos.inlined(self._alone(node, given)).graph
        return None if list(body.node) == [node] else body

    def _inferred(self, node: onnx.NodeProto, given: Mapping[str, Tensor]) -> dict[str, Tensor]:
        if protos.operator_of(node) == "com.microsoft.MatMulNBits":
            x, columns = given[node.input[0]], helper.get_node_attr_value(node, "N")
            return {node.output[0]: Tensor(x.type, (*x.shape[:-1], columns))}
        if not (schema := protos.schema_of(node, self._opsets)) or any(
            each.HasField("g") for each in node.attribute
        ):
            return {}
        types = {name: tensor.proto for name, tensor in given.items()}
        values = {name: tensor.values for name, tensor in given.items() if tensor.values}
        found = onnx.shape_inference.infer_node_outputs(
            schema, node, types, values, None, list(self._model.opset_import)
        )
        return dict(_with_shapes(found))

    def _fold(self, node: onnx.NodeProto, given: Mapping[str, Tensor], outputs: Sequence[Tensor]) -> None:
        for output in outputs:
            output.is_constant = True
        values = {
            name: numpy_helper.to_array(tensor.values) for name, tensor in given.items() if tensor.values
        }
        are_small = all(each.type != UNKNOWN and math.prod(each.shape) <= _MOST_FOLDED for each in outputs)
        if are_small and len(values) == len(given) and protos.is_lowered(node) and not protos.domain_of(node):
            with warnings.catch_warnings(action="ignore"):
                results = ReferenceEvaluator(self._alone(node, given)).run(None, values)
            for output, result in zip(outputs, results, strict=False):
                output.values = numpy_helper.from_array(np.asarray(result))


def _with_shapes(types: Mapping[str, onnx.TypeProto]) -> Iterable[tuple[str, Tensor]]:
    for name, described in ((name, each.tensor_type) for name, each in types.items()):
        if described.HasField("shape") and all(dim.HasField("dim_value") for dim in described.shape.dim):
            if min(shape := tuple(dim.dim_value for dim in described.shape.dim), default=0) < 0:
                raise ValueError(f"its output would have the shape {list(shape)}")
            yield name, Tensor(type_name(described.elem_type), shape)


def _size_or_shape(node: onnx.NodeProto, shape: tuple[int, ...]) -> onnx.TensorProto:
    ends = {attribute.name: attribute.i for attribute in node.attribute}
    numbers = math.prod(shape) if node.op_type == "Size" else shape[ends.get("start") : ends.get("end")]
    return numpy_helper.from_array(np.array(numbers, np.int64))
