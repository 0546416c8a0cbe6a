"""For kernels whose plans hold several products, each with the method and the setting that suit it."""

from collections.abc import Sequence

from kernels.builtin.tuned.choice import method_for
from kernels.builtin.tuned.method import Method, Setting
from kernels.builtin.tuned.product import Product
from kernels.descriptors.tensor import Tensor
from kernels.devices import DeviceFacts
from kernels.planning.plan import Launch, Plan

TUNED_PRIORITY = 5  # Ahead of the general kernels.


class ProductPlanner:
    """Plans products one after another. They share the room for their partial sums."""

    def __init__(self, device: DeviceFacts, method: Method | None = None, **fixed: int) -> None:
        """With a `method`, every product gets that one, and has the `fixed` tunables."""
        self._device, self._method, self._fixed = device, method, fixed
        self._scratch: dict[str, Tensor] = {}
        self._tables: dict[str, Sequence[int]] = {}
        self._settings: dict[tuple[Method, int, int, int, int], Setting] = {}  # A network repeats its steps.

    def launches(self, product: Product) -> tuple[Launch, ...]:
        method = self._method or method_for(product, self._device)
        product = method.arranged(product)
        key = (method, product.rows, product.columns, product.depth, product.matrices)
        if key not in self._settings:
            self._settings[key] = {**method.default(product, self._device), **self._fixed}
        plan = method.plan(product, self._device, self._settings[key], f"starts{len(self._tables)}")
        self._tables |= plan.tables
        for name, tensor in plan.scratch.items():
            self._scratch[name] = max(tensor, self._scratch.get(name, tensor), key=lambda room: room.elements)
        return plan.launches

    def completed(self, plan: Plan) -> Plan:
        """With the buffers that those launches need."""
        return Plan(plan.launches, plan.scratch | self._scratch, plan.tables | self._tables)


def cached_on_cpu(weights: int, device: DeviceFacts, whose: str) -> str | None:
    """A reason to wait: while the weights stay in a core's cache, a general kernel is as fast."""
    if device.is_wide or weights >= 1 << 19:
        return None
    return f"is kept, on a CPU, for 2^19 weights or more in {whose}"
