"""The product of a sparse and a dense matrix."""

from kernels.builtin.steps.builder import PlanBuilder
from kernels.builtin.steps.kernel import general_kernels
from kernels.builtin.steps.products import finish_sums
from kernels.descriptors.sparse_matmul import Encoding, SparseMatmul

_FILE = "sparse_matmul/sparse.cl"
_TERMS_IN_PART = 8  # In the mean. So the partial sums are fewer than the terms.


def _sparse_matmul(builder: PlanBuilder, op: SparseMatmul) -> None:
    src, wei = map(builder.read, op.factored()[:2])
    (rows, width), stored = op.result.shape, op.values.elements
    sparse = stored, int(op.encoding is Encoding.CSR), op.rows.name, op.columns.name
    if op.is_src_sparse:
        sums = builder.new(op.result.shape)
        arrays = src.name, wei.name, sums.name
        builder.launch(_FILE, "sparse_times_dense", sums.elements, width, *sparse, *arrays, flops=op.flops)
    else:
        length = _TERMS_IN_PART * max(1, width)
        parts = builder.new((rows, pieces := -(-stored // length), width))
        sizes, arrays = (width, src.shape[1], length), (wei.name, src.name, parts.name)
        builder.launch(_FILE, "dense_times_sparse", rows * pieces, *sizes, *sparse, *arrays, flops=op.flops)
        sums = builder.fold(parts, (rows, 1, width))
    finish_sums(builder, op, sums)


KERNELS = tuple(general_kernels(SparseMatmul, _sparse_matmul))
