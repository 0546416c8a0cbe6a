"""Zeroing, the mean squared error, a copy, and bare arithmetic."""

from dataclasses import dataclass
from typing import Any

from kernels.builtin.matrix.peak import MatrixArithmetic
from kernels.builtin.matrix.units import EMULATED
from kernels.descriptors.basics import Arithmetic, Copy, MeanSquaredError, Zero
from kernels.descriptors.tensor import DataType
from kernels.devices import DeviceFacts
from kernels.planning.kernel import ANY_TENSOR, Kernel, Tunables
from kernels.planning.plan import GROUP_SIZE, Launch, Plan, Program

_PROGRAM = Program(("builtin/basics/buffers.cl",))
_CHAINS = 8  # As in arithmetic.cl.


class _Zero(Kernel[Zero]):
    def plan(self, operation: Zero, device: DeviceFacts, tunables: Tunables) -> Plan:
        values, launches = operation.tensors["values"], []
        for row in range(operation.rows):
            count, start = operation.first + row, values.offset(row, operation.margin)
            launches.append(Launch.over(-(-count // 4), _PROGRAM, "zero", count, "values", start))
        return Plan(tuple(launches))


def mean_squared_error(
    entries: int, width: int, desired: str, actual: tuple[str, int, int], slots: str, slot: int
) -> Launch:
    """`actual` is a buffer, where its first entry starts, and how far apart the entries lie."""
    return Launch.over(1, _PROGRAM, "mean_squared_error", entries, width, desired, *actual, slots, slot)


class _MeanSquaredError(Kernel[MeanSquaredError]):
    def plan(self, operation: MeanSquaredError, device: DeviceFacts, tunables: Tunables) -> Plan:
        entries, width = operation.entries, operation.width
        launch = mean_squared_error(entries, width, "desired", ("actual", 0, width), "slots", operation.slot)
        return Plan((launch,) * operation.repeats)


class _Copy(Kernel[Copy]):
    def plan(self, operation: Copy, device: DeviceFacts, tunables: Tunables) -> Plan:
        items = operation.rows * operation.width // 16
        return Plan((Launch.over(items, _PROGRAM, "copy", items // GROUP_SIZE, "src", "dst"),))


@dataclass(frozen=True, kw_only=True, eq=False)
class _Arithmetic(Kernel[Arithmetic]):
    width: int  # Of its vectors.

    def plan(self, operation: Arithmetic, device: DeviceFacts, tunables: Tunables) -> Plan:
        program = Program(("builtin/basics/arithmetic.cl",), (f"-DVECTOR=float{self.width}",))
        items = operation.rows * operation.width // (_CHAINS * self.width)
        arguments = (items, operation.rounds, 2.0, 1.0, 0.5, "src", "dst")
        return Plan((Launch.over(items, program, "arithmetic", *arguments),))


_F32: dict[str, Any] = {"types": {ANY_TENSOR: frozenset({DataType.F32})}, "features": frozenset()}

KERNELS = (
    _Zero(name="zero", operation=Zero, **_F32),
    _MeanSquaredError(name="mean_squared_error", operation=MeanSquaredError, **_F32),
    _Copy(name="copy", operation=Copy, **_F32),
    # Which width fills a device's vector units and fits its registers shows only when they are timed.
    *(_Arithmetic(name=f"arithmetic_float{n}", operation=Arithmetic, width=n, **_F32) for n in (4, 8, 16)),
    MatrixArithmetic(name="arithmetic_matrix", operation=Arithmetic, space={EMULATED: (0, 1)}, **_F32),
)
