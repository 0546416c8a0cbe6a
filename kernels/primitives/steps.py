"""Builds a plan from steps on dense arrays. Types, layouts and attributes sit at its two ends."""

import itertools
import math
from collections.abc import Sequence
from functools import cache

from kernels.descriptors.primitives.base import Apply, Combine, Function, Operator, Port, Primitive
from kernels.descriptors.tensor import DataType, Role, Rounding, Tensor
from kernels.planning.plan import Argument, Launch, Plan, Program, number_of
from kernels.primitives.walks import Walk, through

_RUN, _PIECE = 32, 256  # As in stream.cl and fold.cl.
_SECOND = len(Operator)
TABLE = "walks"


@cache
def _program(file: str, options: tuple[str, ...]) -> Program:
    return Program(("codec.h", "primitives/real.h", f"primitives/{file}"), options)


class Steps:
    """An array is a dense port of the type `real`.

    A step writes over its first array if that is scratch, unless told to `keep` it.
    """

    run = _RUN  # Elements for each work item of stream.cl.

    def __init__(self, primitive: Primitive | None = None) -> None:
        self.real = DataType.F64 if primitive and primitive.is_double else DataType.F32
        self._launches: list[Launch] = []
        self._scratch: dict[str, Tensor] = {}
        self._table: list[int] = []

    def plan(self) -> Plan:
        return Plan(tuple(self._launches), self._scratch, {TABLE: self._table} if self._table else {})

    def launch(self, file: str, entry: str, items: int, *arguments: Argument, whole: bool = False) -> None:
        if items:
            options = ("-DDOUBLE",) * (self.real is DataType.F64) + ("-DWHOLE",) * whole
            options += (f"-DRUN={self.run}",) * (file == "stream.cl" and self.run != _RUN)
            self._launches.append(Launch.over(items, _program(file, options), entry, *arguments))

    def tabled(self, numbers: Sequence[int] | Walk) -> int:
        """Where they start in the table."""
        start = len(self._table)
        self._table += numbers.table() if isinstance(numbers, Walk) else numbers
        return start

    def new(self, shape: Sequence[int], dtype: DataType | None = None) -> Port:
        name = f"work{len(self._scratch)}"
        self._scratch[name] = Tensor(Role.SCRATCH, dtype or self.real, ("",) * len(shape), tuple(shape))
        return Port(name, self._scratch[name])

    def read(self, port: Port, shape: Sequence[int] | None = None) -> Port:
        """The numbers that a port stands for, as an array."""
        shape = tuple(shape or port.shape)
        array = Port(port.name, port.tensor)
        if port.dtype is not self.real or not port.tensor.is_dense or shape != port.shape:
            array = self.new(shape)
            self._combine(array, array, _SECOND, port)
        for operator, side in ((Operator.SUB, port.zero), (Operator.MUL, port.scale)):
            array = self.combine(array, operator, side) if side else array
        return array

    def weighted(self, port: Port, weight: float) -> Port:
        array = self.new(port.shape)
        self._combine(array, array, _SECOND, port, weight)
        return array

    def combine(
        self,
        array: Port,
        operator: Operator,
        operand: Port,
        *,
        condition: Port | None = None,
        scale: float = 1.0,
        zero: float = 0.0,
        keep: bool = False,
    ) -> Port:
        operand = self.read(operand) if operand.scale or operand.zero else operand
        chosen = self.read(condition, array.shape).name if condition else None
        out = self._target(array, keep)
        self._combine(out, array, number_of(operator), operand, scale, zero, chosen)
        return out

    def apply(self, array: Port, step: Apply, *, root: bool = False, keep: bool = False) -> Port:
        out, count = self._target(array, keep), array.tensor.elements
        parameters = number_of(step.function), float(step.alpha), float(step.beta), int(root)
        self.launch("functions.cl", "apply", count, count, out.name, array.name, *parameters)
        return out

    def derive(self, array: Port, diff: Port, step: Apply, from_value: bool) -> Port:
        out, count = self._target(array), array.tensor.elements
        parameters = number_of(step.function), int(from_value), float(step.alpha), float(step.beta)
        self.launch("functions.cl", "derive", count, count, out.name, array.name, diff.name, *parameters)
        return out

    def fold(
        self,
        array: Port,
        shape: Sequence[int],
        operator: Operator = Operator.ADD,
        *,
        factor: Port | None = None,
        mean: bool = False,
    ) -> Port:
        """A new array, folded along the axes where `shape` has 1. A sum may be of products with `factor`."""
        divisor = max(1, array.tensor.elements // max(1, math.prod(shape))) if mean else 1
        stages = _stages(array.shape, shape)
        for number, (outer, length, inner) in enumerate(stages, 1):
            count = outer * max(1, -(-length // _PIECE)) * inner
            out = self.new((count,))
            self.launch(
                *("fold.cl", "fold", count, count, length, inner, out.name, array.name, number_of(operator)),
                *((factor or array).name, int(factor is not None), divisor if number == len(stages) else 1),
            )
            array, factor = out, None
        return array.reshaped(*shape)

    def store(self, array: Port, port: Port, rounding: Rounding = Rounding.NEAREST_EVEN) -> None:
        """As it is, in the port's type and layout."""
        if port.tensor.blocks and port.tensor.nbytes > port.tensor.elements * port.dtype.size:
            self.clear(port)
        self.scatter(array, port, through(port.tensor, port.shape), rounding)

    def scatter(
        self, array: Port, port: Port, walk: Walk, rounding: Rounding = Rounding.NEAREST_EVEN
    ) -> None:
        how = number_of(port.dtype), int(port.dtype.is_integer), number_of(rounding)
        self._stream("store", walk, array.name, port.name, *how)

    def clear(self, port: Port) -> None:
        elements = port.tensor.nbytes // port.dtype.size
        self.launch("stream.cl", "clear", -(-elements // self.run), elements, port.dtype.size, port.name)

    def finish(self, array: Port, primitive: Primitive) -> None:
        """From what the primitive computed to its stored result."""
        result = primitive.result
        array = array.reshaped(*result.shape)
        for step in primitive.post_ops:
            if isinstance(step, Apply):
                array = self.apply(array, step)
            elif isinstance(step, Combine):
                array = self.combine(array, step.operator, step.operand, condition=step.condition)
            else:
                before = Port(result.name, result.tensor.of_type(step.dtype))
                array = self.combine(array, Operator.ADD, before, scale=step.scale, zero=step.zero)
        for operator, side in ((Operator.DIV, result.scale), (Operator.ADD, result.zero)):
            array = self.combine(array, operator, side) if side else array
        self.store(array, result, primitive.rounding)

    def _target(self, array: Port, keep: bool = False) -> Port:
        return self.new(array.shape) if keep or array.name not in self._scratch else array

    def _combine(
        self,
        out: Port,
        left: Port,
        operator: int,
        operand: Port,
        scale: float = 1.0,
        zero: float = 0.0,
        condition: str | None = None,
    ) -> None:
        if out.tensor.elements:
            tensor = operand.name, number_of(operand.dtype), float(scale), float(zero)
            walk = through(operand.tensor, out.shape)
            self._stream("combine", walk, out.name, left.name, operator, *tensor, condition or left.name)

    def _stream(self, entry: str, walk: Walk, *arguments: Argument) -> None:
        rows, length, step = walk.in_rows()
        where = rows.elements, length, step, TABLE, self.tabled(rows)
        self.launch("stream.cl", entry, rows.elements * -(-length // self.run), *where, *arguments)


def linear(alpha: float, beta: float = 0.0) -> Apply:
    return Apply(Function.LINEAR, alpha, beta)


def _stages(shape: Sequence[int], folded: Sequence[int]) -> list[tuple[int, int, int]]:
    """The outer size, length and inner size of each launch. Neighbouring axes go together."""
    axes = [(size != kept, size) for size, kept in zip(shape, folded, strict=True) if size != 1]
    runs = [
        (folds, math.prod(size for _, size in run)) for folds, run in itertools.groupby(axes, lambda a: a[0])
    ]
    stages, inner = [], 1
    while runs:
        folds, length = runs.pop()
        if not folds:
            inner *= length
        while folds and length != 1:
            stages.append((math.prod(size for _, size in runs), length, inner))
            length = max(1, -(-length // _PIECE))
    return stages or [(1, 1, inner)]
