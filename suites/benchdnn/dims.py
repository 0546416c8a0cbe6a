"""Descriptors that list sizes, such as `8x3x5:8x1x1_n"name"`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from suites.benchdnn.driver import Settings, split_name

Shape = tuple[int, ...]

_MOST_AXES = 12


def shapes(descriptor: str) -> list[Shape]:
    return [tuple(map(int, part.split("x"))) for part in descriptor.split(":")]


def spelled(all_shapes: Iterable[Sequence[int]]) -> str:
    return ":".join("x".join(map(str, shape)) for shape in all_shapes)


def broadcast(all_shapes: Sequence[Shape]) -> Shape:
    return tuple(next((size for size in along if size != 1), 1) for along in zip(*all_shapes, strict=True))


@dataclass(frozen=True)
class Shapes:
    """The descriptors of so many tensors, which broadcast to one shape."""

    fewest: int = 1
    most: int = 1

    def parse(self, text: str) -> tuple[str, str]:
        """A shape with fewer axes than the first gets sizes of 1 on its right."""
        sizes, name = split_name(text)
        is_well_formed = re.fullmatch(r"[0-9]{1,18}([x:][0-9]{1,18})*", sizes)
        if not (is_well_formed and self.fewest <= sizes.count(":") + 1 <= self.most):
            raise ValueError(f"it must read like {':'.join(['8x3x5'] * self.fewest)}")
        if (rank := max(map(len, found := shapes(sizes)))) > _MOST_AXES:
            raise ValueError(f"a tensor has at most {_MOST_AXES} axes")
        return spelled((*shape, *[1] * (rank - len(shape))) for shape in found), name

    def sizes(self, descriptor: str) -> dict[str, int]:
        return {f"D{axis}": size for axis, size in enumerate(broadcast(shapes(descriptor)))}

    def resized(self, descriptor: str, sizes: dict[str, int]) -> str:
        """A tensor that was broadcast along an axis still is."""
        whole = broadcast(old := shapes(descriptor))
        return spelled([sizes[f"D{i}"] if n == whole[i] else n for i, n in enumerate(shape)] for shape in old)

    def normalize(self, settings: Settings, descriptor: str) -> tuple[Settings, str]:
        if "mb" not in settings:
            return settings, descriptor
        size = (kept := dict(settings)).pop("mb")
        return kept, descriptor if size == "0" else size + descriptor.lstrip("0123456789")
