"""The names by which manifests, `clfarm ops` and the docs speak of an operation."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

from msgspec import Struct

from kernels.descriptors.tensor import DataType

T = TypeVar("T")


class TensorSpec(Struct, frozen=True):
    meaning: str
    axes: Sequence[str] = ()  # Those along which a kernel may ask for the stride.
    dtype: DataType | None = None  # Its usual type, where that is not the type of the data.
    is_broadcast: bool = False  # Whether its elements repeat to cover the result.


class Schema(Struct, frozen=True, kw_only=True, dict=True):
    """Each name with its meaning.

    Names that share a meaning may stand in one key, with spaces between them.
    """

    tensors: Mapping[str, TensorSpec] = {}  # The main result comes last.
    sizes: Mapping[str, str] = {}
    features: Mapping[str, str] = {}
    tables: Mapping[str, str] = {}  # Buffers of `int` that say where things are.
    layouts: tuple[str, ...] = ()  # The plain one comes first.
    shared: tuple["Schema", ...] = ()  # Parts that other operations have too.

    @property
    def result(self) -> str:
        return list(self.tensors)[-1].split()[-1]

    @cached_property
    def flat(self) -> "Schema":
        """The same with its shared parts merged in, and with one name in each key."""
        parts = [self, *(part.flat for part in self.shared)]
        return Schema(
            tensors=dict(_by_name([part.tensors for part in parts])),
            sizes=dict(_by_name([part.sizes for part in parts])),
            features=dict(_by_name([part.features for part in parts])),
            tables=dict(_by_name([part.tables for part in parts])),
            layouts=self.layouts,
        )


def _by_name(mappings: Sequence[Mapping[str, T]]) -> Iterator[tuple[str, T]]:
    for mapping in mappings:
        for names, meaning in mapping.items():
            yield from ((name, meaning) for name in names.split())


def numbered(pattern: str, count: int, first: int = 0) -> str:
    """A key for the names that the pattern gives with each number in place of its {}."""
    return " ".join(pattern.format(number) for number in range(first, first + count))


EMPTY = Schema(features={"empty": "A tensor has no elements."})

STORAGE = Schema(
    features={
        "strides": "A tensor is not dense and row-major. Use its strides, or its layout table.",
        "blocks": "A tensor has a blocked layout, such as nChw16c. Use its layout table.",
    },
    shared=(EMPTY,),
)


def quantized(*tensors: str) -> Schema:
    """For tensors that may have scales and zero points."""
    scales, zeros = (" ".join(name + suffix for name in tensors) for suffix in ("_scales", "_zero_points"))
    return Schema(
        tensors={
            scales: TensorSpec("The tensor stands for (stored - zero point) * scale.", dtype=DataType.F32),
            zeros: TensorSpec("The tensor's zero points.", dtype=DataType.S32),
        },
        features={"scales": "A tensor has scales.", "zero-points": "A tensor has zero points."},
    )
