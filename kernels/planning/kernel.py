"""How a kernel tells the selector what it can do, and the runtime what to launch."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Generic, TypeVar

from kernels.descriptors.operation import Operation
from kernels.descriptors.tensor import DataType
from kernels.devices import DeviceFacts
from kernels.planning.plan import Plan, Sums

ANY_TENSOR = "*"
# The feature of a problem whose tensors are not all of one type. A tensor that has its usual type does not
# count.
DIFFERENT_TYPES = "different-types"

Op = TypeVar("Op", bound=Operation)
TunableValue = int | float | bool | str
Tunables = Mapping[str, TunableValue]
Domains = Mapping[str, tuple[float, float]]  # The lowest and the highest number of some inputs.


@dataclass(frozen=True, kw_only=True, eq=False)
class Kernel(ABC, Generic[Op]):
    """One implementation of an operation."""

    # Whether it runs only on large problems, unless it is forced or has been tuned.
    is_reserved: ClassVar[bool] = False
    # Whether its plan is cheap enough to make before the case is known to fit in memory.
    has_cheap_plan: ClassVar[bool] = False

    name: str
    operation: type[Op]
    former_names: tuple[str, ...] = ()  # Of kernels that it took the place of. `--kernel` still takes them.
    origin: str = ""  # Its manifest, if it is a user's.
    definition: str = ""  # What defines it beside its programs' sources.

    # What a problem has must be among what the kernel lists.
    types: Mapping[str, frozenset[DataType]]  # By tensor. ANY_TENSOR stands for those that are not named.
    features: frozenset[str]
    layouts: frozenset[str] = frozenset()
    within: Domains = field(default_factory=dict)  # It gets no other data.

    # What the device must have.
    needs: frozenset[str] = frozenset()
    subgroup_size: int | None = None

    fixed_priority: float = 9
    space: Mapping[str, Sequence[TunableValue]] = field(default_factory=dict)  # Each tunable's values.

    @abstractmethod
    def plan(self, operation: Op, device: DeviceFacts, tunables: Tunables) -> Plan:
        """Its launches for one problem."""

    def sums(self, tunables: Tunables) -> Sums:
        return Sums.F32

    def priority(self, operation: Op) -> float:
        """Lower wins, and a tie goes to the kernel that was declared first."""
        return self.fixed_priority

    def objection(self, operation: Op, tunables: Tunables) -> str | None:
        """Any further reason not to take the problem, worded to follow the kernel's name."""
        return None

    def lack(self, operation: Op, device: DeviceFacts, tunables: Tunables) -> str | None:
        """Anything further that it needs and the device lacks."""
        return None

    def reason_to_wait(self, operation: Op, device: DeviceFacts) -> str | None:
        """Why a reserved kernel leaves even this large problem to others."""
        return None

    def default_tunables(self, operation: Op, device: DeviceFacts) -> Tunables:
        return {}

    def settings(self, operation: Op, device: DeviceFacts) -> Iterable[Tunables]:
        """Those that `clfarm tune` is to try."""
        return ()

    def answers_to(self, name: str) -> bool:
        return name == self.name or name in self.former_names


def every_feature(operation: type[Operation], *exceptions: str) -> frozenset[str]:
    return frozenset({*operation.schema.flat.features, DIFFERENT_TYPES}.difference(exceptions))
