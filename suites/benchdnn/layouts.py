"""benchdnn's layout tags: a letter for each axis from the outermost in, with x for all the others."""

import re
from string import ascii_lowercase

from kernels.descriptors.tensor import dense_strides
from kernels.errors import Invalid


def parse_tag(text: str) -> str:
    if not re.fullmatch(r"any|undef|[a-lxA-L]+(\d+[a-l])*", text, re.ASCII):
        raise ValueError("it takes any, or a tag such as abx, ba or aBx16b")
    return "any" if text == "undef" else text


def is_blocked(tag: str) -> bool:
    return not (tag.isalpha() and tag.islower())


def strides(tag: str, shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """Of a tag without blocks. None stands for dense and row-major, which is also our choice for `any`."""
    if tag == "any":
        return None
    axes = ascii_lowercase[: len(shape)]
    order = tag.replace("x", "".join(axis for axis in axes if axis not in tag))
    if sorted(order) != list(axes):
        raise Invalid(f"the tag {tag} does not name each of {len(shape)} axes once")
    return None if order == axes else dense_strides(shape, [axes.index(axis) for axis in order])
