"""How a kernel tells the selector what it can do."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from kernels.descriptors.tensor import DataType
from kernels.plan import Plan

ANY_TENSOR = "*"
# The feature of every problem whose tensors are not all of one type.
DIFFERENT_TYPES = "different-types"


class Kernel(Struct, frozen=True, kw_only=True):
    """One implementation of an operation. Its functions take that operation's descriptor."""

    name: str
    operation: str
    origin: str = ""  # Its manifest, if it is a user's.

    # Its key. What a problem has must be among what the kernel lists.
    types: dict[str, frozenset[DataType]]  # By tensor. ANY_TENSOR stands for those not named.
    features: frozenset[str]
    layouts: frozenset[str] = frozenset()
    objection: Callable[[Any], str | None] = lambda _: None  # Any further reason not to take a problem.

    # What the device must have.
    needs: frozenset[str] = frozenset()
    subgroup_size: int | None = None

    priority: Callable[[Any], float] = lambda _: 9  # Lower wins, and a tie goes to the one declared first.
    plan: Callable[[Any], Plan]  # It may take several launches.
