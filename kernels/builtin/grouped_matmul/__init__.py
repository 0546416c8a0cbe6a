"""The grouped matrix product. Its kernels learn the groups' lengths only from `ends`."""

from msgspec.structs import replace

from kernels.builtin.steps.builder import PlanBuilder
from kernels.builtin.steps.kernel import general_kernels
from kernels.builtin.steps.products import finish_sums
from kernels.descriptors.grouped_matmul import GroupedMatmul
from kernels.descriptors.operation import Operand
from kernels.descriptors.post_ops import BinaryPostOp

_FILE = "grouped_matmul/grouped.cl"


def _by_row(builder: PlanBuilder, op: GroupedMatmul, operand: Operand) -> Operand:
    """An operand that broadcasts to the result."""
    if operand not in op.by_group:
        return operand
    (groups, columns), numbers = operand.shape, builder.read(operand)
    out = builder.new((op.result.shape[0], columns))
    arrays = op.ends.name, numbers.name, out.name
    builder.launch(_FILE, "spread_groups", out.elements, groups, columns, *arrays)
    return out


def _grouped_matmul(builder: PlanBuilder, op: GroupedMatmul) -> None:
    src, wei, sums = builder.read(op.first), builder.read(op.second), builder.new(op.result.shape)
    entry = "grouped_terms" if op.groups_terms else "grouped_rows"
    sizes = sums.elements, len(op.lengths), src.shape[0], wei.shape[-1], src.shape[1]
    builder.launch(_FILE, entry, *sizes, op.ends.name, src.name, wei.name, sums.name, flops=op.flops)
    steps = tuple(
        replace(step, operand=_by_row(builder, op, step.operand)) if isinstance(step, BinaryPostOp) else step
        for step in op.post_ops
    )
    finish_sums(builder, replace(op, bias=op.bias and _by_row(builder, op, op.bias), post_ops=steps), sums)


KERNELS = tuple(general_kernels(GroupedMatmul, _grouped_matmul))
