"""The names that a manifest may use for an operation, and their values for one problem."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial

from kernels.descriptors.fused import FusedOperation
from kernels.descriptors.operation import Operand, Operation, Size
from kernels.descriptors.tensor import NIBBLE_TYPES, DataType, Role, Tensor
from kernels.planning.index_map import map_of

C_TYPES = {
    **dict.fromkeys((DataType.U8, DataType.BOOL, DataType.F8_E5M2, DataType.F8_E4M3, DataType.E8M0), "uchar"),
    **dict.fromkeys(NIBBLE_TYPES, "uchar"),
    **dict.fromkeys((DataType.U16, DataType.BF16), "ushort"),
    DataType.F32: "float",
    DataType.F16: "half",
    DataType.F64: "double",
    DataType.S32: "int",
    DataType.S16: "short",
    DataType.S8: "char",
}
_ABSENT = Tensor(Role.INPUT, DataType.F32, ("",), (0,))
_LAYOUT = "_layout"

# What a formula may ask of any tensor. Each name has the tensor's in place of the {}.
_OF_A_TENSOR: dict[str, Callable[[Tensor], Size]] = {
    "has_{}": lambda tensor: int(tensor is not _ABSENT),
    "{}_type": lambda tensor: tensor.dtype,
    "{}_ctype": lambda tensor: C_TYPES[tensor.dtype],
    "{}_offset": lambda tensor: tensor.start,
    "{}_elements": lambda tensor: tensor.elements,
}


def _stride(axis: str, tensor: Tensor) -> int:
    return tensor.steps[tensor.axes.index(axis)] if axis in tensor.axes else 0


@cache
def _tensor_names(kind: type[Operation]) -> dict[str, tuple[str, Callable[[Tensor], Size]]]:
    """Each name, with its tensor and the function that gives its value."""
    names: dict[str, tuple[str, Callable[[Tensor], Size]]] = {}
    for tensor, spec in kind.schema.flat.tensors.items():
        names |= {pattern.format(tensor): (tensor, value) for pattern, value in _OF_A_TENSOR.items()}
        names |= {f"{tensor}_{axis}_stride": (tensor, partial(_stride, axis)) for axis in spec.axes}
    return names


@cache
def _feature_names(kind: type[Operation]) -> dict[str, str]:
    """`has_post_op_relu` stands for post-op:relu, and so on."""
    return {"has_" + re.sub(r"\W", "_", feature): feature for feature in kind.schema.flat.features}


def number_names(kind: type[Operation]) -> list[str]:
    """Those that formulas may use."""
    return [*kind.schema.flat.sizes, *_tensor_names(kind) | _feature_names(kind)]


def buffer_names(kind: type[Operation]) -> list[str]:
    """Those that a kernel takes as pointers: tensors, tables, and each tensor's layout table."""
    schema = kind.schema.flat
    return [*schema.tensors, *schema.tables, *(tensor + _LAYOUT for tensor in schema.tensors)]


class Values(Mapping[str, Size]):
    """Of one problem, with a kernel's tunables.

    An absent tensor counts as f32, with no elements and no strides.
    """

    def __init__(self, operation: Operation, tunables: Mapping[str, Size]) -> None:
        self._operation, self._tensor_names = operation, _tensor_names(type(operation))
        self._numbers = {**operation.sizes(), **tunables}
        self.operands = {operand.alias or operand.name: operand for operand in operation.buffers}

    def __getitem__(self, name: str) -> Size:
        if name in self._numbers:
            return self._numbers[name]
        if name in self._tensor_names:
            tensor, value = self._tensor_names[name]
            return value(self.operands[tensor].tensor if tensor in self.operands else _ABSENT)
        if feature := _feature_names(type(self._operation)).get(name):
            return int(feature in self._operation.features)
        return self._shared_sizes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys((*self._numbers, *number_names(type(self._operation)))))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    @cached_property
    def _shared_sizes(self) -> dict[str, Size]:
        return self._operation.shared_sizes() if isinstance(self._operation, FusedOperation) else {}

    def table(self, name: str) -> Sequence[int] | None:
        """None if the name is a tensor's, or that of an absent tensor's layout."""
        if name in self._operation.schema.flat.tables:
            return self._operation.table(name)
        operand = self.operands.get(name.removesuffix(_LAYOUT)) if name.endswith(_LAYOUT) else None
        return map_of(operand.tensor, self._indexed_as(operand)).table() if operand else None

    def _indexed_as(self, operand: Operand) -> tuple[int, ...]:
        """The shape in which a kernel counts its elements: a broadcast tensor's is that of what it covers."""
        for owner in self.operands.values():
            if operand in (owner.scale, owner.zero):
                return self._indexed_as(owner)
        op = self._operation
        spec = op.schema.flat.tensors[operand.alias or operand.name]
        return (op.result if spec.is_broadcast and isinstance(op, FusedOperation) else operand).shape
