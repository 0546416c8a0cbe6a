"""Resizing, and regions of interest."""

from kernels.builtin.steps.builder import PlanBuilder
from kernels.builtin.steps.kernel import NEEDS_LONG, StepKernel
from kernels.descriptors.resampling import Regions, Resize
from kernels.planning.arguments import Argument


def _resample(builder: PlanBuilder, op: Resize | Regions, entry: str, *own: Argument) -> None:
    x, y = builder.read(op.src), builder.new(op.result.shape)
    sizes = (y.elements, *x.shape[2:], *y.shape[2:])
    builder.launch("resampling/resample.cl", entry, *sizes, x.name, y.name, *own)
    builder.finish(y, op)


def _resize(builder: PlanBuilder, op: Resize) -> None:
    _resample(builder, op, "resize", int(op.bilinear), int(op.align_corners), int(op.half_pixel_centers))


def _regions(builder: PlanBuilder, op: Regions) -> None:
    how = (int(op.samples is None), *(op.samples or (0, 0)), *map(float, op.ratios))
    _resample(builder, op, "regions", op.src.shape[1], *how, builder.read(op.boxes).name, op.images.name)


KERNELS = (StepKernel.of(Resize, _resize, needs=NEEDS_LONG), StepKernel.of(Regions, _regions))
