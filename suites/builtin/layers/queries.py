"""Layers that the validation or the is-this-supported query must refuse, each for its own reason."""

import dataclasses
import math

from msgspec import Struct
from msgspec.structs import replace

from kernels.descriptors.tensor import DataType
from kernels.devices import DeviceFacts
from kernels.errors import ClfarmError, Invalid, Unimplemented
from kernels.selection.selector import refusal
from suites.builtin.layers.vectors import TYPES
from suites.graph.images import BATCH_NORM_PARAMETERS, batch_norm
from suites.graph.tensors import F32, S32, Codec, ImageType, TensorType

_SHAPE = (1, 2, 3, 2)


class BatchNormLayer(Struct, frozen=True):
    src: TensorType
    dst: TensorType
    parameters: dict[str, TensorType]
    layout: str = "nchw"
    eps: float = 0.0
    least_variance: float = 1.0

    def refusal(self, device: DeviceFacts) -> ClfarmError | None:
        """The selector is asked about the general kernel as if it listed only the four types of ArmNN's
        layer.
        """
        from kernels.selection.library import built_in

        try:
            src = ImageType(self.src.codec, self.src.shape, self.layout)
            operation = batch_norm(src, self.dst, self.parameters, self.eps, self.least_variance)
        except Invalid as error:
            return error
        general = next(kernel for kernel in built_in() if kernel.name == "bnorm_general")
        types = {**general.types, "src": frozenset(codec.dtype for codec in TYPES.values())}
        return refusal(operation, device, [dataclasses.replace(general, types=types)])


def _of(codec: Codec, shape: tuple[int, ...] = _SHAPE, **parameters: tuple[int, ...]) -> BatchNormLayer:
    vectors = {name: TensorType(F32, parameters.get(name, (2,))) for name in BATCH_NORM_PARAMETERS}
    return BatchNormLayer(TensorType(codec, shape), TensorType(codec, shape), vectors)


_GOOD = _of(F32)
# Each layer, the kind of refusal, and words that its reason must have. No kind means supported.
QUERIES: dict[str, tuple[BatchNormLayer, type[Exception] | None, str]] = {
    "validation/shapes": (
        replace(_GOOD, dst=TensorType(F32, (1, 2, 2, 3))),
        Invalid,
        "the output's [1, 2, 2, 3]",
    ),
    "validation/rank": (_of(F32, (2, 2, 3)), Invalid, "has 3 axes"),
    "validation/types": (
        replace(_GOOD, dst=TensorType(Codec(DataType.F16), _SHAPE)),
        Invalid,
        "the output f16",
    ),
    "validation/missing": (
        replace(_GOOD, parameters={"mean": TensorType(F32, (2,))}),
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
