"""The built-in block formats. Their layouts are those of GGUF files."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from suites.kernel_tests.blocks import BlockFormat, block

Field = NDArray[Any]  # A row for each block.
_E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])


def _digits(packed: Field, bits: int, run: int) -> Field:
    """Each run of bytes gives its lowest bits first, and then the next higher ones."""
    runs, shifts = packed.reshape(len(packed), packed.shape[1] // run, 1, run), np.arange(0, 8, bits)[:, None]
    return np.asarray((runs >> shifts) % 2**bits).reshape(len(packed), packed.shape[1] * 8 // bits)


@block(32, d="f16", qs="u8[16]")
def q4_0(d: Field, qs: Field) -> Field:
    return np.asarray(d * (_digits(qs, 4, 16) - 8))


@block(32, d="f16", m="f16", qs="u8[16]")
def q4_1(d: Field, m: Field, qs: Field) -> Field:
    return np.asarray(d * _digits(qs, 4, 16) + m)


@block(32, d="f16", qs="i8[32]")
def q8_0(d: Field, qs: Field) -> Field:
    return np.asarray(d * qs)


@block(256, d="f16", dmin="f16", scales="u8[12]", qs="u8[128]")
def q4_K(d: Field, dmin: Field, scales: Field, qs: Field) -> Field:  # noqa: N802
    # Each 32 numbers have a scale and a minimum of 6 bits. Those of the last four runs are in two pieces.
    of_scales, of_minima, low_bits = np.split(scales, 3, axis=1)
    scale = np.hstack((of_scales % 64, low_bits % 16 + (of_scales >> 6 << 4)))
    minimum = np.hstack((of_minima % 64, (low_bits >> 4) + (of_minima >> 6 << 4)))
    return np.asarray(d * scale.repeat(32, 1) * _digits(qs, 4, 32) - dmin * minimum.repeat(32, 1))


@block(256, ql="u8[128]", qh="u8[64]", scales="i8[16]", d="f16")
def q6_K(ql: Field, qh: Field, scales: Field, d: Field) -> Field:  # noqa: N802
    return np.asarray(d * scales.repeat(16, 1) * (_digits(ql, 4, 64) + 16 * _digits(qh, 2, 32) - 32))


@block(32, e="e8m0", qs="u8[16]")
def mxfp4(e: Field, qs: Field) -> Field:
    return np.asarray(e * np.concatenate((_E2M1, -_E2M1))[_digits(qs, 4, 16)])


FORMATS: dict[str, BlockFormat] = {each.name: each for each in (q4_0, q4_1, q8_0, q4_K, q6_K, mxfp4)}
