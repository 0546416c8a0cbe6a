"""Resampling, and regions of interest."""

from kernels.builtin.steps.builder import PlanBuilder
from kernels.builtin.steps.ending import finish
from kernels.builtin.steps.kernel import NEEDS_LONG, StepKernel, double_kernel
from kernels.descriptors.resampling import Regions, Resampling


def _resampling(builder: PlanBuilder, op: Resampling) -> None:
    """One axis at a time."""
    x, how = builder.read(op.data), (int(op.linear), int(op.align_corners), int(op.half_pixel_centers))
    entry = "resample_backward" if op.backward else "resample"
    for axis, sides in reversed(list(enumerate(op.sides, 2))):
        y = builder.new((*x.shape[:axis], *op.result.shape[axis:]))
        inner = y.tensor.around(axis)[2]
        builder.launch("resampling/resample.cl", entry, y.elements, *sides, inner, *how, x.name, y.name)
        x = y
    finish(builder, x, op)


def _regions(builder: PlanBuilder, op: Regions) -> None:
    x, boxes, y = builder.read(op.src), builder.read(op.boxes), builder.new(op.result.shape)
    sizes = (y.elements, *x.shape[1:], *y.shape[2:])
    how = (int(op.samples is None), *(op.samples or (0, 0)), *map(float, op.ratios))
    arrays = x.name, boxes.name, op.images.name, y.name
    builder.launch("resampling/regions.cl", "regions", *sizes, *how, *arrays)
    finish(builder, y, op)


KERNELS = (
    StepKernel.of(
        Resampling, _resampling, name="resampling_general", former_names=("resize",), needs=NEEDS_LONG
    ),
    double_kernel(Resampling, _resampling, "resampling_f64"),
    StepKernel.of(Regions, _regions),
)
