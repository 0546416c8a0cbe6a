"""How a kernel tells the selector what it can do."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from kernels.descriptors.tensor import DataType
from kernels.plan import Plan


class Kernel(Struct, frozen=True, kw_only=True):
    """One implementation of an operation. It may take several launches."""

    name: str
    operation: str
    types: frozenset[DataType]  # Every tensor of the operation must have one of them.
    features: frozenset[str]  # The operation's must be among them.
    needs: frozenset[str] = frozenset()  # The device must have them all.
    priority: int = 9  # Lower wins, and a tie goes to the kernel that was declared first.
    plan: Callable[[Any], Plan]  # Takes the descriptor of `operation`.
