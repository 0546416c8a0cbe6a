"""One generated test, whole: it travels to workers and is kept in history."""

import zlib
from enum import StrEnum

import msgspec
from msgspec import Struct

from kernels.errors import InputError
from suites.graph.tensors import Channels

FORMAT = 1  # The first byte of an encoded test.
_MOST_BYTES = 1 << 28

Numbers = list[int | float]


class Life(StrEnum):
    INPUT = "input"
    CONSTANT = "constant"
    OMITTED = "omitted"
    INTERNAL = "internal"
    OUTPUT = "output"
    IGNORED = "ignored"  # An output that is never compared.
    GRAPH = "graph"  # Its value is the position of a graph, for IF and WHILE.


class Operand(Struct, frozen=True, array_like=True):
    name: str
    life: Life
    type: str  # Such as TENSOR_FLOAT32 or INT32.
    shape: tuple[int, ...]
    scale: float = 0.0
    zero: int = 0
    channels: Channels | None = None
    value: Numbers | None = None  # Of a constant.


class Node(Struct, frozen=True, array_like=True):
    operation: str
    inputs: tuple[int, ...]  # Positions among the graph's operands.
    outputs: tuple[int, ...]


class Graph(Struct, frozen=True):
    operands: tuple[Operand, ...]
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
