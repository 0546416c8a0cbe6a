"""Zeroing, the mean squared error, a copy, and bare arithmetic."""

from collections.abc import Callable
from functools import partial
from typing import Any

from kernels.descriptors.basics import Arithmetic, Copy, MeanSquaredError, Zero
from kernels.descriptors.tensor import DataType
from kernels.planning.kernel import ANY_TENSOR, Kernel
from kernels.planning.plan import GROUP_SIZE, Launch, Plan, Program

_PROGRAM = Program(("basics/buffers.cl",))
_CHAINS = 8  # As in arithmetic.cl.


def _zero(zero: Zero) -> Plan:
    values, counts = zero.tensors()["values"], range(zero.first, zero.first + zero.rows)
    return Plan(
        tuple(
            Launch.over(-(-count // 4), _PROGRAM, "zero", count, "values", values.offset(row, zero.margin))
            for row, count in enumerate(counts)
        )
    )


def mean_squared_error(
    entries: int, width: int, desired: str, actual: tuple[str, int, int], slots: str, slot: int
) -> Launch:
    """`actual` is a buffer, where its first entry starts, and how far apart the entries lie."""
    return Launch.over(1, _PROGRAM, "mean_squared_error", entries, width, desired, *actual, slots, slot)


def _mean_squared_error(mse: MeanSquaredError) -> Plan:
    launch = mean_squared_error(
        mse.entries, mse.width, "desired", ("actual", 0, mse.width), "slots", mse.slot
    )
    return Plan((launch,) * mse.repeats)


def _copy(copy: Copy) -> Plan:
    items = copy.rows * copy.width // 16
    return Plan((Launch.over(items, _PROGRAM, "copy", items // GROUP_SIZE, "src", "dst"),))


def _arithmetic(width: int, arithmetic: Arithmetic) -> Plan:
    program = Program(("basics/arithmetic.cl",), (f"-DVECTOR=float{width}",))
    items = arithmetic.rows * arithmetic.width // (_CHAINS * width)
    return Plan(
        (Launch.over(items, program, "arithmetic", items, arithmetic.rounds, 2.0, 1.0, 0.5, "src", "dst"),)
    )


def _kernel(operation: str, plan: Callable[[Any], Plan], suffix: str = "") -> Kernel:
    types = {ANY_TENSOR: frozenset({DataType.F32})}
    return Kernel(name=operation + suffix, operation=operation, types=types, features=frozenset(), plan=plan)


KERNELS = (
    _kernel(Zero.name, _zero),
    _kernel(MeanSquaredError.name, _mean_squared_error),
    _kernel(Copy.name, _copy),
    # Which width fills a device's lanes and fits its registers shows only when they are timed.
    *(_kernel(Arithmetic.name, partial(_arithmetic, width), f"_float{width}") for width in (4, 8, 16)),
)
