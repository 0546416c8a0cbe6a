"""Takes a model apart into its distinct layers."""

import logging
import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import onnx
from msgspec.structs import replace
from onnx import numpy_helper

from kernels.errors import InputError, Invalid, Unimplemented, unknown
from suites.graph.backends import PlanningBackend
from suites.model.case import Entry
from suites.model.source import Listed, Source
from suites.onnx.case import LayerCase
from suites.onnx.graph import TYPE_NUMBERS, Numbers, has_type
from suites.onnx.layer import Input, Layer
from suites.onnx.reading.files import load_model
from suites.onnx.reading.fusion import with_fusions
from suites.onnx.reading.protos import shortest
from suites.onnx.reading.shapes import Step, Tensor, Walk, dimension_names
from suites.onnx.runner import call_of, results_of

_MOST_VALUES = 64  # Of an input that may steer its operator.
_MOST_ELEMENTS = 2**32
_log = logging.getLogger(__name__)


def layers_of(path: Path, dims: Mapping[str, int], float_type: str | None) -> Source:
    model = load_model(path)
    dynamic = _dynamic_dimensions(model.graph)
    for name in dims.keys() - dynamic:
        why = unknown("dimension", name, dynamic) if dynamic else "it has no dynamic dimension"
        raise InputError(f"{path}: --dim {name}: {why}")
    if assumed := [name for name in dynamic if name not in dims]:
        _log.info("%s: taken as 1: %s. --dim %s=N gives another size", path, ", ".join(assumed), assumed[-1])
    names = defaultdict[Layer, list[str]](list)
    for step in with_fusions(Walk(path, model, dict.fromkeys(assumed, 1) | dict(dims)).steps):
        if not step.is_constant and (layer := _computing(_layer_of(path, step), float_type)):
            names[layer].append(step.name)
            if assumed and isinstance(refusal := _tried(layer).refusal, Invalid):
                advice = " ".join(f"--dim {name}=N" for name in assumed)
                raise InputError(f"{path}: node {step.name}: {refusal}; give its sizes, as in {advice}")
    if not names:
        raise InputError(f"{path}: the model computes nothing but constants and shapes")
    cases = (LayerCase(layer, len(nodes), tuple(dict.fromkeys(nodes))) for layer, nodes in names.items())
    return Listed([Entry(case, data=case.data) for case in cases])


def _dynamic_dimensions(graph: onnx.GraphProto) -> list[str]:
    weights = {tensor.name for tensor in graph.initializer}
    axes = (
        terms
        for value in graph.input
        if value.name not in weights
        for terms in dimension_names(value).values()
    )
    return list(dict.fromkeys(term for terms in axes for term in terms if not term.isdecimal()))


def _values(tensor: Tensor) -> Numbers | None:
    if not (tensor.values and has_type(tensor.type)) or math.prod(tensor.shape) > _MOST_VALUES:
        return None
    numbers = numpy_helper.to_array(tensor.values).ravel()
    if tensor.type[0] in "su" or tensor.type == "bool":
        return tuple(map(int, numbers))
    return tuple(map(float if tensor.type == "f64" else shortest, numbers))


def _layer_of(path: Path, step: Step) -> Layer:
    for tensor in filter(None, (*step.inputs, *step.outputs)):
        if max((math.prod(tensor.shape), *tensor.shape)) > _MOST_ELEMENTS:
            shape = "x".join(map(str, tensor.shape))
            raise InputError(
                f"{path}: node {step.name} has a tensor of {shape}, past the limit of 2^32 elements"
            )
    inputs = [Input(tensor.type, tensor.shape, _values(tensor)) if tensor else None for tensor in step.inputs]
    while inputs[1:] and not inputs[-1]:
        inputs.pop()
    # A convolution's filter has that shape anyway.
    attributes = (
        item for item in step.attributes.items() if item[0] != "kernel_shape" or "Conv" not in step.operator
    )
    return Layer(step.operator, step.version, tuple(inputs or [None]), tuple(attributes), len(step.outputs))


def _computing(layer: Layer, float_type: str | None) -> Layer | None:
    """With the values of only those inputs that steer it. None if it launches nothing, as a Reshape."""
    layer = _with_values(layer, _tried(layer).steering)
    layer = _in_type(layer, float_type) if float_type else layer
    return layer if _tried(layer).has_operations or _tried(layer).refusal else None


class _Trial(NamedTuple):
    steering: Collection[int]  # The inputs whose values were read.
    has_operations: bool = False
    refusal: Invalid | Unimplemented | None = None


@cache
def _tried(layer: Layer) -> _Trial:
    backend, steering = PlanningBackend(), set[int]()
    try:
        steering = (call := call_of(layer, backend)).steering
        results_of(call)
    except (Invalid, Unimplemented) as refusal:
        return _Trial(steering, refusal=refusal)
    return _Trial(steering, bool(backend.operations))


def _with_values(layer: Layer, kept: Collection[int]) -> Layer:
    pairs = enumerate(layer.inputs)
    return replace(
        layer, inputs=tuple(x if not x or n in kept else replace(x, values=None) for n, x in pairs)
    )


def _in_type(layer: Layer, float_type: str) -> Layer:
    """With that type in place of f32."""
    inputs = (
        replace(x, type=float_type) if x and x.type == "f32" and x.values is None else x for x in layer.inputs
    )
    to_f32, to_other = (("to", (TYPE_NUMBERS[name],)) for name in ("f32", float_type))
    attributes = (to_other if attribute == to_f32 else attribute for attribute in layer.attributes)
    return replace(layer, inputs=tuple(inputs), attributes=tuple(attributes))
