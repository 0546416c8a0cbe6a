"""What the ways to compute a product have in common, and how their launches make a plan."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

from msgspec.structs import replace

from kernels.builtin.tuned.product import Matrix, Product, Term, ceil_div
from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.devices import DeviceFacts
from kernels.planning.arguments import Argument
from kernels.planning.plan import Launch, Plan, Program, number_of

Setting = Mapping[str, int]  # A value for each tunable.

SPLITS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128)

_HEADERS = ("include/codec.h", "builtin/tuned/product.h")
_FINISH = Program((*_HEADERS, "builtin/tuned/finish.cl"), ("-DWIDTH=4",))
_PARTIALS = "partial_products"
_GRAIN = 16  # A part's depth is a multiple of it, which keeps every vector aligned.


def tuned_program(file: str, defines: Mapping[str, int], *headers: str) -> Program:
    options = tuple(f"-D{name}={int(value)}" for name, value in defines.items() if name != "SPLITS")
    return Program((*_HEADERS, *headers, f"builtin/{file}"), options)


def local_memory_lack(size: int, device: DeviceFacts, more_room: int = 0) -> str | None:
    if size < (room := max(device.local_memory, more_room)):
        return None
    return f"needs {size:,} bytes of local memory, and the device has {room:,}"


class Dispatch(NamedTuple):
    """One launch of a method, for each matrix and each part of the depth."""

    defines: Mapping[str, int]
    tiles: int
    group_size: int
    arguments: tuple[Argument, ...] = ()  # After those that all methods take.


class Method(ABC):
    name: ClassVar[str]  # Its entry is product_NAME.
    space: ClassVar[Mapping[str, Sequence[int]]]  # The values that each tunable can have.
    terms_at_once: ClassVar[int] = 1

    def arranged(self, product: Product) -> Product:
        """The product or its transpose. The functions below are given that one."""
        return product

    @abstractmethod
    def default(self, product: Product, device: DeviceFacts) -> Setting: ...

    @abstractmethod
    def settings(self, product: Product, device: DeviceFacts) -> Iterator[Setting]:
        """Those that are worth a try."""

    def misfit(self, product: Product, setting: Setting) -> str | None:
        return None

    @abstractmethod
    def local_bytes(self, device: DeviceFacts, setting: Setting) -> int: ...

    def lack(self, device: DeviceFacts, setting: Setting) -> str | None:
        return local_memory_lack(self.local_bytes(device, setting), device)

    @abstractmethod
    def dispatch(self, product: Product, device: DeviceFacts, setting: Setting) -> Dispatch: ...

    def program(self, device: DeviceFacts, defines: Setting) -> Program:
        return tuned_program(f"tuned/{self.name}.cl", defines)

    def plan(self, product: Product, device: DeviceFacts, setting: Setting, table: str = "starts") -> Plan:
        """`table` names the buffer for a batch's starts."""
        tables = {table: tuple(product.starts)} if product.matrices > 1 else {}
        starts = table if tables else None
        size = self.terms_at_once
        passes = [product.terms[first : first + size] for first in range(0, len(product.terms), size)]
        splits = _splits([terms[0].depth for terms in passes], setting.get("SPLITS", 1))
        if len(passes) * splits == 1:
            return Plan((self._launch(product, device, setting, 1, starts),), tables={**tables})

        room = product.matrices * splits * product.rows * product.columns
        launches = []
        for number, terms in enumerate(passes):
            partial = Matrix(_PARTIALS, DataType.F32, number * room, product.columns, 1)
            part = replace(product, terms=terms, c=partial, bias=None)
            launches.append(self._launch(part, device, setting, splits, starts))
        sizes = (product.rows, product.columns, len(passes), splits, product.matrices)
        arguments = (*sizes, starts, int(bool(product.bias)), _PARTIALS, *_results(product))
        launches.append(Launch.over(room // splits, _FINISH, "product_finish", *arguments))
        scratch = {_PARTIALS: Tensor.of(Role.SCRATCH, DataType.F32, element=len(passes) * room)}
        return Plan(tuple(launches), scratch, {**tables})

    def _launch(
        self, product: Product, device: DeviceFacts, setting: Setting, splits: int, starts: str | None
    ) -> Launch:
        defines, tiles, group_size, own = self.dispatch(product, device, setting)
        term = product.terms[0]
        sizes = (product.rows, product.columns, term.depth, splits, _part_depth(term.depth, splits))
        flags = (int(product.c.tensor == _PARTIALS), int(bool(product.bias)))
        lists = (int(bool(term.b.column_places)), term.b.row_places, term.b.column_places)
        return Launch(
            self.program(device, defines),
            f"product_{self.name}",
            (product.matrices * splits * tiles * group_size,),
            (group_size,),
            (*sizes, product.matrices, starts, *flags, *operands(term), *lists, *_results(product), *own),
        )


def _part_depth(depth: int, splits: int) -> int:
    return ceil_div(depth, splits * _GRAIN) * _GRAIN


def _splits(depths: Sequence[int], wanted: int) -> int:
    """The most that leave no part empty."""
    return next(n for n in range(wanted, 0, -1) if all((n - 1) * _part_depth(d, n) < d for d in depths))


def _fields(matrix: Matrix | None) -> tuple[Argument, ...]:
    if matrix is None:
        return None, 0, 0, 0, 0
    return matrix.tensor, number_of(matrix.dtype), matrix.at, matrix.down, matrix.across


def operands(term: Term | None) -> tuple[Argument, ...]:
    """As two of product.h's OPERAND."""
    return (*_fields(term.a), *_fields(term.b.transposed())) if term else _fields(None) * 2


def _results(product: Product) -> tuple[Argument, ...]:
    places = product.c.column_places
    return *_fields(product.bias), *_fields(product.c), int(bool(places)), places


def splits_up_to(most: float) -> int:
    return max(n for n in SPLITS if n <= max(1, most))
