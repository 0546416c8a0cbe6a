"""The syntax of attributes, such as scales and post-ops. Each function raises ValueError with the reason."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from kernels.descriptors.post_ops import BENCHDNN_FUNCTIONS, BENCHDNN_OPERATORS, Function, Operator, Unary
from kernels.descriptors.tensor import nearest_f32
from suites.benchdnn.layouts import spelled_tag
from suites.benchdnn.values import data_type, real

OUTPUT_SCALE = "oscale"  # The post-op into which an older output scale is translated. No batch may name it.

_SINGLE = ("common", "host_scalar", "0")
_POLICY = re.compile(r"common|host_scalar|per_(oc|ocic|tensor|dim_([0-3]|01))|mx|dynamic_fp|[0-9]{1,9}")
_ARGUMENT = re.compile(r"src[0-2]?|wei|dst|msrc[0-9]+|attr_post_op_dw_(wei|dst)")


class Quantity(NamedTuple):
    """The scales or the zero points of one argument."""

    policy: str
    value: float | None
    dtype: str
    groups: tuple[int, ...]  # Along the last axes.


class Side(NamedTuple):
    """A post-op's tensor."""

    dtype: str
    policy: str = "common"
    tag: str = "any"
    strides: str = ""


class SumEntry(NamedTuple):
    scale: float = 1.0
    zero: float = 0.0
    dtype: str = ""


class BinaryEntry(NamedTuple):
    operator: Operator
    operand: Side
    condition: Side | None = None


class ScaleEntry(NamedTuple):
    policy: str
    value: float


class DepthwiseEntry(NamedTuple):
    taps: int
    stride: int
    pad: int
    dtype: str


class DropoutEntry(NamedTuple):
    probability: float
    seed: int
    tag: str  # Of the mask.
    offset: int


PostOpEntry = Unary | SumEntry | BinaryEntry | ScaleEntry | DepthwiseEntry


def in_f32(text: str) -> float:
    return nearest_f32(real(text))


def entries(text: str) -> list[str]:
    return re.split(r"(?<![0-9.]e)\+", text) if text else []


def _policy(text: str) -> str:
    if not _POLICY.fullmatch(text.lower()):
        raise ValueError(f"'{text}' is neither a mask nor a policy such as common, per_oc or per_tensor")
    return text.lower()


@lru_cache(maxsize=256)
def quantities(text: str, usual_type: str) -> dict[str, Quantity]:
    """From ARG:POLICY[:VALUE][:TYPE][:GROUPS], joined by +."""
    found = {}
    for entry in entries(text):
        argument, *parts = entry.split(":")
        if not (_ARGUMENT.fullmatch(argument) and parts):
            raise ValueError(f"'{entry}' must start like src:common, wei:per_oc or dst:common")
        policy, value = _policy(parts.pop(0)), None
        if policy in _SINGLE:
            value = in_f32(parts.pop(0)) if parts else float(usual_type == "f32")
        elif parts and re.match(r"[-.0-9]", parts[0]):
            # Scales are drawn around it. Zero points that were all alike would hide a wrong index.
            around = in_f32(parts.pop(0))
            value = around if usual_type == "f32" else None
        dtype = data_type(parts.pop(0)) if parts else usual_type
        if parts and not re.fullmatch(r"[1-9][0-9]{0,17}x[1-9][0-9]{0,17}", ":".join(parts)):
            raise ValueError(f"in '{entry}', the groups must read like 32x1")
        groups = tuple(map(int, parts[0].split("x"))) if parts else ()
        found["src" if argument == "src0" else argument] = Quantity(policy, value, dtype, groups)
    return found


def dropout(text: str) -> DropoutEntry | None:
    """From P[:SEED[:TAG[:OFFSET[:HOST_SCALARS]]]]. A probability of 0 drops nothing."""
    probability, seed, tag, offset, *rest = (*text.split(":"), *("0", "0", "any", "0")[text.count(":") + 1 :])
    if not 0 <= in_f32(probability or "0") <= 1:
        raise ValueError("it starts with a probability from 0 to 1")
    if rest[1:] or not all(re.fullmatch(r"-?[0-9]{1,19}", n) and abs(int(n)) < 2**63 for n in (seed, offset)):
        raise ValueError("it reads P:SEED:TAG:OFFSET:HOST_SCALARS, with whole numbers for SEED and OFFSET")
    entry = DropoutEntry(in_f32(probability or "0"), int(seed), spelled_tag(tag), int(offset))
    return entry if entry.probability else None


def _side_tag(text: str) -> str:
    return "any" if text == "grouped" else spelled_tag(text)  # That one follows --grouped.


def _side(parts: list[str]) -> Side:
    if not 1 <= len(parts) <= 4 or not all(re.fullmatch(r"[0-9]+(x[0-9]+)*", part) for part in parts[3:]):
        raise ValueError("a binary post-op reads like add:f32, add:f32:per_oc or add:f32:3:ab")
    parsers: tuple[Callable[[str], str], ...] = (data_type, _policy, _side_tag, str)
    return Side(*(parse(part) for parse, part in zip(parsers, parts, strict=False)))


def _post_op(entry: str) -> PostOpEntry:
    name, *parts = entry.split(":")
    name = re.sub(r"^(eltwise|binary)_|_dst$|_use_dst_for_bwd$", "", name.lower())
    if name in BENCHDNN_FUNCTIONS and len(parts) <= 3:
        return Unary(Function(name), *[in_f32(part) for part in parts][:2])
    if name == "sum" and len(parts) <= 3:
        scale, zero, dtype = (*parts, *("1", "0", "")[len(parts) :])
        return SumEntry(in_f32(scale), in_f32(zero), dtype and data_type(dtype))
    if name == OUTPUT_SCALE and len(parts) == 2 and parts[0] not in ("mx", "dynamic_fp"):
        return ScaleEntry(_policy(parts[0]), in_f32(parts[1]))
    if name == "prelu" and len(parts) <= 1:
        return BinaryEntry(Operator.PRELU, Side("f32", _policy(parts[0]) if parts else "common", "axb"))
    if name == "select" and 1 <= len(parts) <= 2:
        condition = _side(["s8", *(parts[1].split(".") if parts[1:] else ["per_tensor"])])
        return BinaryEntry(Operator.SELECT, _side(parts[0].split(".")), condition)
    if name in BENCHDNN_OPERATORS and name not in ("prelu", "select"):
        return BinaryEntry(Operator(name), _side(parts))
    window = re.fullmatch(r"k([1-9]\d{0,8})s([1-9]\d{0,8})p(\d{1,9})", parts[0]) if parts else None
    if name == "dw" and window and len(parts) <= 2:
        taps, stride, pad = map(int, window.groups())
        return DepthwiseEntry(taps, stride, pad, data_type(parts[1]) if parts[1:] else "f32")
    raise ValueError(f"'{entry}' is no post-op; they read like sum:0.5, relu, add:f32:per_oc or dw:k3s1p1")


@lru_cache(maxsize=256)
def post_ops(text: str) -> tuple[PostOpEntry, ...]:
    return tuple(map(_post_op, entries(text)))
