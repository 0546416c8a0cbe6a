"""Builds a plan from steps on dense arrays. Types and layouts are handled at its two ends."""

import itertools
import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from kernels.descriptors.operation import Operand, Operation
from kernels.descriptors.post_ops import Function, Operator, Unary
from kernels.descriptors.tensor import DataType, Role, Rounding, Tensor, in_groups
from kernels.planning.arguments import Argument
from kernels.planning.index_map import IndexMap, map_of
from kernels.planning.plan import Launch, Plan, Program, number_of

TABLE = "index_maps"  # The buffer that holds all of a plan's tables.
SECOND = len(Operator)  # As in operators.h.
TILE_ROWS, TILE_COLUMNS = 4, 16  # As in contract.cl.
_RUN, _PIECE = 32, 256  # As in stream.cl and fold.cl.
_HEADERS = ("include/codec.h", "include/layout.h", "builtin/steps/operators.h", "builtin/steps/real.h")
_STREAM, _FUNCTIONS, _CONTRACT = "steps/stream.cl", "steps/functions.cl", "steps/contract.cl"
_NIBBLES = "steps/nibbles.cl"
# A header that every program had would put every stored tuning out of date when it changed.
_OWN_HEADERS = {
    _NIBBLES: ["include/nibbles.h"],
    **dict.fromkeys(("grouped_matmul/grouped.cl", "sparse_matmul/sparse.cl"), ("builtin/steps/search.h",)),
}


@cache
def _program(file: str, options: tuple[str, ...]) -> Program:
    return Program((*_HEADERS, *_OWN_HEADERS.get(file, ()), f"builtin/{file}"), options)


class Contraction(NamedTuple):
    """c[batch, row, column] = the sum over terms of a[batch, row, term] * b[batch, term, column].

    Each index map says where the indices of that kind lie in an array. The matrices of b are dense, with
    their rows filled up to whole tiles.
    """

    a: Operand
    a_batches: IndexMap
    a_rows: IndexMap
    a_terms: IndexMap
    b: Operand
    b_batches: IndexMap
    columns: int
    c_batches: IndexMap
    c_rows: IndexMap
    c_column_stride: int
    sums_integers: bool


class PlanBuilder:
    """An array is a dense operand of the type `real`, which is f32, or f64 for a problem that has any.

    A step writes over its first array if that is scratch, unless it is told to `keep` it.
    """

    run = _RUN  # Elements for each work item of stream.cl.

    def __init__(self, operation: Operation | None = None) -> None:
        self.real = DataType.F64 if operation and operation.is_double else DataType.F32
        self._launches: list[Launch] = []
        self._scratch: dict[str, Tensor] = {}
        self._table: list[int] = []

    def plan(self) -> Plan:
        return Plan(tuple(self._launches), self._scratch, {TABLE: self._table} if self._table else {})

    def add(self, *launches: Launch) -> None:
        self._launches += launches

    def launch(self, file: str, entry: str, count: int, *arguments: Argument, flops: int = 0) -> None:
        """With a work item for each of `count` things, which is the kernel's first argument."""
        self._launch(file, "", entry, count, count, *arguments, flops=flops)

    def _launch(
        self, file: str, define: str, entry: str, items: int, *arguments: Argument, flops: int = 0
    ) -> None:
        if items:
            defines = ("DOUBLE" if self.real is DataType.F64 else "", define)
            options = tuple(f"-D{name}" for name in defines if name)
            self._launches.append(Launch.over(items, _program(file, options), entry, *arguments, flops=flops))

    def tabled(self, numbers: Sequence[int] | IndexMap) -> int:
        """Where they start in the table."""
        start = len(self._table)
        self._table += numbers.table() if isinstance(numbers, IndexMap) else numbers
        return start

    def new(self, shape: Sequence[int], dtype: DataType | None = None) -> Operand:
        name = f"work{len(self._scratch)}"
        self._scratch[name] = Tensor(Role.SCRATCH, dtype or self.real, ("",) * len(shape), tuple(shape))
        return Operand(name, self._scratch[name])

    def read(self, operand: Operand, shape: Sequence[int] | None = None) -> Operand:
        """The numbers that an operand stands for, as an array."""
        shape = tuple(shape or operand.shape)
        array = self._unpacked(Operand(operand.name, operand.tensor))
        if array.dtype is not self.real or not operand.tensor.is_dense or shape != operand.shape:
            array = self.weighted(array, 1.0, shape)
        for operator, side in ((Operator.SUB, operand.zero), (Operator.MUL, operand.scale)):
            array = self.combine(array, operator, side) if side else array
        return array

    def weighted(self, operand: Operand, weight: float, shape: Sequence[int]) -> Operand:
        array = self.new(shape)
        self._combine(array, array, SECOND, operand, weight, 0.0, array)
        return array

    def combine(
        self,
        array: Operand,
        operator: Operator,
        operand: Operand,
        *,
        condition: Operand | None = None,
        scale: float = 1.0,
        zero: float = 0.0,
        keep: bool = False,
    ) -> Operand:
        operand = self.read(operand) if operand.scale or operand.zero else operand
        chosen = self.read(condition, array.shape) if condition else array
        out = self._target(array, keep)
        self._combine(out, array, number_of(operator), operand, scale, zero, chosen)
        return out

    def apply(self, array: Operand, step: Unary, *, root: bool = False, keep: bool = False) -> Operand:
        out = self._target(array, keep)
        parameters = number_of(step.function), float(step.alpha), float(step.beta), int(root)
        self.launch(_FUNCTIONS, "apply", array.elements, out.name, array.name, *parameters)
        return out

    def derive(self, array: Operand, diff: Operand, step: Unary, from_value: bool) -> Operand:
        out = self._target(array)
        parameters = number_of(step.function), int(from_value), float(step.alpha), float(step.beta)
        self.launch(_FUNCTIONS, "derive", array.elements, out.name, array.name, diff.name, *parameters)
        return out

    def fold(
        self,
        array: Operand,
        shape: Sequence[int],
        operator: Operator = Operator.ADD,
        *,
        factor: Operand | None = None,
        mean: bool = False,
    ) -> Operand:
        """A new array, in which each element folds its group. A sum may be of products with `factor`."""
        divisor = max(1, array.elements // max(1, math.prod(shape))) if mean else 1
        stages = _stages(*in_groups(array.shape, shape))
        for number, (outer, length, inner) in enumerate(stages, 1):
            count = outer * max(1, -(-length // _PIECE)) * inner
            out = self.new((count,))
            self.launch(
                *("steps/fold.cl", "fold", count, length, inner, out.name, array.name, number_of(operator)),
                *((factor or array).name, int(factor is not None), divisor if number == len(stages) else 1),
            )
            array, factor = out, None
        return array.reshaped(*shape)

    def contract(self, step: Contraction) -> Operand:
        """Gives c."""
        batches, rows, terms = step.c_batches.elements, step.c_rows.elements, self.listed(step.a_terms)
        c = self.new((batches * rows * step.columns,))
        tiles = batches * -(-rows // TILE_ROWS) * -(-step.columns // TILE_COLUMNS)
        self._launch(
            *(_CONTRACT, "INTEGERS" if step.sums_integers else "", "contract", tiles),
            *(batches, rows, step.columns, terms.elements, TABLE),
            *(step.a.name, self.tabled(step.a_batches), self.tabled(step.a_rows), terms.name),
            *(step.b.name, self.tabled(step.b_batches)),
            *(c.name, self.tabled(step.c_batches), self.tabled(step.c_rows), step.c_column_stride),
            flops=2 * tiles * TILE_ROWS * TILE_COLUMNS * terms.elements,
        )
        return c

    def listed(self, places: IndexMap) -> Operand:
        """The map written out, for a loop that cannot afford its divisions."""
        out = self.new((places.elements,), DataType.S32)
        self.launch(_CONTRACT, "list_places", places.elements, TABLE, self.tabled(places), out.name)
        return out

    def store(self, array: Operand, operand: Operand, rounding: Rounding = Rounding.NEAREST_EVEN) -> None:
        """As it is, in the operand's type and layout."""
        if operand.dtype.bits == 4:  # A byte may be half padding, so all are read, and all written again.
            assert rounding is Rounding.NEAREST_EVEN
            self.store(array, numbers := self._unpacked(operand))
            how = operand.tensor.places, number_of(operand.dtype)
            self.launch(_NIBBLES, "pack", operand.tensor.nbytes, *how, numbers.name, operand.name)
            return
        if operand.tensor.blocks and operand.tensor.places > operand.elements:
            self.clear(operand)
        self.scatter(array, operand, map_of(operand.tensor, operand.shape), rounding)

    def scatter(
        self, array: Operand, operand: Operand, places: IndexMap, rounding: Rounding = Rounding.NEAREST_EVEN
    ) -> None:
        how = number_of(operand.dtype), int(operand.dtype.is_rounded), number_of(rounding)
        self._stream("store", places, array.name, operand.name, *how)

    def clear(self, operand: Operand) -> None:
        elements = operand.tensor.places
        self._launch_runs("clear", -(-elements // self.run), elements, operand.dtype.size, operand.name)

    def _unpacked(self, operand: Operand) -> Operand:
        """An operand of 4 bits as one of the type `real`, in the same layout. Any other as it is."""
        if operand.dtype.bits != 4:
            return operand
        numbers, dtype = self.new((operand.tensor.places,)), number_of(operand.dtype)
        self.launch(_NIBBLES, "unpack", numbers.elements, dtype, operand.name, numbers.name)
        return Operand(numbers.name, replace(operand.tensor, role=Role.SCRATCH, dtype=self.real))

    def _target(self, array: Operand, keep: bool = False) -> Operand:
        return self.new(array.shape) if keep or array.name not in self._scratch else array

    def _combine(
        self, out: Operand, a: Operand, operator: int, b: Operand, scale: float, zero: float, where: Operand
    ) -> None:
        if out.elements:
            b = self._unpacked(b)
            tensor = b.name, number_of(b.dtype), float(scale), float(zero)
            places = map_of(b.tensor, out.shape)
            self._stream("combine", places, out.name, a.name, operator, *tensor, where.name)

    def _stream(self, entry: str, places: IndexMap, *arguments: Argument) -> None:
        rows, length, step = places.in_rows()
        where = rows.elements, length, step, TABLE, self.tabled(rows)
        self._launch_runs(entry, rows.elements * -(-length // self.run), *where, *arguments)

    def _launch_runs(self, entry: str, runs: int, *arguments: Argument) -> None:
        self._launch(_STREAM, "" if self.run == _RUN else f"RUN={self.run}", entry, runs, *arguments)


def linear(alpha: float, beta: float = 0.0) -> Unary:
    return Unary(Function.LINEAR, alpha, beta)


def _stages(shape: Sequence[int], folded: Sequence[int]) -> list[tuple[int, int, int]]:
    """The outer size, length and inner size of each launch. Neighbouring axes go together."""
    axes = [(size != kept, size) for size, kept in zip(shape, folded, strict=True) if size != 1]
    grouped = itertools.groupby(axes, lambda axis: axis[0])
    runs = [(folds, math.prod(size for _, size in run)) for folds, run in grouped]
    stages, inner = [], 1
    while runs:
        folds, length = runs.pop()
        if not folds:
            inner *= length
        while folds and length != 1:
            stages.append((math.prod(size for _, size in runs), length, inner))
            length = max(1, -(-length // _PIECE))
    return stages or [(1, 1, inner)]
