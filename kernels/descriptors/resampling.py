"""Operations that sample a two-dimensional image at other places than its own."""

from typing import Self

from kernels.descriptors.fused import FUSED, FusedOperation
from kernels.descriptors.operation import Operand, Size, require
from kernels.descriptors.schema import Schema, TensorSpec, quantized
from kernels.descriptors.tensor import DataType, image_axes

_AXES = image_axes(4, "batch", "channel")
_SIZES = {"N C": "Images and channels of dst.", "IH IW OH OW": "The height and the width of src and of dst."}


class _Resampling(FusedOperation, frozen=True, kw_only=True):
    src: Operand

    def validate(self) -> None:
        super().validate()
        sides = (*self.src.shape[2:], *self.result.shape[2:])
        require(min(sides) > 0, "each height and width must be at least 1")

    def sizes(self) -> dict[str, Size]:
        return dict(zip("N C OH OW IH IW".split(), (*self.result.shape, *self.src.shape[2:]), strict=True))


class Resize(_Resampling, frozen=True, kw_only=True):
    """Output o takes the nearest input at or below o * inputs / outputs, along the height and the width."""

    name = "resize"
    schema = Schema(
        tensors={"src": TensorSpec("[N, C, IH, IW]", _AXES), "dst": TensorSpec("[N, C, OH, OW]", _AXES)},
        sizes=_SIZES,
        features={
            "bilinear": "It interpolates between the four inputs around that place.",
            "align-corners": "The first and last places of src and dst meet, and a place is rounded.",
            "half-pixel": "Places are those of the pixels' centres.",
        },
        shared=(quantized("src", "dst"), FUSED),
    )

    bilinear: bool
    align_corners: bool = False
    half_pixel_centers: bool = False

    def validate(self) -> None:
        super().validate()
        has_both = self.align_corners and self.half_pixel_centers
        require(not has_both, "corners and centres cannot both be aligned")

    def with_batch(self, length: int) -> Self | None:
        return self._along_first_axis(length)

    def feature_flags(self) -> dict[str, object]:
        places = {"align-corners": self.align_corners, "half-pixel": self.half_pixel_centers}
        return {**super().feature_flags(), "bilinear": self.bilinear, **places}


class Regions(_Resampling, frozen=True, kw_only=True):
    """Cuts each box of an image into OH x OW bins, and takes the maximum of each (ROI pooling)."""

    name = "regions"
    schema = Schema(
        tensors={
            "src": TensorSpec("[any, C, IH, IW]", _AXES),
            "boxes": TensorSpec("[N, 4], each as (x1, y1, x2, y2)."),
            "images": TensorSpec("[N]: the image of src that each box lies in.", dtype=DataType.S32),
            "dst": TensorSpec("[N, C, OH, OW]", _AXES),
        },
        sizes={
            **_SIZES,
            "h_ratio w_ratio": "The units of a box in one pixel.",
            "h_samples w_samples": "Samples in a bin; 0 stands for one a pixel.",
        },
        features={"align": "A bin gives the mean of bilinear samples instead (ROI align)."},
        shared=(quantized("src", "boxes", "dst"), FUSED),
    )

    boxes: Operand
    ratios: tuple[float, float]  # Along the height and the width, as are the samples.
    samples: tuple[int, int] | None

    @property
    def images(self) -> Operand:
        return Operand.input("images", DataType.S32, *self.boxes.shape[:1])

    def own_operands(self) -> list[Operand]:
        return [self.src, self.boxes, self.images]

    def validate(self) -> None:
        super().validate()
        require(self.boxes.shape[1:] == (4,), "the boxes must have the shape [count, 4]")
        is_valid = min(self.ratios) > 0 and min(self.samples or (0,)) >= 0
        require(is_valid, "a ratio or a number of samples is too small")

    def sizes(self) -> dict[str, Size]:
        own = (*map(float, self.ratios), *(self.samples or (0, 0)))
        return super().sizes() | dict(zip(("h_ratio", "w_ratio", "h_samples", "w_samples"), own, strict=True))

    def feature_flags(self) -> dict[str, object]:
        return super().feature_flags() | {"align": self.samples}


OPERATIONS = (Resize, Regions)
