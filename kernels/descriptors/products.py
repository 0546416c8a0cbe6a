"""What matrix products and convolutions have in common."""

from kernels.descriptors.fused import FusedOperation
from kernels.descriptors.operation import Operand
from kernels.descriptors.tensor import DataType


class SumOfProducts(FusedOperation, frozen=True, kw_only=True):
    """Sums of products, plus a bias. Integers are summed exactly, unless a scale varies within a sum."""

    first: Operand
    second: Operand
    bias: Operand | None = None  # It has the result's rank.
    allows_tf32: bool = False  # Factors of f32 may be rounded to 11 significant bits.

    @property
    def depth(self) -> int:
        """The number of terms in a sum."""
        raise NotImplementedError

    def outer_scales(self) -> tuple[Operand | None, Operand | None]:
        """Each factor's scale in the result's rank, if it is the same for all terms of a sum."""
        raise NotImplementedError

    def factored(self) -> tuple[Operand, Operand, list[Operand]]:
        """The factors without the scales that can multiply the finished sums, and those scales."""
        outer = self.outer_scales()
        first = self.first.unscaled() if outer[0] else self.first
        return first, self.second.unscaled() if outer[1] else self.second, list(filter(None, outer))

    @property
    def sums_integers(self) -> bool:
        """Quantised factors that are wider than a byte use their whole range, and would overflow s32."""
        is_wide = any(factor.scale and factor.dtype.size > 1 for factor in (self.first, self.second))
        return not is_wide and all(each.dtype.is_integer and not each.scale for each in self.factored()[:2])

    @property
    def may_use_tf32(self) -> bool:
        """Whether that is allowed, and would round a factor."""
        types = {self.first.dtype, self.second.dtype}
        return self.allows_tf32 and DataType.F32 in types and not types & {DataType.S32, DataType.F64}

    @property
    def flops(self) -> int:
        return 2 * self.result.elements * self.depth

    def feature_flags(self) -> dict[str, object]:
        return super().feature_flags() | {"bias": self.bias}
