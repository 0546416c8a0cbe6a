"""The plan for pooling."""

from collections.abc import Sequence

from kernels.descriptors.primitives.sliding import Pool, Slide
from kernels.descriptors.tensor import DataType
from kernels.planning.plan import number_of
from kernels.primitives.steps import TABLE, Steps


def tabled_slides(steps: Steps, slides: Sequence[Slide]) -> int:
    """As pool.cl reads them: always three."""
    return steps.tabled(
        [number for slide in (*[Slide(1, 1, 1)] * (3 - len(slides)), *slides) for number in slide]
    )


def pool(steps: Steps, op: Pool) -> None:
    how = TABLE, tabled_slides(steps, op.slides), number_of(op.pooler)
    shape = (op.diff_dst or op.result).shape
    out, notes = steps.new(shape), steps.new(shape, DataType.S32)
    src, count = steps.read(op.src) if op.src else out, out.tensor.elements
    lowest = max(op.result.dtype.limits[0], DataType.F32.limits[0])
    steps.launch(
        "pool.cl", "pool", count, count, *how, lowest, src.name, int(bool(op.src)), out.name, notes.name
    )
    if op.diff_dst:
        diff, out = steps.read(op.diff_dst), steps.new(op.result.shape)
        count = out.tensor.elements
        steps.launch("pool.cl", "unpool", count, count, *how, diff.name, notes.name, out.name)
    steps.finish(out, op)
