"""What the general kernels on coded tensors share: how they are declared, and how they take a tensor."""

from collections.abc import Callable, Sequence
from typing import Any

from kernels.descriptors.coded import Coded
from kernels.descriptors.tensor import DataType
from kernels.planning.kernel import ANY_TENSOR, DIFFERENT_TYPES, Kernel
from kernels.planning.plan import Argument, Launch, Plan, Program, number_of


def program(file: str) -> Program:
    return Program(("codec.h", "coded.h", file))


def coded(name: str, tensor: Coded | None) -> tuple[Argument, ...]:
    """The arguments behind SOURCE and TARGET in coded.h."""
    if tensor is None:
        return None, 0, 1.0, 0
    return name, number_of(tensor.codec.dtype), float(tensor.codec.scale), tensor.codec.zero


def one_launch(
    items: int, source: Program, entry: str, *arguments: Argument, table: Sequence[int] = ()
) -> Plan:
    """The kernel takes the number of items first. `table` becomes the buffer of that name."""
    launches = (Launch.over(items, source, entry, items, *arguments),) if items else ()
    return Plan(launches, tables={"table": table} if "table" in arguments else {})


def general(operation: str, plan: Callable[[Any], Plan], **key: Any) -> Kernel:
    """A kernel that has its operation's name, and takes every type unless `key` says otherwise."""
    everything: dict[str, Any] = {
        "types": {ANY_TENSOR: frozenset(DataType)},
        "features": frozenset({DIFFERENT_TYPES}),
    }
    return Kernel(name=operation, operation=operation, plan=plan, **(everything | key))
