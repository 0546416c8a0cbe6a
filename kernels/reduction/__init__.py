"""Reductions over any set of axes, and top-k."""

import math

from kernels.coded import coded, general, one_launch, program
from kernels.descriptors.reduction import Reduce, TopK
from kernels.descriptors.tensor import dense_strides
from kernels.planning.plan import Plan, number_of

_PROGRAM = program("reduction/reduce.cl")


def _reduce(reduce: Reduce) -> Plan:
    src, dst = reduce.src, reduce.targets()["dst"]
    axes = list(zip(src.shape, dense_strides(src.shape), strict=True))
    kept = [axis for number, axis in enumerate(axes) if number not in reduce.axes]
    folded = [axes[number] for number in sorted(reduce.axes)]
    how = (
        number_of(reduce.fold),
        int(reduce.is_whole),
        math.prod(size for size, _ in folded),
        len(kept),
        len(folded),
    )
    table = [number for axis in kept + folded for number in axis]
    tensors = (*coded("src", src), *coded("dst", dst))
    return one_launch(dst.elements, _PROGRAM, "reduce", *how, "table", *tensors, table=table)


def _top_k(top: TopK) -> Plan:
    sizes = (top.src.shape[-1], top.k, top.src.codec.dtype.size)
    return one_launch(
        top.src.elements, _PROGRAM, "top_k", *sizes, *coded("src", top.src), "values", "indices"
    )


KERNELS = (general(Reduce.name, _reduce), general(TopK.name, _top_k))
