"""How a kernel tells the selector what it can do."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

from msgspec import Struct

from kernels.descriptors.tensor import DataType
from kernels.devices import DeviceFacts
from kernels.planning.plan import Plan

ANY_TENSOR = "*"
# The feature of every problem whose tensors are not all of one type.
DIFFERENT_TYPES = "different-types"

Value = int | float | bool | str
Tunables = Mapping[str, Value]  # A value for each.


class Tuner(Protocol):
    """A kernel whose plan depends on tunables, or on the device."""

    @property
    def space(self) -> Mapping[str, Sequence[Value]]:
        """The values that each tunable can have."""

    def default(self, operation: Any, device: DeviceFacts) -> Tunables: ...

    def settings(self, operation: Any, device: DeviceFacts) -> Iterable[Tunables]:
        """Those that `clfarm tune` is to try."""

    def misfit(self, operation: Any, tunables: Tunables) -> str | None: ...

    def lack(self, operation: Any, device: DeviceFacts, tunables: Tunables) -> str | None: ...

    def plan(self, operation: Any, device: DeviceFacts, tunables: Tunables) -> Plan: ...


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

    tuner: Tuner | None = None  # The selector asks it, in place of `objection` and `plan`.
    # With this, it runs only on large problems, unless forced or tuned. It gives any further reason to wait.
    reserve: Callable[[Any, DeviceFacts], str | None] | None = None
    definition: str = ""  # What defines it beside its programs' sources.
