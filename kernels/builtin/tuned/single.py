"""Tuned kernels for operations that are a single product."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self, cast

from kernels.builtin.tuned.choice import METHODS, method_for
from kernels.builtin.tuned.method import Method, Setting
from kernels.builtin.tuned.product import Product
from kernels.descriptors.tensor import DataType
from kernels.devices import DeviceFacts
from kernels.planning.kernel import ANY_TENSOR, DIFFERENT_TYPES, Kernel, Op, Tunables
from kernels.planning.plan import Plan


@dataclass(frozen=True, kw_only=True, eq=False)
class SingleProduct(Kernel[Op]):
    is_reserved = True
    has_cheap_plan = True

    method: Method

    @classmethod
    def for_each_method(
        cls,
        operation: type[Op],
        types: frozenset[DataType],
        features: Iterable[str],
        priority: float,
        methods: Iterable[Method] = METHODS,
    ) -> tuple[Self, ...]:
        """The priority is just ahead of the general kernels', so that a pack's whole number beats it."""
        return tuple(
            cls(
                name=f"{operation.name}_{method.name}",
                operation=operation,
                types={ANY_TENSOR: types},
                features=frozenset({*features, DIFFERENT_TYPES}),
                layouts=frozenset(operation.schema.layouts),
                fixed_priority=priority,
                space=method.space,
                method=method,
            )
            for method in methods
        )

    @abstractmethod
    def product(self, operation: Op) -> Product: ...

    def _arranged(self, operation: Op) -> Product:
        return self.method.arranged(self.product(operation))

    def plan(self, operation: Op, device: DeviceFacts, tunables: Tunables) -> Plan:
        return self.method.plan(self._arranged(operation), device, cast(Setting, tunables))

    def objection(self, operation: Op, tunables: Tunables) -> str | None:
        return self.method.misfit(self._arranged(operation), cast(Setting, tunables))

    def lack(self, operation: Op, device: DeviceFacts, tunables: Tunables) -> str | None:
        return self.method.lack(device, cast(Setting, tunables))

    def reason_to_wait(self, operation: Op, device: DeviceFacts) -> str | None:
        if (suited := method_for(self.product(operation), device)) is not self.method:
            return f"leaves this shape on this device to {operation.name}_{suited.name}"
        return None

    def default_tunables(self, operation: Op, device: DeviceFacts) -> Setting:
        return self.method.default(self._arranged(operation), device)

    def settings(self, operation: Op, device: DeviceFacts) -> Iterator[Setting]:
        return self.method.settings(self._arranged(operation), device)
