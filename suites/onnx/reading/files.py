"""Loads a model's file, without its external data, and refuses one that is damaged or reaches elsewhere."""

from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from kernels.errors import InputError

_MOST_BYTES = 2**31 - 1  # Protobuf can hold no more. A larger model keeps its weights in external data.
_MOST_NODES = 200_000


def load_model(path: Path) -> onnx.ModelProto:
    if (size := path.stat().st_size) > _MOST_BYTES:
        raise InputError(f"{path}: it has {size:,} bytes, and a model's own file has at most {_MOST_BYTES:,}")
    try:
        model = onnx.load(path, "protobuf", load_external_data=False)
    except DecodeError:
        raise InputError(
            f"{path}: it is no ONNX model, or it is damaged, cut short or only a pointer of Git LFS"
        ) from None
    if not (model.graph.output and model.opset_import):
        raise InputError(f"{path}: it is no ONNX model, or it is cut short: it lacks a graph or an opset")
    graphs = list(all_graphs(model.graph))
    if (nodes := sum(len(graph.node) for graph in graphs)) > _MOST_NODES:
        raise InputError(f"{path}: it has {nodes:,} nodes, past the limit of {_MOST_NODES:,}")
    nodes_of_all = (node for owner in (*graphs, *model.functions) for node in owner.node)
    attributes = (attribute.t for node in nodes_of_all for attribute in node.attribute)
    for tensor in (*(each for graph in graphs for each in graph.initializer), *attributes):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            _check_external(path, tensor)
    return model


def all_graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_graphs(attribute.g)


def _check_external(path: Path, tensor: onnx.TensorProto) -> None:
    fields = {entry.key: entry.value for entry in tensor.external_data}
    location, folder = fields.get("location", ""), path.absolute().parent.resolve()
    where = f"{path}: the tensor {tensor.name} has its data in {location!r}"
    if "\0" in location or not (file := (folder / location).resolve()).is_relative_to(folder):
        raise InputError(f"{where}, which leads out of the model's folder; copy both into one, without links")
    if not file.is_file():
        raise InputError(f"{where}, and there is no such file beside the model")
    offset, length = fields.get("offset", "0"), fields.get("length", "0")
    if not all(text.isascii() and text.isdigit() and len(text) < 20 for text in (offset, length)):
        raise InputError(f"{where}, at an offset or with a length that is no count of bytes")
    if int(offset) + int(length) > (size := file.stat().st_size):
        raise InputError(f"{where}, up to byte {int(offset) + int(length):,}, and that file has {size:,}")
