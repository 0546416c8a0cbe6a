"""Elementwise functions, with broadcasting."""

from kernels.coded import coded, general, one_launch, program
from kernels.descriptors.elementwise import Count, Map
from kernels.descriptors.tensor import dense_strides
from kernels.planning.plan import Plan, number_of

_PROGRAM = program("elementwise/map.cl")


def _map(operation: Map) -> Plan:
    dst, sources = operation.targets()["dst"], operation.sources()
    rank, steps = len(dst.shape), []
    for name in "abc":
        shape = (*[1] * rank, *(sources[name].shape if name in sources else ()))[-rank:] if rank else ()
        steps.append([stride * (size > 1) for size, stride in zip(shape, dense_strides(shape), strict=True)])
    table = [number for axis in zip(dst.shape, *steps, strict=True) for number in axis]
    tensors = [argument for name in "abc" for argument in coded(name, sources.get(name))]
    how = (
        number_of(operation.function),
        int(operation.is_whole),
        len(sources),
        *map(float, operation.limits),
    )
    return one_launch(
        dst.elements, _PROGRAM, "map", *how, rank, "table", *tensors, *coded("dst", dst), table=table
    )


KERNELS = (
    general(Map.name, _map),
    general(Count.name, lambda count: one_launch(count.length, _PROGRAM, "count_up", "dst")),
)
