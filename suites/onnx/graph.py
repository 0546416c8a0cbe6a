"""An ONNX graph and a node test, as they are stored and sent to a worker."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from kernels.descriptors.tensor import OPERAND_TYPES, DataType
from kernels.errors import Unimplemented

FORMAT_VERSION = 1

# By ONNX's numbers for them. Those that clfarm has are named as in `DataType`.
TYPE_NAMES = dict(
    enumerate(
        "undefined f32 u8 s8 u16 s16 s32 s64 string bool f16 f64 u32 u64 complex64 complex128 bf16 "
        "f8_e4m3 f8_e4m3fnuz f8_e5m2 f8_e5m2fnuz u4 s4 f4_e2m1 e8m0 u2 s2".split()
    )
)
TYPE_NUMBERS = {name: number for number, name in TYPE_NAMES.items()}
NARROWED = "int64 ran as int32"

Numbers = tuple[int | float, ...]


def type_name(number: int) -> str:
    return TYPE_NAMES.get(number, f"type{number}")


def has_type(name: str) -> bool:
    return name in (*OPERAND_TYPES, DataType.S64)


def stored_type(name: str) -> DataType:
    """The type in which the device holds such a tensor."""
    if not has_type(name):
        raise Unimplemented(f"clfarm has no type {name}")
    return DataType.S32 if name == DataType.S64 else DataType(name)


class Array(Struct, frozen=True):
    type: str
    shape: tuple[int, ...]
    data: bytes  # As numpy holds it. Empty for a type that clfarm lacks.


class Node(Struct, frozen=True, omit_defaults=True):
    """An input or output that is left out has an empty name."""

    operator: str  # Outside ONNX's own domain it starts with the domain and a dot.
    version: int  # The opset in which the operator last changed.
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Numbers | str] = {}  # One number is held as a list of one.
    arrays: dict[str, Array] = {}
    graphs: dict[str, "Graph"] = {}


class Graph(Struct, frozen=True):
    nodes: tuple[Node, ...] = ()
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    constants: dict[str, Array] = {}

    def all_nodes(self) -> Iterator[Node]:
        """With those of its subgraphs."""
        for node in self.nodes:
            yield node
            for graph in node.graphs.values():
                yield from graph.all_nodes()


class DataSet(Struct, frozen=True):
    inputs: tuple[Array, ...]
    goldens: tuple[Array, ...]


class NodeTest(Struct, frozen=True, kw_only=True):
    version: int = FORMAT_VERSION
    subject: str  # The operator under test, or a word for a test of several.
    graph: Graph = Graph()
    data_sets: tuple[DataSet, ...] = ()
    relative: float = 1e-3  # This and the next are the tolerance of the goldens.
    absolute: float = 1e-7
    lack: str = ""  # Why it is `unimplemented`, where that shows as it is read.
    flaw: str = ""  # Why right results miss its goldens.
    unreadable: str = ""

    def encoded(self) -> bytes:
        return msgspec.msgpack.encode(self)


def decode_test(data: bytes) -> NodeTest:
    if (test := msgspec.msgpack.decode(data, type=NodeTest)).version > FORMAT_VERSION:
        raise ValueError(f"it is stored in format {test.version}, which needs a later clfarm")
    return test
