"""One LSTM step. kernels.toml has the general kernels, and these are the tuned ones."""

from kernels.builtin.tuned.product import Matrix, Product, Term
from kernels.builtin.tuned.single import SingleProduct
from kernels.descriptors.lstm import LstmGemm
from kernels.descriptors.tensor import DataType


class _Tuned(SingleProduct[LstmGemm]):
    def product(self, operation: LstmGemm) -> Product:
        tensors = operation.tensors
        b, f, y, x = range(4)

        def matrix(name: str, down: int, across: int, direction: int) -> Matrix:
            start = operation.direction * tensors[name].steps[direction]
            return Matrix.of(name, tensors[name], down, across, start)

        pairs = (("input", "weights", operation.input_size), ("hidden", "recurrent", operation.hidden_size))
        terms = tuple(
            Term(matrix(data, b, x, y), matrix(weights, x, y, f), depth)
            for data, weights, depth in pairs
            if data in tensors
        )
        bias = matrix("bias", b, x, y) if "bias" in tensors else None
        return Product(operation.batch, 4 * operation.hidden_size, terms, matrix("output", b, x, f), bias)


KERNELS = _Tuned.for_each_method(
    LstmGemm, frozenset({DataType.F32, DataType.F16}), LstmGemm.schema.flat.features, priority=0.5
)
