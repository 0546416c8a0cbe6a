"""One operation of a graph, with its arguments as they are at run time."""

import math
from collections.abc import Callable, Sequence

from kernels.descriptors.operation import require
from kernels.descriptors.tensor import DataType
from suites.graph.backends import Backend
from suites.graph.builder import GraphBuilder, Value
from suites.graph.lowering import UNLIMITED, Limits
from suites.graph.tensors import Codec
from suites.nnapi.model import Operand

_TYPES = {
    **dict.fromkeys(("TENSOR_FLOAT32", "FLOAT32"), DataType.F32),
    **dict.fromkeys(("TENSOR_FLOAT16", "FLOAT16"), DataType.F16),
    **dict.fromkeys(("TENSOR_INT32", "INT32", "UINT32", "SUBGRAPH"), DataType.S32),
    **dict.fromkeys(("TENSOR_BOOL8", "BOOL"), DataType.BOOL),
    **dict.fromkeys(
        ("TENSOR_QUANT8_ASYMM_SIGNED", "TENSOR_QUANT8_SYMM", "TENSOR_QUANT8_SYMM_PER_CHANNEL"), DataType.S8
    ),
    "TENSOR_QUANT8_ASYMM": DataType.U8,
    "TENSOR_QUANT16_ASYMM": DataType.U16,
    "TENSOR_QUANT16_SYMM": DataType.S16,
}
# By the code of a fused activation.
LIMITS = (UNLIMITED, (0.0, math.inf), (-1.0, 1.0), (0.0, 6.0))


def codec_of(operand: Operand) -> Codec:
    """An int32 bias gets its scale from its operation. A scale of 0 stands for none."""
    if "QUANT" not in operand.type:
        return Codec(_TYPES[operand.type])
    return Codec(_TYPES[operand.type], operand.scale or 1.0, operand.zero)


class Call(GraphBuilder):
    """Reading an argument's numbers on the host is for shapes and options, never for results."""

    def __init__(
        self,
        backend: Backend,
        inputs: Sequence[Value | None],
        outputs: Sequence[Operand],
        invoke: Callable[[int, Sequence[Value | None]], list[Value]],
    ) -> None:
        super().__init__(backend)
        self.inputs, self.outputs = inputs, outputs
        self.invoke = invoke  # Runs another graph of the test.

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, index: int) -> Value:
        value = self.inputs[index] if index < len(self) else None
        require(value is not None, f"input {index} is missing")
        assert value is not None
        return value

    def takes(self, *counts: int) -> None:
        require(len(self) in counts, f"it takes {' or '.join(map(str, counts))} inputs, not {len(self)}")

    def optional(self, index: int) -> Value | None:
        value = self.inputs[index] if index < len(self) else None
        return value if value is not None and value.data.size else None

    def integers(self, index: int) -> list[int]:
        require(self[index].codec.dtype.is_integer, f"input {index} must be whole numbers")
        return [int(number) for number in self[index].data.flat]

    def real(self, index: int, default: float | None = None) -> float:
        if default is not None and self.optional(index) is None:
            return default
        require(self[index].data.size == 1, f"input {index} must be one number")
        return float(self[index].data.flat[0])

    def integer(self, index: int, default: int | None = None) -> int:
        number = self.real(index, default)
        require(math.isfinite(number) and number == int(number), f"input {index} must be a whole number")
        return int(number)

    def flag(self, index: int) -> bool:
        return bool(self.real(index, 0))

    def is_flag(self, index: int) -> bool:
        return index < len(self) and self[index].codec.dtype is DataType.BOOL

    def layout(self, index: int) -> str:
        return "nchw" if self.flag(index) else "nhwc"

    def limits(self, index: int) -> Limits:
        require(0 <= (code := self.integer(index)) < len(LIMITS), f"there is no fused activation {code}")
        return LIMITS[code]

    def out(self, index: int = 0) -> Codec:
        require(index < len(self.outputs), f"output {index} is missing")
        return codec_of(self.outputs[index])


# Gives the operation's outputs. Where their codecs are not yet the declared ones, the graph sees to that.
Lowering = Callable[[Call], Value | Sequence[Value]]
