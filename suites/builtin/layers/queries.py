"""Descriptors that the validation or the is-this-supported query must refuse, each for its own reason."""

import math

from msgspec.structs import replace

from kernels.descriptors.coded import F32, S32, Codec, Coded
from kernels.descriptors.normalization import PARAMETERS, BatchNorm
from kernels.descriptors.tensor import DataType
from kernels.errors import Invalid, Unimplemented

_SHAPE = (1, 2, 3, 2)


def _of(codec: Codec, shape: tuple[int, ...] = _SHAPE, **parameters: tuple[int, ...]) -> BatchNorm:
    vectors = {name: Coded(F32, parameters.get(name, (2,))) for name in PARAMETERS}
    return BatchNorm(Coded(codec, shape), Coded(codec, shape), "nchw", vectors, eps=0.0, least_variance=1.0)


_GOOD = _of(F32)

# Each descriptor, the kind of refusal, and words that its reason must have. No kind means supported.
QUERIES: dict[str, tuple[BatchNorm, type[Exception] | None, str]] = {
    "validation/shapes": (replace(_GOOD, dst=Coded(F32, (1, 2, 2, 3))), Invalid, "the output's [1, 2, 2, 3]"),
    "validation/rank": (_of(F32, (2, 2, 3)), Invalid, "has 3 axes"),
    "validation/types": (replace(_GOOD, dst=Coded(Codec(DataType.F16), _SHAPE)), Invalid, "the output f16"),
    "validation/missing": (
        replace(_GOOD, parameters={"mean": Coded(F32, (2,))}),
        Invalid,
        "variance is missing",
    ),
    "validation/parameter-rank": (_of(F32, gamma=(1, 2)), Invalid, "gamma has 2 axes"),
    "validation/parameter-length": (_of(F32, beta=(3,)), Invalid, "beta has 3 elements, for 2 channels"),
    "validation/channels": (replace(_of(F32, (1, 2, 3, 5)), layout="nhwc"), Invalid, "for 5 channels"),
    "validation/eps": (replace(_GOOD, eps=-1e-3), Invalid, "eps is"),
    "validation/variance": (replace(_GOOD, least_variance=0.0), Invalid, "variance + eps"),
    "validation/scale-zero": (_of(Codec(DataType.U8, 0.0)), Invalid, "the scale of src"),
    "validation/scale-nan": (_of(Codec(DataType.S16, math.nan)), Invalid, "the scale of src"),
    "support/s32": (_of(S32), Unimplemented, "not s32"),
    "support/bf16": (_of(Codec(DataType.BF16)), Unimplemented, "not bf16"),
    "support/s8": (_of(Codec(DataType.S8, 0.5)), Unimplemented, "not s8"),
    "support/f32": (_GOOD, None, ""),
    "support/f16": (_of(Codec(DataType.F16)), None, ""),
    "support/qasymm8": (_of(Codec(DataType.U8, 0.5, 3)), None, ""),
    "support/qsymm16": (_of(Codec(DataType.S16, 0.5)), None, ""),
}
