"""Recurrent networks: a matrix product and an elementwise cell for each step."""

from collections.abc import Iterator

from kernels.builtin.rnn import backward, forward
from kernels.builtin.rnn.gemm import Gemm, Step, Submatrix
from kernels.builtin.rnn.workspace import Workspace
from kernels.builtin.tuned.composite import TUNED_PRIORITY, ProductPlanner, cached_on_cpu
from kernels.builtin.tuned.product import Matrix, Product, Term
from kernels.descriptors.rnn import Cell, Rnn
from kernels.descriptors.tensor import DataType
from kernels.devices import DeviceFacts
from kernels.errors import Unimplemented
from kernels.planning.kernel import ANY_TENSOR, DIFFERENT_TYPES, Kernel, Tunables, every_feature
from kernels.planning.plan import Launch, Plan

# Every step is several launches, and a plan holds them all.
_MAX_CELLS = 200_000


def _steps(workspace: Workspace) -> Iterator[Step]:
    rnn = workspace.rnn
    if rnn.layers * rnn.directions * rnn.steps > _MAX_CELLS:
        raise Unimplemented(f"layers x directions x steps is above {_MAX_CELLS:,}")
    yield from forward.steps(workspace)
    if rnn.backward:
        yield from backward.steps(workspace)


class _General(Kernel[Rnn]):
    def plan(self, operation: Rnn, device: DeviceFacts, tunables: Tunables) -> Plan:
        workspace = Workspace(operation)
        return workspace.plan(step.launch() if isinstance(step, Gemm) else step for step in _steps(workspace))


class _Int8(_General):
    def objection(self, operation: Rnn, tunables: Tunables) -> str | None:
        is_f32 = operation.data_type is DataType.F32
        return "takes f32 only in an LSTM" if is_f32 and operation.cell is not Cell.LSTM else None


class _Tuned(Kernel[Rnn]):
    """Its products add in f32, so there is none for int8, whose sums must be exact."""

    is_reserved = True

    def plan(self, operation: Rnn, device: DeviceFacts, tunables: Tunables) -> Plan:
        workspace, products = Workspace(operation), ProductPlanner(device)
        launches: list[Launch] = []
        for step in _steps(workspace):
            launches += products.launches(_product(step)) if isinstance(step, Gemm) else (step,)
        return products.completed(workspace.plan(launches))

    def reason_to_wait(self, operation: Rnn, device: DeviceFacts) -> str | None:
        return cached_on_cpu(operation.state_width * operation.gates * operation.hidden, device, "a step")

    def settings(self, operation: Rnn, device: DeviceFacts) -> Iterator[Tunables]:
        yield {}  # It has no tunables, and is worth a try on any problem.


def _product(gemm: Gemm) -> Product:
    def matrix(part: Submatrix) -> Matrix:
        return Matrix(part.tensor, DataType.F32, part.offset, part.pitch, part.column_stride)

    term, c = Term(matrix(gemm.a), matrix(gemm.b), gemm.a.columns), matrix(gemm.c)
    return Product(gemm.c.rows, gemm.c.columns, (term,), c, c if gemm.accumulate else None)


def _kernel(
    kind: type[Kernel[Rnn]], name: str, priority: int, data: set[DataType], *lacks: str
) -> Kernel[Rnn]:
    types = {"src_layer": frozenset(data), ANY_TENSOR: frozenset({*data, DataType.F32})}
    features = every_feature(Rnn, *lacks)
    return kind(name=name, operation=Rnn, types=types, features=features, fixed_priority=priority)


_F32, _HALVES = {DataType.F32}, {DataType.F16, DataType.BF16}

KERNELS = (
    _kernel(_General, "rnn_f32", 9, _F32, "int8", DIFFERENT_TYPES),
    _kernel(_Int8, "rnn_int8", 10, {DataType.U8, DataType.S8, DataType.F32}, "backward"),
    _kernel(_General, "rnn_half", 10, _HALVES, "int8"),
    _kernel(_Tuned, "rnn_f32_tuned", TUNED_PRIORITY, _F32, "int8", DIFFERENT_TYPES),
    _kernel(_Tuned, "rnn_half_tuned", TUNED_PRIORITY, _HALVES, "int8"),
)
