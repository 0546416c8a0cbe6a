"""Kernels that take a general kernel's steps, but compute each contraction on matrix units."""

from collections.abc import Iterator
from typing import cast

from kernels.builtin.matrix.method import ON_MATRIX_UNITS
from kernels.builtin.matrix.units import EMULATED, FactorTypes, factor_types, lack_of_units, sums_with
from kernels.builtin.steps.builder import Contraction
from kernels.builtin.steps.kernel import Build, StepKernel
from kernels.builtin.tuned.composite import ProductPlanner
from kernels.builtin.tuned.contractions import TunedBuilder, too_few_channels
from kernels.builtin.tuned.method import Setting
from kernels.descriptors.convolution import Convolution
from kernels.descriptors.operation import Operand, Operation
from kernels.descriptors.products import SumOfProducts
from kernels.descriptors.tensor import DataType
from kernels.devices import DeviceFacts
from kernels.planning.kernel import Op, Tunables
from kernels.planning.plan import Plan, Sums

_UNFIT = "takes only factors that f16, bf16 or a byte holds exactly, or f32 where tf32 is allowed"
_PRIORITY = 4.9  # Just ahead of the other tuned kernels.
_MOST_FOR_A_GEMV = 8  # Rows.


class _MatrixBuilder(TunedBuilder):
    def __init__(self, operation: Operation, device: DeviceFacts, types: FactorTypes, fixed: Setting) -> None:
        super().__init__(operation, device, ProductPlanner(device, ON_MATRIX_UNITS, **fixed))
        self._types = types

    def contract(self, step: Contraction) -> Operand:
        a, b = map(self._in_type, (step.a, step.b), self._types)
        return super().contract(step._replace(a=a, b=b))

    def _in_type(self, array: Operand, dtype: DataType) -> Operand:
        if array.dtype is dtype:
            return array
        self.store(self.read(array), narrow := self.new(array.shape, dtype))
        return narrow


class MatrixContractions(StepKernel[Op]):
    """As it stands, for a sum of products."""

    is_reserved = True

    @classmethod
    def like(
        cls, operation: type[Op], build: Build[Op], name: str, priority: float = _PRIORITY
    ) -> StepKernel[Op]:
        return cls.of(operation, build, name=name, fixed_priority=priority, space={EMULATED: (0, 1)})

    def factor_types(self, operation: Op) -> FactorTypes | None:
        return factor_types(cast(SumOfProducts, operation))

    def plan(self, operation: Op, device: DeviceFacts, tunables: Tunables) -> Plan:
        types = cast(FactorTypes, self.factor_types(operation))
        self.build(builder := _MatrixBuilder(operation, device, types, cast(Setting, tunables)), operation)
        return builder.plan()

    def sums(self, tunables: Tunables) -> Sums:
        return sums_with(tunables)

    def objection(self, operation: Op, tunables: Tunables) -> str | None:
        if isinstance(operation, Convolution) and operation.then:
            return "takes no second convolution"
        if not operation.flops or "empty" in operation.features:
            return "takes no empty size"
        return None if self.factor_types(operation) else _UNFIT

    def lack(self, operation: Op, device: DeviceFacts, tunables: Tunables) -> str | None:
        return lack_of_units(device, tunables)

    def reason_to_wait(self, operation: Op, device: DeviceFacts) -> str | None:
        product = cast(SumOfProducts, operation)
        if product.flops <= 2 * _MOST_FOR_A_GEMV * product.second.elements:
            return f"is kept for more than {_MOST_FOR_A_GEMV} rows"
        return too_few_channels(product)

    def default_tunables(self, operation: Op, device: DeviceFacts) -> Tunables:
        return {EMULATED: 0}

    def settings(self, operation: Op, device: DeviceFacts) -> Iterator[Tunables]:
        yield self.default_tunables(operation, device)  # It is worth a try on any problem.
