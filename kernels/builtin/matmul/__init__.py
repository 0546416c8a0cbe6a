"""The matrix product. kernels.toml has the general kernels for plain problems."""

from kernels.builtin.matmul.four_bits import FourBitProduct
from kernels.builtin.matrix.contractions import MatrixContractions
from kernels.builtin.matrix.method import ON_MATRIX_UNITS
from kernels.builtin.matrix.units import factor_types, sums_with
from kernels.builtin.steps.builder import PlanBuilder
from kernels.builtin.steps.kernel import StepKernel, double_kernel
from kernels.builtin.steps.products import finish_sums, matrix_product
from kernels.builtin.tuned.choice import DOTS, ROWS, method_for
from kernels.builtin.tuned.contractions import TunedContractions
from kernels.builtin.tuned.product import Matrix, Product, Term
from kernels.builtin.tuned.single import SingleProduct
from kernels.descriptors.matmul import PLAIN_TYPES, Matmul
from kernels.devices import DeviceFacts
from kernels.planning.kernel import Tunables
from kernels.planning.plan import Sums

_TUNED_FEATURES = ("bias", "batches", "broadcast", "strides")
_ONLY_FUSED = "takes only problems with an attribute, a blocked layout, or a type beyond f32, f16 and bf16"


def _matmul(builder: PlanBuilder, op: Matmul) -> None:
    src, wei = map(builder.read, op.factored()[:2])
    finish_sums(builder, op, matrix_product(builder, src, wei, integers=op.sums_integers))


class _Fused(StepKernel[Matmul]):
    """A plain problem is done in one launch by the others."""

    def objection(self, operation: Matmul, tunables: Tunables) -> str | None:
        return _ONLY_FUSED if operation.is_plain else None


class _FusedTuned(TunedContractions[Matmul]):
    def objection(self, operation: Matmul, tunables: Tunables) -> str | None:
        return _ONLY_FUSED if operation.is_plain else super().objection(operation, tunables)


class _Tuned(SingleProduct[Matmul]):
    def product(self, operation: Matmul) -> Product:
        matrices = {name: Matrix.of(name, tensor, -2, -1) for name, tensor in operation.tensors.items()}
        term = Term(matrices["src"], matrices["wei"], operation.depth)
        (rows, columns), starts = operation.result.shape[-2:], operation.table("batch_offsets")
        return Product(rows, columns, (term,), matrices["dst"], matrices.get("bias"), starts).folded()


class _FusedOnUnits(MatrixContractions[Matmul]):
    def objection(self, operation: Matmul, tunables: Tunables) -> str | None:
        return _ONLY_FUSED if operation.is_plain else super().objection(operation, tunables)


class _OnUnits(_Tuned):
    def objection(self, operation: Matmul, tunables: Tunables) -> str | None:
        if factor_types(operation) != (operation.first.dtype, operation.second.dtype):
            return "takes only two factors of f16 or of bf16, or of f32 where tf32 is allowed"
        return super().objection(operation, tunables)

    def sums(self, tunables: Tunables) -> Sums:
        return sums_with(tunables)

    def reason_to_wait(self, operation: Matmul, device: DeviceFacts) -> str | None:
        is_bound_by_memory = method_for(self.product(operation), device) in (DOTS, ROWS)
        return super().reason_to_wait(operation, device) if is_bound_by_memory else None


KERNELS = (
    _Fused.of(Matmul, _matmul, name="fused_matmul_general"),
    double_kernel(Matmul, _matmul, "fused_matmul_f64"),
    *_Tuned.for_each_method(Matmul, PLAIN_TYPES, _TUNED_FEATURES, priority=4.5),
    *_OnUnits.for_each_method(Matmul, PLAIN_TYPES, _TUNED_FEATURES, priority=4.4, methods=[ON_MATRIX_UNITS]),
    _FusedTuned.like(Matmul, _matmul, "fused_matmul_tuned"),
    _FusedOnUnits.like(Matmul, _matmul, "fused_matmul_matrix"),
    FourBitProduct.of(),
)
