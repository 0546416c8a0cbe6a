"""Operations of object detectors. A box is (x1, y1, x2, y2)."""

from collections.abc import Iterable
from enum import StrEnum, auto
from typing import Self

from kernels.descriptors.fused import FUSED, FusedOperation
from kernels.descriptors.operation import Operand, Operation, Size, require
from kernels.descriptors.schema import STORAGE, Schema, TensorSpec, quantized
from kernels.descriptors.tensor import DataType, image_axes


class Decay(StrEnum):
    """What a chosen box does to the score of one that it overlaps. detect.cl has this order."""

    ZERO = auto()
    LINEAR = auto()
    GAUSSIAN = auto()
    DROP = auto()


class Suppress(Operation, frozen=True, kw_only=True):
    """Non-maximum suppression in one image, each class by itself.

    The results list the chosen boxes from the best down, with zeros behind them. Ties go to the earlier row.
    """

    name = "suppress"
    schema = Schema(
        tensors={
            "scores": TensorSpec("[height, width]: a row for each box, and a column for each class."),
            "boxes": TensorSpec("[height, boxes_in_row, 4], each as (x1, y1, x2, y2)."),
            "rows classes": TensorSpec("[height * width]: those of the chosen.", dtype=DataType.S32),
            "total": TensorSpec("[1]: how many were chosen.", dtype=DataType.S32),
            "kept": TensorSpec("[height * width]: their scores.", dtype=DataType.F32),
        },
        sizes={
            "height width boxes_in_row": "As in the shapes. boxes_in_row is 1 or the width.",
            "first_class": "Classes below it are left out.",
            "most_in_class most": "How many may be chosen in a class, and in all.",
            "least_score": "A candidate's score lies above it.",
            "overlap sigma": "As in the features.",
            "least_decayed": "A box whose score has decayed to below it is dropped.",
        },
        features={
            "zero": "A score becomes 0 where the intersection over union (IoU) with a chosen box reaches "
            "`overlap`.",
            "linear": "There it is multiplied by 1 - IoU.",
            "gaussian": "At any overlap it is multiplied by exp(-IoU^2 / sigma).",
            "drop": "Like `zero`, but the box goes whatever its score.",
            "by-class": "The results are ordered by class first.",
        },
        shared=(quantized("scores", "boxes"), STORAGE),
    )

    scores: Operand
    boxes: Operand
    first_class: int
    least_score: float
    decay: Decay
    overlap: float
    sigma: float = 1.0
    least_decayed: float = 0.0
    most_in_class: int = -1  # A negative number is no limit, as for the next.
    most: int = -1
    by_class: bool = False

    def operands(self) -> Iterable[Operand | None]:
        room, s32 = self.scores.elements, DataType.S32
        lists = (Operand.output(name, s32, room) for name in ("rows", "classes"))
        kept, total = Operand.output("kept", DataType.F32, room), Operand.output("total", s32, 1)
        return self.scores, self.boxes, kept, *lists, total

    @property
    def flops(self) -> int:
        """Each choice looks at every score."""
        count = self.scores.elements
        return count * (count if self.most < 0 else max(min(count, self.most), self.scores.shape[0]))

    def validate(self) -> None:
        require(len(self.scores.shape) == 2, "the scores must have the shape [boxes, classes]")
        rows, classes = self.scores.shape
        is_complete = self.boxes.shape in ((rows, classes, 4), (rows, 1, 4))
        require(is_complete, f"there must be {rows} boxes, or so many for each class")
        require(self.decay is not Decay.GAUSSIAN or self.sigma > 0, "sigma must be above 0")

    def sizes(self) -> dict[str, Size]:
        """In the order of detect.cl's arguments."""
        (height, width), limits = self.scores.shape, {"most_in_class": self.most_in_class, "most": self.most}
        return {
            "height": height,
            "width": width,
            "boxes_in_row": self.boxes.shape[1],
            "first_class": self.first_class,
            **{name: height * width if limit < 0 else limit for name, limit in limits.items()},
            **{key: float(getattr(self, key)) for key in "least_score overlap sigma least_decayed".split()},
        }

    def feature_flags(self) -> dict[str, object]:
        return super().feature_flags() | {self.decay: True, "by-class": self.by_class}


class Keypoints(FusedOperation, frozen=True, kw_only=True):
    """The peak of each channel of each square heat map, refined by a quadratic through its neighbours."""

    name = "keypoints"
    schema = Schema(
        tensors={
            "maps": TensorSpec("[N, C, side, side]", image_axes(4, "batch", "channel")),
            "boxes": TensorSpec("[N, 4]: where each map lies, as (x1, y1, x2, y2)."),
            "places": TensorSpec("[N, C, 2]: where each peak lies, as (x, y)."),
            "scores": TensorSpec("[N, C]: the heat there."),
        },
        sizes={
            "N C side": "As in the shapes.",
            "flatness": "A quadratic with a smaller determinant, absolute or relative, refines nothing.",
        },
        shared=(quantized("maps", "boxes", "places", "scores"), FUSED),
    )

    maps: Operand
    boxes: Operand
    places: Operand
    flatness: float

    def validate(self) -> None:
        super().validate()
        count, _, height, width = self.maps.shape
        require(height == width >= 2, "a heat map is square, and at least 2 wide")
        require(self.boxes.shape == (count, 4), "each heat map needs a box")

    def with_batch(self, length: int) -> Self | None:
        return self._along_first_axis(length)

    def sizes(self) -> dict[str, Size]:
        count, channels, side, _ = self.maps.shape
        return {"N": count, "C": channels, "side": side, "flatness": float(self.flatness)}


OPERATIONS = (Suppress, Keypoints)
