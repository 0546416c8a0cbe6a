"""The tuned kernels of matmul and lstm_gemm, each of which is a single product."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from kernels.descriptors.lstm import LstmGemm
from kernels.descriptors.matmul import Matmul
from kernels.descriptors.tensor import DataType, Tensor
from kernels.devices import MODEST_GPU, DeviceFacts
from kernels.planning.kernel import ANY_TENSOR, DIFFERENT_TYPES, Kernel
from kernels.planning.plan import Plan
from kernels.products.choice import METHODS, method_for
from kernels.products.method import Method, Setting
from kernels.products.product import FLOATS, Matrix, Product, Term


def _matrix(name: str, tensor: Tensor, down: int, across: int, at: int = 0) -> Matrix:
    """`down` and `across` are axes."""
    steps = tensor.steps
    return Matrix(name, tensor.dtype, tensor.start + at, steps[down], steps[across])


def of_matmul(matmul: Matmul) -> Product:
    matrices = {name: _matrix(name, tensor, -2, -1) for name, tensor in matmul.tensors().items()}
    term = Term(matrices["src"], matrices["wei"], matmul.depth)
    starts = matmul.tables()["batch_offsets"]()
    rows, columns = matmul.dst.shape[-2:]
    return Product(rows, columns, (term,), matrices["dst"], matrices.get("bias"), starts).folded()


def of_lstm_gemm(gemm: LstmGemm) -> Product:
    tensors = gemm.tensors()
    b, f, y, x = range(4)

    def matrix(name: str, down: int, across: int, direction: int) -> Matrix:
        return _matrix(name, tensors[name], down, across, gemm.direction * tensors[name].steps[direction])

    pairs = (("input", "weights", gemm.input_size), ("hidden", "recurrent", gemm.hidden_size))
    terms = tuple(
        Term(matrix(data, b, x, y), matrix(weights, x, y, f), depth)
        for data, weights, depth in pairs
        if data in tensors
    )
    bias = matrix("bias", b, x, y) if "bias" in tensors else None
    return Product(gemm.batch, 4 * gemm.hidden_size, terms, matrix("output", b, x, f), bias)


class _Tuner(Struct, frozen=True):
    method: Method
    lower: Callable[[Any], Product]

    @property
    def space(self) -> Mapping[str, Sequence[int]]:
        return self.method.space

    def _product(self, operation: Any) -> Product:
        return self.method.arranged(self.lower(operation))

    def default(self, operation: Any, device: DeviceFacts) -> Setting:
        return self.method.default(self._product(operation), device)

    def settings(self, operation: Any, device: DeviceFacts) -> Iterator[Setting]:
        return self.method.settings(self._product(operation), device)

    def misfit(self, operation: Any, tunables: Any) -> str | None:
        return self.method.misfit(self._product(operation), tunables)

    def lack(self, operation: Any, device: DeviceFacts, tunables: Any) -> str | None:
        if (size := self.method.local_bytes(device, tunables)) < device.local_memory:
            return None
        return f"needs {size:,} bytes of local memory, and the device has {device.local_memory:,}"

    def plan(self, operation: Any, device: DeviceFacts, tunables: Any) -> Plan:
        return self.method.plan(self._product(operation), device, tunables)

    def untuned_plan(self, operation: Any) -> Plan:
        return self.plan(operation, MODEST_GPU, self.default(operation, MODEST_GPU))

    def reserve(self, operation: Any, device: DeviceFacts) -> str | None:
        if (suited := method_for(self.lower(operation), device)) is not self.method:
            return f"leaves this shape on this device to {operation.name}_{suited.name}"
        return None


def _kernels(
    operation: type[Matmul | LstmGemm],
    lower: Callable[[Any], Product],
    types: frozenset[DataType],
    features: Sequence[str],
    priority: float,
) -> Iterator[Kernel]:
    for method in METHODS:
        tuner = _Tuner(method, lower)
        yield Kernel(
            name=f"{operation.name}_{method.name}",
            operation=operation.name,
            types={ANY_TENSOR: types},
            features=frozenset({*features, DIFFERENT_TYPES}),
            layouts=frozenset(operation.vocabulary.layouts),
            priority=lambda _: priority,
            plan=tuner.untuned_plan,
            tuner=tuner,
            reserve=tuner.reserve,
        )


_LSTM_FEATURES = ("bias", "hidden", "batches", "directions", "sequence", "offset", "pitches")
# Each is just ahead of the operation's other kernels, so that a pack's whole number stays ahead of it.
KERNELS = (
    *_kernels(Matmul, of_matmul, FLOATS, ("bias", "batches", "broadcast", "strides"), 4.5),
    *_kernels(LstmGemm, of_lstm_gemm, FLOATS - {DataType.BF16}, _LSTM_FEATURES, 0.5),
)
