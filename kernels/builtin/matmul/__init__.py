"""The matrix product. kernels.toml has the general kernels for plain problems."""

from kernels.builtin.matmul.four_bits import FourBitProduct
from kernels.builtin.steps.builder import PlanBuilder
from kernels.builtin.steps.kernel import StepKernel, double_kernel
from kernels.builtin.steps.products import finish_sums, matrix_product
from kernels.builtin.tuned.contractions import TunedContractions
from kernels.builtin.tuned.product import Matrix, Product, Term
from kernels.builtin.tuned.single import SingleProduct
from kernels.descriptors.matmul import PLAIN_TYPES, Matmul
from kernels.planning.kernel import Tunables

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


KERNELS = (
    _Fused.of(Matmul, _matmul, name="fused_matmul_general"),
    double_kernel(Matmul, _matmul, "fused_matmul_f64"),
    *_Tuned.for_each_method(Matmul, PLAIN_TYPES, ("bias", "batches", "broadcast", "strides"), priority=4.5),
    _FusedTuned.like(Matmul, _matmul, "fused_matmul_tuned"),
    FourBitProduct.of(),
)
