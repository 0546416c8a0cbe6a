"""A manifest and an empty kernel for one problem, from which a user's own can grow."""

import json
import textwrap
from typing import NamedTuple

from kernels.descriptors.operation import Operation
from kernels.descriptors.tensor import DataType
from kernels.packs.names import C_TYPES
from kernels.planning.kernel import ANY_TENSOR


class Starter(NamedTuple):
    name: str  # Of the kernel, of its entry, and with .cl of its file.
    manifest: str
    source: str


def starter_for(operation: Operation) -> Starter:
    name, schema, tensors = f"my_{operation.name}", operation.schema, operation.tensors
    result = schema.result if schema.result in tensors else list(tensors)[-1]
    sizes = {size: value for size, value in operation.sizes().items() if not isinstance(value, str)}
    others = {
        tensor: [tensors[tensor].dtype]
        for tensor in tensors
        if tensors[tensor].dtype is not (schema.flat.tensors[tensor].dtype or tensors[result].dtype)
    }
    types = {ANY_TENSOR: [tensors[result].dtype], **others}
    keys = {
        "name": f'"{name}"',
        "op": f'"{operation.name}"',
        "source": f'"{name}.cl"',
        "entry": f'"{name}"',
        "types": _inline_table(types) if others else json.dumps(types[ANY_TENSOR]),
        "features": json.dumps(sorted(operation.features)),
        "args": json.dumps([*tensors, *sizes]),
        "global": json.dumps([f"{result}_elements"]),
    }
    manifest = "".join(("[[kernel]]\n", *(f"{key} = {value}\n" for key, value in keys.items())))
    pointers = [
        f"__global {'const ' if operand.is_input else ''}{C_TYPES[operand.dtype]} *{operand.name}"
        for operand in operation.buffers
    ]
    scalars = [f"const {type(value).__name__} {size}" for size, value in sizes.items()]
    head, body = f"__kernel void {name}(", f"const int i = get_global_id(0);  // An element of {result}."
    return Starter(name, manifest, f"{_wrapped(head, pointers + scalars)})\n{{\n    {body}\n}}\n")


def _inline_table(table: dict[str, list[DataType]]) -> str:
    return "{ " + ", ".join(f"{json.dumps(key)} = {json.dumps(value)}" for key, value in table.items()) + " }"


def _wrapped(head: str, parameters: list[str]) -> str:
    """No line breaks within a parameter."""
    joined = ", ".join(parameter.replace(" ", "\0") for parameter in parameters)
    lines = textwrap.fill(joined, 100, initial_indent=head, subsequent_indent=" " * len(head))
    return lines.replace("\0", " ")
