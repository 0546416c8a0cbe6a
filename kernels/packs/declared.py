"""A kernel that a manifest declares: its formulas give one launch for each problem."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kernels.descriptors.fused import NAMED_POST_OPS, FusedOperation
from kernels.descriptors.operation import Operation
from kernels.descriptors.tensor import DataType
from kernels.devices import DeviceFacts
from kernels.packs.formula import Formula
from kernels.packs.names import Values
from kernels.planning.arguments import Argument, Number
from kernels.planning.kernel import Kernel, Tunables, TunableValue
from kernels.planning.plan import Launch, Plan, Program, Sums, number_of

_MOST_SETTINGS = 20_000


@dataclass(frozen=True, kw_only=True, eq=False)
class DeclaredKernel(Kernel[Operation]):
    has_cheap_plan = True

    table: tuple[tuple[str, Any], ...]  # The keys and values of its manifest.
    program: Program
    entry: str
    when: Formula | None
    priority_formula: Formula
    defines: dict[str, Formula]
    global_size: tuple[Formula, ...]
    local_size: tuple[Formula, ...]  # Empty leaves it to the driver.
    is_divisible: bool
    declared_sums: Sums
    arguments: tuple[str | Formula, ...]  # A string names a buffer.

    @property
    def _defaults(self) -> Tunables:
        return {name: values[0] for name, values in self.space.items()}

    def default_tunables(self, operation: Operation, device: DeviceFacts) -> Tunables:
        return self._defaults

    def settings(self, operation: Operation, device: DeviceFacts) -> Iterator[Tunables]:
        """Every combination; where they are too many to list, a sample that is the same each time."""
        lists, choose = self.space.values(), random.Random(0).choice
        if math.prod(map(len, lists)) <= _MOST_SETTINGS:
            rows: Iterator[Sequence[TunableValue]] = itertools.product(*lists)
        else:
            rows = ([choose(values) for values in lists] for _ in range(_MOST_SETTINGS))
        return (dict(zip(self.space, row, strict=True)) for row in rows if row)

    def sums(self, tunables: Tunables) -> Sums:
        return self.declared_sums

    def objection(self, operation: Operation, tunables: Tunables) -> str | None:
        if unnamed := [name for name in operation.tensors if name not in operation.schema.flat.tensors]:
            return f"cannot be given {unnamed[0]}, for which a manifest has no name"
        if isinstance(operation, FusedOperation) and len(operation.post_ops) > NAMED_POST_OPS:
            return f"cannot be told of more than {NAMED_POST_OPS} post-ops"
        if self.when is None or self.when(values := Values(operation, tunables)):
            return None
        return f"applies only when {self.when.text}{self.when.inputs(values)}"

    def priority(self, operation: Operation) -> float:
        priority = self.priority_formula(values := Values(operation, self._defaults))
        if not isinstance(priority, int | float) or not math.isfinite(priority):
            raise self.priority_formula.fault(values, f"is {priority}, which is no number")
        return priority

    def plan(self, operation: Operation, device: DeviceFacts, tunables: Tunables) -> Plan:
        values = Values(operation, tunables)
        sizes = tuple(_size(formula, values, least=0) for formula in self.global_size)
        groups = tuple(_size(formula, values, least=1) for formula in self.local_size) or None
        for formula, size, group in zip(self.global_size, sizes, groups or (), strict=False):
            if size % group:
                problem = f"is {size}, no multiple of the local size {group}"
                raise formula.fault(values, f"{problem}; use round_up(), or leave such sizes out with `when`")
        defines = {**tunables, **{name: formula(values) for name, formula in self.defines.items()}}
        options = (*(f"-D{name}={_for_c(value)}" for name, value in defines.items()), *self.program.options)
        program = Program((), options, self.program.text, self.program.is_built_in)
        arguments: list[Argument] = []
        tables: dict[str, Sequence[int]] = {}
        for argument in self.arguments:
            if isinstance(argument, Formula):
                arguments.append(_scalar(argument, values))
            elif argument in values.operands:
                arguments.append(values.operands[argument].name)
            elif (table := values.table(argument)) is not None:
                tables[argument] = tuple(table)
                arguments.append(argument)
            else:
                arguments.append(None)
        launch = Launch(program, self.entry, sizes, groups, (*arguments,), self.is_divisible, operation.flops)
        return Plan((launch,) if all(sizes) else (), tables=tables)


def _for_c(value: Any) -> Any:
    if isinstance(value, DataType):
        return number_of(value)
    return int(value) if isinstance(value, bool) else value


def _scalar(formula: Formula, values: Values) -> Argument:
    value = _for_c(formula(values))
    if not (isinstance(value, float) or (isinstance(value, int) and -(2**63) <= value < 2**63)):
        raise formula.fault(values, f"is {value}, which is neither an `int` nor a `float`")
    return value if isinstance(value, float) or -(2**31) <= value < 2**31 else Number(value)


def _size(formula: Formula, values: Values, least: int) -> int:
    value = formula(values)
    if not (isinstance(value, int | float) and least <= value < 2**40 and value == int(value)):
        raise formula.fault(values, f"is {value}, which is no size; // and ceil_div() give whole numbers")
    return int(value)
