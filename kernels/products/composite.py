"""For kernels whose plans hold several products, each with the method and the setting that suit it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from kernels.descriptors.tensor import Tensor
from kernels.devices import MODEST_GPU, DeviceFacts
from kernels.planning.kernel import Kernel, Tunables
from kernels.planning.plan import Launch, Plan
from kernels.products.choice import method_for
from kernels.products.method import Method, Setting, is_wide
from kernels.products.product import Product


class Products:
    """Plans products one after another. They share the room for their partial sums."""

    def __init__(self, device: DeviceFacts) -> None:
        self._device = device
        self._scratch: dict[str, Tensor] = {}
        self._tables: dict[str, Sequence[int]] = {}
        self._settings: dict[tuple[Method, int, int, int, int], Setting] = {}  # A network repeats its steps.

    def launches(self, product: Product) -> tuple[Launch, ...]:
        method = method_for(product, self._device)
        product = method.arranged(product)
        if (
            key := (method, product.rows, product.columns, product.depth, product.matrices)
        ) not in self._settings:
            self._settings[key] = method.default(product, self._device)
        plan = method.plan(product, self._device, self._settings[key], f"starts{len(self._tables)}")
        self._tables |= plan.tables
        for name, tensor in plan.scratch.items():
            self._scratch[name] = max(tensor, self._scratch.get(name, tensor), key=lambda one: one.elements)
        return plan.launches

    def completed(self, plan: Plan) -> Plan:
        """With the buffers that those launches need."""
        return Plan(plan.launches, plan.scratch | self._scratch, plan.tables | self._tables)


class _Fitted(Struct, frozen=True):
    """The tuner of a kernel that has no tunables, and yet depends on the device."""

    space: ClassVar[dict[str, Sequence[int]]] = {}

    make: Callable[[Any, DeviceFacts], Plan]
    objection: Callable[[Any], str | None]

    def default(self, operation: Any, device: DeviceFacts) -> Tunables:
        return {}

    def settings(self, operation: Any, device: DeviceFacts) -> Iterator[Tunables]:
        yield {}

    def misfit(self, operation: Any, tunables: Tunables) -> str | None:
        return self.objection(operation)

    def lack(self, operation: Any, device: DeviceFacts, tunables: Tunables) -> None:
        return None

    def plan(self, operation: Any, device: DeviceFacts, tunables: Tunables) -> Plan:
        return self.make(operation, device)


def cached_on_cpu(weights: int, device: DeviceFacts, whose: str) -> str | None:
    """While the weights stay in a core's cache, a general kernel is as fast."""
    if is_wide(device) or weights >= 1 << 19:
        return None
    return f"is kept, on a CPU, for 2^19 weights or more in {whose}"


def tuned_twin(
    general: Kernel,
    make: Callable[[Any, DeviceFacts], Plan],
    objection: Callable[[Any], str | None] = lambda _: None,
    reserve: Callable[[Any, DeviceFacts], str | None] = lambda *_: None,
) -> Kernel:
    """A kernel with the key of a general one, which takes its place for large problems."""
    return replace(
        general,
        name=f"{general.name.removesuffix('_general')}_tuned",
        priority=lambda _: 5,
        objection=objection,
        plan=lambda operation: make(operation, MODEST_GPU),
        tuner=_Fitted(make, objection),
        reserve=reserve,
    )
