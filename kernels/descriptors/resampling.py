"""Operations that sample an image at other places than its own."""

from typing import Self

from kernels.descriptors.fused import FUSED, FusedOperation
from kernels.descriptors.operation import Operand, Size, require
from kernels.descriptors.schema import Schema, TensorSpec, quantized
from kernels.descriptors.tensor import DataType, image_axes
from kernels.descriptors.windows import IMAGE_AXES

_AXES = image_axes(4, "batch", "channel")


def _require_sides(*operands: Operand) -> None:
    sides = [side for operand in operands for side in operand.shape[2:]]
    require(sides and min(sides) > 0, "an image needs a width, and each of its sides must be at least 1")


class Resampling(FusedOperation, frozen=True, kw_only=True):
    """Output o takes the nearest input at or below o * inputs / outputs, along each spatial axis."""

    name = "resampling"
    schema = Schema(
        tensors={
            "src diff_src": TensorSpec("[N, C, ID, IH, IW]", IMAGE_AXES),
            "diff_dst dst": TensorSpec("[N, C, OD, OH, OW]", IMAGE_AXES),
        },
        sizes={
            "N C": "Images and channels.",
            "ID IH IW OD OH OW": "The depth, height and width of src and of dst. An absent axis counts as 1.",
        },
        features={
            "linear": "It interpolates between the two inputs around that place. At an edge, one repeats.",
            "align-corners": "The first and last places of src and dst meet, and a place is rounded.",
            "half-pixel": "Places are those of the pixels' centres, as always in benchdnn.",
            "3d": "The images have a depth.",
            "backward": "It hands diff_dst back to diff_src, with the same weights.",
        },
        shared=(quantized("src", "dst"), FUSED),
    )

    data: Operand  # The source; in the backward pass, diff_dst.
    linear: bool
    align_corners: bool = False
    half_pixel_centers: bool = False
    backward: bool = False

    @property
    def sides(self) -> list[tuple[int, int]]:
        """Of src and of dst, along each spatial axis."""
        src, dst = (self.result, self.data) if self.backward else (self.data, self.result)
        return list(zip(src.shape[2:], dst.shape[2:], strict=True))

    def validate(self) -> None:
        super().validate()
        _require_sides(self.data, self.result)
        has_both = self.align_corners and self.half_pixel_centers
        require(not has_both, "corners and centres cannot both be aligned")

    def with_batch(self, length: int) -> Self | None:
        return self._along_first_axis(length)

    def sizes(self) -> dict[str, Size]:
        sizes: dict[str, Size] = dict(zip("NC", self.result.shape, strict=False))
        for axis, pair in zip("DHW", [(1, 1), (1, 1), *self.sides][-3:], strict=True):
            sizes[f"I{axis}"], sizes[f"O{axis}"] = pair
        return sizes

    def feature_flags(self) -> dict[str, object]:
        places = {"align-corners": self.align_corners, "half-pixel": self.half_pixel_centers}
        own = {"linear": self.linear, "3d": self.sides[2:], "backward": self.backward}
        return {**super().feature_flags(), **places, **own}


class Regions(FusedOperation, frozen=True, kw_only=True):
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
            "N C": "Images and channels of dst.",
            "IH IW OH OW": "The height and the width of src and of dst.",
            "h_ratio w_ratio": "The units of a box in one pixel.",
            "h_samples w_samples": "Samples in a bin; 0 stands for one a pixel.",
        },
        features={"align": "A bin gives the mean of bilinear samples instead (ROI align)."},
        shared=(quantized("src", "boxes", "dst"), FUSED),
    )

    src: Operand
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
        _require_sides(self.src, self.result)
        require(self.boxes.shape[1:] == (4,), "the boxes must have the shape [count, 4]")
        is_valid = min(self.ratios) > 0 and min(self.samples or (0,)) >= 0
        require(is_valid, "a ratio or a number of samples is too small")

    def sizes(self) -> dict[str, Size]:
        sizes = (*self.result.shape, *self.src.shape[2:], *map(float, self.ratios), *(self.samples or (0, 0)))
        return dict(zip("N C OH OW IH IW h_ratio w_ratio h_samples w_samples".split(), sizes, strict=True))

    def feature_flags(self) -> dict[str, object]:
        return super().feature_flags() | {"align": self.samples}


OPERATIONS = (Resampling, Regions)
