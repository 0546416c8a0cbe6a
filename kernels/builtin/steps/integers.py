"""Kernels for the problems that ask for 32-bit integer arithmetic."""

from collections.abc import Sequence

from kernels.builtin.steps.builder import SECOND, TABLE, PlanBuilder
from kernels.builtin.steps.kernel import NEEDS_LONG, Build, StepKernel
from kernels.descriptors.fused import FusedOperation
from kernels.descriptors.operation import Operand
from kernels.descriptors.post_ops import Function, Operator, Unary
from kernels.descriptors.tensor import DataType
from kernels.planning.arguments import Argument
from kernels.planning.index_map import IndexMap, map_of
from kernels.planning.kernel import ANY_TENSOR, DIFFERENT_TYPES, Op, Tunables
from kernels.planning.plan import number_of


class _Int32Kernel(StepKernel[Op]):
    def objection(self, operation: Op, tunables: Tunables) -> str | None:
        return None if "int32" in operation.features else "takes only problems in int32 arithmetic"


def int32_kernel(
    operation: type[Op], build: Build[Op], former_name: str, *features: str, with_bool: bool = True
) -> StepKernel[Op]:
    return _Int32Kernel.of(
        operation,
        build,
        name=f"{operation.name}_int32",
        former_names=(former_name,),
        needs=NEEDS_LONG,
        types={ANY_TENSOR: frozenset({DataType.S32, DataType.BOOL} if with_bool else {DataType.S32})},
        features=frozenset({*features, "int32", "strides", "empty", DIFFERENT_TYPES}),
    )


def map_integers(
    builder: PlanBuilder,
    op: FusedOperation,
    step: Function | Operator | None,
    sources: Sequence[Operand],
    places: IndexMap | None = None,
) -> None:
    """Without a step it copies. With `places`, the first source goes there in the result."""
    shape = sources[0].shape if places else op.result.shape
    places = places or map_of(op.result.tensor, shape)
    if not places.elements:
        return
    lowest, highest = limits = DataType.S32.limits
    for clip in op.post_ops:
        assert isinstance(clip, Unary)
        limits = max(clip.alpha, lowest), min(clip.beta, highest)
    arguments: list[Argument] = [number_of(step) if step else SECOND, int(isinstance(step, Function))]
    arguments += (*map(int, limits), TABLE)
    # The first source stands in for those that the step does not use.
    for source in (*sources, sources[0], sources[0])[:3]:
        arguments += source.name, number_of(source.dtype), builder.tabled(map_of(source.tensor, shape))
    arguments += op.result.name, number_of(op.result.dtype), builder.tabled(places)
    builder.launch("steps/integers.cl", "map_integers", places.elements, *arguments)
