"""The kernels of benchdnn's primitives. They share five programs, whatever the case's sizes and types."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from kernels.descriptors.primitives.base import FEATURES, Primitive
from kernels.descriptors.primitives.folds import BatchNormalization, LayerNormalization, Reduction, Softmax
from kernels.descriptors.primitives.maps import Binary, Concat, Eltwise, Reorder, WeightedSum
from kernels.descriptors.primitives.products import Convolution, FusedMatmul, InnerProduct
from kernels.descriptors.primitives.sliding import Pool
from kernels.descriptors.tensor import DataType
from kernels.planning.kernel import ANY_TENSOR, DIFFERENT_TYPES, Kernel
from kernels.planning.plan import Plan
from kernels.primitives import folds, maps, pooling, products
from kernels.primitives.steps import Steps

_Builder = Callable[[Steps, Any], None]

_BUILDERS: dict[type[Primitive], _Builder] = {
    FusedMatmul: products.matmul,
    InnerProduct: products.convolution,
    Convolution: products.convolution,
    Pool: pooling.pool,
    BatchNormalization: folds.normalization,
    LayerNormalization: folds.normalization,
    Softmax: folds.softmax,
    Reduction: folds.reduction,
    Eltwise: maps.eltwise,
    Binary: maps.binary,
    Reorder: maps.reorder,
    Concat: maps.concat,
    WeightedSum: maps.weighted_sum,
}


def _plan(build: _Builder, primitive: Primitive) -> Plan:
    steps = Steps(primitive)
    build(steps, primitive)
    return steps.plan()


def _kernels(operation: str, build: _Builder) -> Iterator[Kernel]:
    kernel = partial(
        Kernel, operation=operation, features=FEATURES | {DIFFERENT_TYPES}, plan=partial(_plan, build)
    )
    yield kernel(name=f"{operation}_general", types={ANY_TENSOR: frozenset(DataType) - {DataType.F64}})
    yield kernel(
        name=f"{operation}_f64",
        types={ANY_TENSOR: frozenset(DataType)},
        needs=frozenset({"fp64"}),
        objection=lambda primitive: None if primitive.is_double else "takes only problems with an f64 tensor",
    )


KERNELS = tuple(kernel for kind, build in _BUILDERS.items() for kernel in _kernels(kind.name, build))
