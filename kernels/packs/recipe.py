"""Turns a manifest's formulas into a launch, for one problem."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from kernels.descriptors.tensor import DataType, Packable, Vocabulary
from kernels.devices import DeviceFacts
from kernels.packs.formula import Formula, Values
from kernels.planning.kernel import Tunables, Value
from kernels.planning.plan import Argument, Launch, Plan, Program, number_of

_C_TYPES = {DataType.F32: "float", DataType.F16: "half", DataType.BF16: "ushort"}
_MOST_SETTINGS = 20_000


def names_of(vocabulary: Vocabulary) -> list[str]:
    """The names that formulas may use."""
    names = list(vocabulary.sizes)
    for tensor, axes in vocabulary.tensors.items():
        names += [f"has_{tensor}", *(f"{tensor}_{what}" for what in ("type", "ctype", "offset"))]
        names += [f"{tensor}_{axis}_stride" for axis in axes]
    return names


def values_of(operation: Packable) -> dict[str, Any]:
    """An absent tensor counts as f32, with an offset and strides of 0."""
    values: dict[str, Any] = dict(operation.sizes())
    tensors = operation.tensors()
    for name, axes in operation.vocabulary.tensors.items():
        tensor = tensors.get(name)
        dtype = tensor.dtype if tensor else DataType.F32
        steps = dict(zip(tensor.axes, tensor.steps, strict=True)) if tensor else {}
        values |= {f"has_{name}": int(name in tensors), f"{name}_offset": tensor.start if tensor else 0}
        values |= {f"{name}_type": dtype, f"{name}_ctype": _C_TYPES[dtype]}
        values |= {f"{name}_{axis}_stride": steps.get(axis, 0) for axis in axes}
    return values


class Recipe(Struct, frozen=True, kw_only=True):
    program: Program
    entry: str
    tunables: dict[str, Any]
    when: Formula | None
    rank: Formula
    defines: dict[str, Formula]
    global_size: tuple[Formula, ...]
    local_size: tuple[Formula, ...]  # Empty leaves it to the driver.
    arguments: tuple[str | Formula, ...]  # A string names a buffer.

    def _values(self, operation: Packable) -> Values:
        return values_of(operation) | self.tunables

    def objection(self, operation: Packable) -> str | None:
        values = self._values(operation)
        if self.when is None or self.when(values):
            return None
        return f"applies only when {self.when.text}{self.when.inputs(values)}"

    def priority(self, operation: Packable) -> float:
        values = self._values(operation)
        if not isinstance(priority := self.rank(values), int | float) or not math.isfinite(priority):
            raise self.rank.fault(values, f"is {priority}, which is no number")
        return priority

    def plan(self, operation: Packable) -> Plan:
        values = self._values(operation)
        sizes = tuple(_size(formula, values, least=0) for formula in self.global_size)
        groups = tuple(_size(formula, values, least=1) for formula in self.local_size) or None
        for formula, size, group in zip(self.global_size, sizes, groups or (), strict=False):
            if size % group:
                problem = f"is {size}, no multiple of the local size {group}"
                raise formula.fault(values, f"{problem}; use round_up(), or leave such sizes out with `when`")
        defines = self.tunables | {name: formula(values) for name, formula in self.defines.items()}
        options = (*(f"-D{name}={_for_c(value)}" for name, value in defines.items()), *self.program.options)
        program = Program((), options, self.program.text, self.program.can_warm_up)

        tables = {name: tuple(make()) for name, make in operation.tables().items() if name in self.arguments}
        buffers = operation.tensors().keys() | tables.keys()
        arguments = tuple(
            (one if one in buffers else None) if isinstance(one, str) else _scalar(one, values)
            for one in self.arguments
        )
        launches = (Launch(program, self.entry, sizes, groups, arguments),) if all(sizes) else ()
        return Plan(launches, tables={**tables})


class Variations(Struct, frozen=True):
    """The tuner of a manifest's kernel."""

    recipe: Recipe
    space: Mapping[str, Sequence[Value]]

    def default(self, operation: Packable, device: DeviceFacts) -> Tunables:
        return self.recipe.tunables

    def settings(self, operation: Packable, device: DeviceFacts) -> Iterator[Tunables]:
        """Every combination; where they are too many to list, draws that are the same each time."""
        lists, draw = self.space.values(), random.Random(0).choice
        if math.prod(map(len, lists)) <= _MOST_SETTINGS:
            rows: Iterator[Sequence[Value]] = itertools.product(*lists)
        else:
            rows = ([draw(values) for values in lists] for _ in range(_MOST_SETTINGS))
        return (dict(zip(self.space, row, strict=True)) for row in rows)

    def misfit(self, operation: Packable, tunables: Tunables) -> str | None:
        return replace(self.recipe, tunables={**tunables}).objection(operation)

    def lack(self, operation: Packable, device: DeviceFacts, tunables: Tunables) -> None:
        return None

    def plan(self, operation: Packable, device: DeviceFacts, tunables: Tunables) -> Plan:
        return replace(self.recipe, tunables={**tunables}).plan(operation)


def _for_c(value: Any) -> Any:
    if isinstance(value, DataType):
        return number_of(value)
    return int(value) if isinstance(value, bool) else value


def _scalar(formula: Formula, values: Values) -> Argument:
    value = _for_c(formula(values))
    if not (isinstance(value, float) or (isinstance(value, int) and -(2**31) <= value < 2**31)):
        raise formula.fault(values, f"is {value}, which is neither an `int` nor a `float`")
    return value


def _size(formula: Formula, values: Values, least: int) -> int:
    value = formula(values)
    if not (isinstance(value, int | float) and least <= value < 2**40 and value == int(value)):
        raise formula.fault(values, f"is {value}, which is no size; // and ceil_div() give whole numbers")
    return int(value)
