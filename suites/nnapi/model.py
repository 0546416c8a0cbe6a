"""One generated test, whole: it travels to workers and is kept in history."""

import zlib
from enum import StrEnum

import msgspec
from msgspec import Struct

from kernels.descriptors.tensor import DataType
from kernels.errors import InputError
from suites.graph.tensors import Channels, Codec

FORMAT = 1  # The first byte of an encoded test.
_MOST_BYTES = 1 << 28

Numbers = list[int | float]

OPERAND_TYPES = {
    **dict.fromkeys(("TENSOR_FLOAT32", "FLOAT32"), DataType.F32),
    **dict.fromkeys(("TENSOR_FLOAT16", "FLOAT16"), DataType.F16),
    **dict.fromkeys(("TENSOR_INT32", "INT32", "UINT32", "SUBGRAPH"), DataType.S32),
    **dict.fromkeys(("TENSOR_BOOL8", "BOOL"), DataType.BOOL),
    **dict.fromkeys(("TENSOR_QUANT8_SYMM", "TENSOR_QUANT8_SYMM_PER_CHANNEL"), DataType.S8),
    "TENSOR_QUANT8_ASYMM_SIGNED": DataType.S8,
    "TENSOR_QUANT8_ASYMM": DataType.U8,
    "TENSOR_QUANT16_ASYMM": DataType.U16,
    "TENSOR_QUANT16_SYMM": DataType.S16,
}


class Lifetime(StrEnum):
    INPUT = "input"
    CONSTANT = "constant"
    OMITTED = "omitted"
    INTERNAL = "internal"
    OUTPUT = "output"
    IGNORED = "ignored"  # An output that is never compared.
    GRAPH = "graph"  # Its value is the position of a graph, for IF and WHILE.


class GraphOperand(Struct, frozen=True, array_like=True):
    name: str
    life: Lifetime
    type: str  # Such as TENSOR_FLOAT32 or INT32.
    shape: tuple[int, ...]
    scale: float = 0.0
    zero: int = 0
    channels: Channels | None = None
    value: Numbers | None = None  # Of a constant.

    @property
    def codec(self) -> Codec:
        """An int32 bias gets its scale from its operation. A scale of 0 stands for none."""
        dtype = OPERAND_TYPES[self.type]
        return Codec(dtype, self.scale or 1.0, self.zero) if "QUANT" in self.type else Codec(dtype)


class Node(Struct, frozen=True, array_like=True):
    operation: str
    inputs: tuple[int, ...]  # Positions among the graph's operands.
    outputs: tuple[int, ...]


class Graph(Struct, frozen=True):
    operands: tuple[GraphOperand, ...]
    nodes: tuple[Node, ...]  # Each after those that it reads from.
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class Test(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    generation: str = "q"
    graphs: tuple[Graph, ...] = ()  # The main one first.
    feeds: tuple[dict[int, Numbers], ...] = ()  # Each data set: the inputs, and the golden outputs.
    relaxed: bool = False
    expect_failure: bool = False
    multinomial_tolerance: float | None = None
    unreadable: str | None = None  # It stands for a whole spec, and this says what is wrong with that.

    def encoded(self) -> bytes:
        return bytes([FORMAT]) + zlib.compress(msgspec.msgpack.encode(self), 1)


def decode_test(data: bytes) -> Test:
    if data[:1] != bytes([FORMAT]):
        raise InputError(
            f"the test is not stored in format {FORMAT}, which is the one that this clfarm reads"
        )
    try:
        return msgspec.msgpack.decode(zlib.decompressobj().decompress(data[1:], _MOST_BYTES), type=Test)
    except (zlib.error, msgspec.DecodeError) as error:
        raise InputError(f"the test's data is damaged: {error}") from None
