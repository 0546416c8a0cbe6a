"""Softmax and the norms."""

from kernels.coded import coded, general, one_launch, program
from kernels.descriptors.normalization import BatchNorm, Normalize
from kernels.descriptors.tensor import DataType
from kernels.planning.kernel import ANY_TENSOR
from kernels.planning.plan import Plan, number_of

_PROGRAM = program("normalization/normalize.cl")
_BATCH_NORM_TYPES = frozenset({DataType.F32, DataType.F16, DataType.U8, DataType.S16})


def _normalize(one: Normalize) -> Plan:
    outer, length, inner = one.src.around(one.axis)
    how = (
        number_of(one.norm),
        length,
        inner,
        min(one.radius, length),
        *map(float, (one.bias, one.alpha, one.beta)),
    )
    tensors = (*coded("src", one.src), *coded("dst", one.targets()["dst"]))
    return one_launch(outer * inner * (length > 0), _PROGRAM, "normalize_rows", *how, *tensors)


def _batch_norm(one: BatchNorm) -> Plan:
    tensors = [
        argument
        for name, tensor in (one.sources() | one.targets()).items()
        for argument in coded(name, tensor)
    ]
    sizes = one.src.around(one.layout.index("c"))[1:]
    return one_launch(one.src.elements, _PROGRAM, "batch_norm", *sizes, float(one.eps), *tensors)


KERNELS = (
    general(Normalize.name, _normalize),
    general(BatchNorm.name, _batch_norm, types={ANY_TENSOR: _BATCH_NORM_TYPES}),
)
