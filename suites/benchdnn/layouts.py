"""benchdnn's layout tags: a letter for each axis from the outermost in, with x for all the others.

A capital marks an axis that is also cut into blocks, which follow with their sizes: aBx16b.
"""

import re
from functools import cache
from string import ascii_lowercase

from kernels.descriptors.tensor import dense_strides
from kernels.errors import Invalid

# Tags such as nhwc and gOIhw16i16o name the axes, which these list in their logical order.
_NAMED_AXES = ("ncdhw", "goidhw", "tnc", "ldigo", "ldnc")
_LETTERS = frozenset("abcdefghijklx")


@cache
def _lettered(tag: str) -> str:
    used = set(tag.lower()) - set("0123456789")
    if used <= _LETTERS:
        return tag
    for axes in _NAMED_AXES:
        if used <= set(axes):
            names = "".join(axis for axis in axes if axis in used)
            letters = ascii_lowercase[: len(names)]
            return tag.translate(str.maketrans(names + names.upper(), letters + letters.upper()))
    return ""


def spelled_tag(text: str) -> str:
    well_formed = re.fullmatch(r"[a-zA-Z]+([1-9]\d{0,8}[a-z])*", text, re.ASCII)
    if text not in ("any", "undef") and not (well_formed and _lettered(text)):
        raise ValueError("it takes any, or a tag such as abx, ba or aBx16b")
    return text


def parse_tag(text: str) -> str:
    return "any" if text == "undef" else spelled_tag(text)


def is_blocked(tag: str) -> bool:
    return not (tag.isalpha() and tag.islower())


@cache
def arrangement(tag: str, rank: int) -> tuple[tuple[int, ...], tuple[tuple[int, int], ...]]:
    """The axes from the outermost in, and then the blocks, each as its axis and its size."""
    lettered = "abx" if tag in ("any", "undef") else _lettered(tag).lower()
    axes, outer = ascii_lowercase[:rank], re.split(r"\d", lettered)[0]
    blocks = re.findall(r"(\d+)(\D)", lettered)
    if "x" in outer:  # Such a tag serves any rank, so it may name axes that the tensor lacks.
        outer = outer.replace("x", "".join(axis for axis in axes if axis not in outer))
        outer = "".join(axis for axis in outer if axis in axes)
        blocks = [(size, axis) for size, axis in blocks if axis in axes]
    if sorted(outer) != list(axes) or any(axis not in axes for _, axis in blocks):
        raise Invalid(f"the tag {tag} does not name each of {rank} axes once")
    return tuple(map(axes.index, outer)), tuple((axes.index(axis), int(size)) for size, axis in blocks)


def strides(tag: str, shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """Of a tag without blocks. None stands for dense and row-major, which is also our choice for `any`."""
    order = arrangement(tag, len(shape))[0]
    return None if list(order) == sorted(order) else dense_strides(shape, order)
