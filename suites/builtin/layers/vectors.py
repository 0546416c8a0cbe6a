"""Vectors with known answers. Each lists one channel after another."""

from math import inf
from typing import Any

from msgspec import Struct

from kernels.descriptors.tensor import DataType
from suites.graph.tensors import F32, Codec

Row = tuple[float, ...]


class Vector(Struct, frozen=True, kw_only=True):
    """All are stored numbers, for an image of 3 x 2 in each channel."""

    codec: Codec
    parameters: Codec | None = None  # Where theirs is another, as for the next.
    output: Codec | None = None
    eps: float = 0.0
    mean: Row
    variance: Row
    gamma: Row
    beta: Row
    src: tuple[Row, ...]
    dst: tuple[Row, ...]


def _stored(codec: Codec, eps: float, src: tuple[Row, ...], dst: tuple[Row, ...], **reals: Row) -> Vector:
    """From real numbers that the codec holds exactly. `reals` are the four parameters."""

    def row(given: Row) -> Row:
        return tuple(round(x / codec.scale) + codec.zero for x in given) if codec.dtype.is_integer else given

    parameters: dict[str, Any] = {name: row(given) for name, given in reals.items()}
    return Vector(codec=codec, eps=eps, src=tuple(map(row, src)), dst=tuple(map(row, dst)), **parameters)


def _known(codec: Codec) -> Vector:
    """ArmNN's. It is weak: channel 0 is the identity, and nothing reaches eps, a tie or a limit."""
    src, dst = ((1, 4, 4, 2, 1, 6), (1, 1, 4, 1, -2, 4)), ((1, 4, 4, 2, 1, 6), (3, 3, 4, 3, 2, 4))
    return _stored(codec, 0.0, src, dst, mean=(3, -2), variance=(4, 9), gamma=(2, 1), beta=(3, 2))


def _with_eps(codec: Codec) -> Vector:
    """Without eps, one channel divides by zero; with eps outside the root, both are wrong."""
    src = ((1, 2, 0, -0.75, 1.5, 0.5), (-2, 0, 2, 4, 1, 3))
    dst = ((1, 3, -1, -2.5, 2, 0), (4.5, 2.5, 0.5, -1.5, 1.5, -0.5))
    return _stored(codec, 0.25, src, dst, mean=(1, 2), variance=(0, 3.75), gamma=(1, -2), beta=(1, 0.5))


_U8, _S16, _F16 = Codec(DataType.U8, 1 / 20, 50), Codec(DataType.S16, 1 / 20), Codec(DataType.F16)
TYPES = {"f32": F32, "f16": _F16, "qasymm8": _U8, "qsymm16": _S16}

# Channel 0 is halved, and channel 1 halved and negated.
# Halves go away from zero, before the zero point is added.
_HALVES: dict[str, Row] = {"mean": (0, 0), "variance": (4, 4), "gamma": (1, -1), "beta": (0, 0)}
# Channel 0 is multiplied by 64, and channel 1 by -64.
_GROWTH: dict[str, Row] = {"mean": (0, 0), "variance": (1, 1), "gamma": (64, -64), "beta": (0, 0)}


def _scaled(
    how: dict[str, Any], codec: Codec, src: Row, dst: tuple[Row, Row], out: Codec | None = None
) -> Vector:
    return Vector(codec=codec, parameters=F32, output=out, src=(src, src), dst=dst, **how)


VECTORS = {
    **{f"{name}/known": _known(codec) for name, codec in TYPES.items()},
    **{f"{name}/eps": _with_eps(codec) for name, codec in TYPES.items()},
    "qasymm8/ties": _scaled(
        _HALVES,
        Codec(DataType.U8, 1.0, 50),
        (51, 55, 49, 45, 53, 54),
        ((51, 53, 49, 47, 52, 52), (49, 47, 51, 53, 48, 48)),
    ),
    "qsymm16/ties": _scaled(
        _HALVES,
        Codec(DataType.S16, 0.25),
        (1, 5, -1, -5, 3, 20001),
        ((1, 3, -1, -3, 2, 10001), (-1, -3, 1, 3, -2, -10001)),
    ),
    # f16 rounds its own ties to even: these halves lie between two subnormal numbers.
    "f16/ties": _scaled(
        _HALVES,
        _F16,
        tuple(n * 2.0**-24 for n in (1, 3, 5, 7, 2, 0)),
        (tuple(n * 2.0**-24 for n in (0, 2, 2, 4, 1, 0)), tuple(n * -(2.0**-24) for n in (0, 2, 2, 4, 1, 0))),
    ),
    "qasymm8/saturation": _scaled(
        _GROWTH,
        Codec(DataType.U8, 0.5, 128),
        (128, 129, 130, 127, 126, 255),
        ((128, 192, 255, 64, 0, 255), (128, 64, 0, 192, 255, 0)),
    ),
    "qsymm16/saturation": _scaled(
        _GROWTH,
        Codec(DataType.S16, 0.5),
        (0, 511, 512, -512, -513, 32767),
        ((0, 32704, 32767, -32768, -32768, 32767), (0, -32704, -32768, 32767, 32767, -32768)),
    ),
    "f16/saturation": _scaled(
        _GROWTH,
        _F16,
        (0, 1, 1023.5, 1024, -1024, -3),
        ((0, 64, 65504, inf, -inf, -192), (0, -64, -65504, -inf, inf, 192)),
    ),
    "qasymm8/rescaled": _scaled(
        _HALVES,
        Codec(DataType.U8, 2.0, 10),
        (10, 11, 12, 0, 40, 7),
        ((100, 104, 108, 60, 220, 88), (100, 96, 92, 140, 0, 112)),
        Codec(DataType.U8, 0.25, 100),
    ),
}
