"""Operations of object detectors. A box is (x1, y1, x2, y2)."""

from enum import StrEnum, auto
from typing import ClassVar

from kernels.descriptors.coded import F32, S32, Codec, Coded, CodedOperation, require
from kernels.descriptors.windows import Image


class Decay(StrEnum):
    """What a chosen box does to the score of one that it overlaps. detect.cl has this order."""

    ZERO = auto()  # At an intersection over union of `overlap` or more, as for the next.
    LINEAR = auto()  # Times 1 - IoU.
    GAUSSIAN = auto()  # Times exp(-IoU^2 / sigma), at any overlap.
    DROP = auto()  # Like ZERO, but the box goes whatever its score.


class Suppress(CodedOperation, frozen=True, kw_only=True):
    """Non-maximum suppression in one image, each class by itself.

    The results list the chosen from the best down, with zeros behind them. Ties go to the earlier row.
    """

    name: ClassVar[str] = "suppress"

    scores: Coded  # [rows, classes]
    boxes: Coded  # [rows, classes or 1, 4]
    first_class: int
    least_score: float  # A candidate lies above it.
    decay: Decay
    overlap: float
    sigma: float = 1.0
    least_decayed: float = 0.0  # A box whose score has decayed to below it is dropped.
    most_in_class: int = -1  # Negative is no limit, as for the next.
    most: int = -1
    by_class: bool = False  # The results are ordered by class first.

    def check(self) -> None:
        require(len(self.scores.shape) == 2, "the scores must have the shape [boxes, classes]")
        rows, classes = self.scores.shape
        require(
            self.boxes.shape in ((rows, classes, 4), (rows, 1, 4)),
            f"there must be {rows} boxes, or so many for each class",
        )
        require(self.decay is not Decay.GAUSSIAN or self.sigma > 0, "sigma must be above 0")

    def sources(self) -> dict[str, Coded]:
        return {"scores": self.scores, "boxes": self.boxes}

    def targets(self) -> dict[str, Coded]:
        room = (self.scores.elements,)
        return {
            "kept": Coded(F32, room),
            "rows": Coded(S32, room),
            "classes": Coded(S32, room),
            "total": Coded(S32, (1,)),
        }


class Keypoints(CodedOperation, frozen=True):
    """The peak of each channel of each square heat map, refined by a quadratic through its neighbours."""

    name: ClassVar[str] = "keypoints"

    maps: Image
    boxes: Coded  # Where each map lies.
    score_codec: Codec
    place_codec: Codec
    flatness: float  # A quadratic whose determinant is below it, absolutely or relatively, refines nothing.

    def check(self) -> None:
        self.maps.check("the heat map")
        require(self.maps.size("h") == self.maps.size("w") >= 2, "a heat map is square, and at least 2 wide")
        require(self.boxes.shape == (self.maps.size("n"), 4), "each heat map needs a box")

    def sources(self) -> dict[str, Coded]:
        return {"maps": self.maps.tensor, "boxes": self.boxes}

    def targets(self) -> dict[str, Coded]:
        shape = (self.maps.size("n"), self.maps.size("c"))
        return {"scores": Coded(self.score_codec, shape), "places": Coded(self.place_codec, (*shape, 2))}
