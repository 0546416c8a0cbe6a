"""Fixed-point curves."""

from kernels.builtin.steps.builder import PlanBuilder
from kernels.builtin.steps.kernel import StepKernel
from kernels.descriptors.fixed_point import Squash


def _squash(builder: PlanBuilder, op: Squash) -> None:
    how = op.integer_bits, int(op.is_tanh)
    builder.launch("fixed_point/squash.cl", "squash", op.src.elements, *how, "src", "dst")


KERNELS = (StepKernel.of(Squash, _squash),)
