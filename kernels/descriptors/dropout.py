"""Dropout, whose draws follow from a seed and each element's index."""

from msgspec import Struct

from kernels.descriptors.operation import Operand, Size
from kernels.descriptors.schema import Schema, TensorSpec
from kernels.descriptors.tensor import DataType

DROPOUT = Schema(
    tensors={
        "dropout_mask": TensorSpec("An output: 1 where an element was kept, else 0.", dtype=DataType.U8)
    },
    sizes={
        "dropout_probability": "That of dropping an element.",
        "dropout_seed dropout_offset": "Those of the generator. They may need a `long`.",
    },
    features={"dropout": "Elements are dropped at random, and the others grow to make up for them."},
)


class Dropout(Struct, frozen=True):
    """docs/reference/benchdnn.md says which element gets which draw."""

    probability: float  # A number of f32.
    seed: int = 0
    offset: int = 0
    mask: Operand | None = None

    @property
    def threshold(self) -> int:
        """An element is kept if its draw is above this."""
        return int((2**32 - 1) * self.probability)


def dropout_sizes(dropout: Dropout | None) -> dict[str, Size]:
    given = dropout or Dropout(0.0)
    return {
        "dropout_probability": given.probability,
        "dropout_seed": given.seed,
        "dropout_offset": given.offset,
    }
