"""An axis along which a product's results are independent, so that a few can be computed alone."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from kernels.descriptors.operation import Operand
from kernels.descriptors.products import SumOfProducts
from kernels.descriptors.tensor import DataType

_TILES = (4, 8, 16, 32, 64, 128, 256)


class FreeAxis(NamedTuple):
    factor: Operand  # The one that has it.
    in_factor: int
    in_result: int
    samples: set[int]  # The places along it at which a kernel is most likely to be wrong.
    size_field: str | None = None  # One of the operation that repeats its length.

    @property
    def length(self) -> int:
        return self.factor.shape[self.in_factor]

    def axes(self, op: SumOfProducts) -> dict[str, int]:
        """Which axis it is, in each tensor that has it."""
        results = (each for each in (op.result, op.bias) if each and each.shape[self.in_result] > 1)
        return {self.factor.name: self.in_factor} | {each.name: self.in_result for each in results}

    def narrowed(self, op: SumOfProducts, length: int, dtype: DataType | None = None) -> SumOfProducts:
        """The same operation on dense tensors of that length. With `dtype`, they all have that type."""
        axes = self.axes(op)

        def cut(operand: Operand) -> Operand:
            shape = list(operand.shape)
            if operand.name in axes:
                shape[axes[operand.name]] = length
            tensor = replace(operand.tensor, shape=tuple(shape), placement=None, dtype=dtype or operand.dtype)
            return replace(operand, tensor=tensor)

        fields: dict[str, Any] = {name: getattr(op, name) for name in op.__struct_fields__}
        changes: dict[str, Any] = {n: cut(value) for n, value in fields.items() if isinstance(value, Operand)}
        return replace(op, **changes, **({self.size_field: length} if self.size_field else {}))


def tile_edges(length: int) -> set[int]:
    """Both ends, and both sides of the first and the last border between tiles of any usual size."""
    borders = {border for tile in _TILES for border in (tile, (length - 1) // tile * tile)}
    return {
        place for border in (0, length, *borders) for place in (border - 1, border) if 0 <= place < length
    }
