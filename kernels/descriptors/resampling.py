"""Operations that sample a two-dimensional image at other places than its own."""

from typing import ClassVar

from kernels.descriptors.coded import S32, Codec, Coded, CodedOperation, require
from kernels.descriptors.windows import Image


class _Resampling(CodedOperation, frozen=True):
    src: Image
    height: int
    width: int
    codec: Codec

    def _check_sizes(self) -> None:
        self.src.check("the input")
        sizes = (self.height, self.width, self.src.size("h"), self.src.size("w"))
        require(min(sizes) > 0, "each height and width must be at least 1")


class Resize(_Resampling, frozen=True):
    """Output o lies at o * inputs / outputs, unless one of the two options moves it."""

    name: ClassVar[str] = "resize"

    bilinear: bool  # Else the nearest input at or below that place.
    align_corners: bool = False  # The first and the last places meet, and "nearest" rounds.
    half_pixel_centers: bool = False

    @property
    def dst(self) -> Image:
        return self.src.resized(self.codec, h=self.height, w=self.width)

    def check(self) -> None:
        self._check_sizes()
        require(
            not (self.align_corners and self.half_pixel_centers), "corners and centres cannot both be aligned"
        )

    def sources(self) -> dict[str, Coded]:
        return {"src": self.src.tensor}

    def targets(self) -> dict[str, Coded]:
        return {"dst": self.dst.tensor}


class Regions(_Resampling, frozen=True):
    """Each box (x1, y1, x2, y2) of an image of the batch, cut into height x width bins."""

    name: ClassVar[str] = "regions"

    boxes: Coded
    ratios: tuple[float, float]  # Of the boxes' units to the image's, along h and w.
    # The mean of so many bilinear samples along h and w, with 0 for one a pixel. Without, the bin's maximum.
    samples: tuple[int, int] | None

    @property
    def dst(self) -> Image:
        return self.src.resized(self.codec, n=self.boxes.shape[0], h=self.height, w=self.width)

    def check(self) -> None:
        self._check_sizes()
        require(self.boxes.shape[1:] == (4,), "the boxes must have the shape [count, 4]")
        require(
            min(self.ratios) > 0 and min(self.samples or (0,)) >= 0,
            "a ratio or a number of samples is too small",
        )

    def sources(self) -> dict[str, Coded]:
        return {"src": self.src.tensor, "boxes": self.boxes, "images": Coded(S32, self.boxes.shape[:1])}

    def targets(self) -> dict[str, Coded]:
        return {"dst": self.dst.tensor}
