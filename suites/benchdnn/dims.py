"""Descriptors that list sizes, such as `8x3x5:8x1x1_n"name"`."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from suites.benchdnn.driver import Settings

Shape = tuple[int, ...]

_MOST_AXES = 12


def shapes(descriptor: str) -> list[Shape]:
    return [tuple(map(int, part.split("x"))) for part in descriptor.split(":")]


def spelled(all_shapes: Iterable[Sequence[int]]) -> str:
    return ":".join("x".join(map(str, shape)) for shape in all_shapes)


def parse(text: str, fewest: int = 1, most: int = 1) -> tuple[str, str]:
    """A shape with fewer axes than the first gets sizes of 1 on its right."""
    sizes, _, name = text.partition("n")
    parts = sizes.removesuffix("_").split(":")
    if not fewest <= len(parts) <= most or not all(
        re.fullmatch(r"[0-9]{1,18}(x[0-9]{1,18})*", part) for part in parts
    ):
        raise ValueError(f"it must read like {':'.join(['8x3x5'] * fewest)}")
    found = shapes(":".join(parts))
    rank = max(map(len, found))
    if rank > _MOST_AXES:
        raise ValueError(f"a tensor has at most {_MOST_AXES} axes")
    return spelled((*shape, *[1] * (rank - len(shape))) for shape in found), name.strip('"\u201c\u201d')


def sizes(descriptor: str) -> dict[str, int]:
    """Of tensors that broadcast to one shape."""
    return {f"D{axis}": size for axis, size in enumerate(broadcast(shapes(descriptor)))}


def resized(descriptor: str, new: dict[str, int]) -> str:
    """A tensor that was broadcast along an axis still is."""
    whole = broadcast(old := shapes(descriptor))
    return spelled(
        [new[f"D{axis}"] if size == whole[axis] else size for axis, size in enumerate(shape)] for shape in old
    )


def broadcast(all_shapes: Sequence[Shape]) -> Shape:
    return tuple(next((size for size in along if size != 1), 1) for along in zip(*all_shapes, strict=True))


def unchanged(settings: Settings, descriptor: str) -> tuple[Settings, str]:
    return settings, descriptor


def with_minibatch(settings: Settings, descriptor: str) -> tuple[Settings, str]:
    kept = dict(settings)
    return kept, _with_first(descriptor, kept.pop("mb"))


@lru_cache(maxsize=1024)
def _with_first(descriptor: str, size: str) -> str:
    return descriptor if size == "0" else re.sub(r"^\d+", size, descriptor)
