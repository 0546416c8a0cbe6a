"""Kernels whose plans are built from steps."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from kernels.builtin.steps.builder import PlanBuilder
from kernels.descriptors.fused import FusedOperation
from kernels.descriptors.operation import Operation
from kernels.descriptors.tensor import CODEC_TYPES, OPERAND_TYPES, DataType
from kernels.devices import DeviceFacts
from kernels.planning.kernel import ANY_TENSOR, Kernel, Op, Tunables, every_feature
from kernels.planning.plan import Plan

NEEDS_LONG = frozenset({"int64"})
Build = Callable[[PlanBuilder, Op], None]  # It adds the steps that compute the operation.


def _types_of(operation: type[Operation]) -> frozenset[DataType]:
    """Those that are not fused copy elements as bytes."""
    return frozenset(OPERAND_TYPES if issubclass(operation, FusedOperation) else CODEC_TYPES)


@dataclass(frozen=True, kw_only=True, eq=False)
class StepKernel(Kernel[Op]):
    build: Build[Op]

    @classmethod
    def of(cls, operation: type[Op], build: Build[Op], **fields: Any) -> "StepKernel[Op]":
        """Unless `fields` say otherwise, it has its operation's name, and takes all that f32 can compute."""
        usual: dict[str, Any] = {
            "name": operation.name,
            "types": {ANY_TENSOR: _types_of(operation) - {DataType.F64}},
            "features": every_feature(operation, "int32"),
        }
        return cls(operation=operation, build=build, **(usual | fields))

    def plan(self, operation: Op, device: DeviceFacts, tunables: Tunables) -> Plan:
        self.build(builder := PlanBuilder(operation), operation)
        return builder.plan()


class _DoubleKernel(StepKernel[Op]):
    def objection(self, operation: Op, tunables: Tunables) -> str | None:
        return None if operation.is_double else "takes only problems with an f64 tensor"


def double_kernel(operation: type[Op], build: Build[Op], name: str) -> StepKernel[Op]:
    types = {ANY_TENSOR: _types_of(operation)}
    return _DoubleKernel.of(operation, build, name=name, types=types, needs=frozenset({"fp64"}))


def general_kernels(operation: type[Op], build: Build[Op], *former_names: str) -> Iterator[StepKernel[Op]]:
    """NAME_general, which computes in f32, and NAME_f64."""
    yield StepKernel.of(operation, build, name=f"{operation.name}_general", former_names=former_names)
    yield double_kernel(operation, build, f"{operation.name}_f64")
