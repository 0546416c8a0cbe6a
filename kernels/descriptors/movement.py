"""Operations that only move stored elements."""

from typing import ClassVar

from msgspec import Struct

from kernels.descriptors.coded import S32, Coded, CodedOperation, require, require_axis


class Walk(Struct, frozen=True):
    """One axis of a result. Each index along it goes `step` further along one axis of the source."""

    size: int
    axis: int = 0
    step: int = 1  # With 0, the result repeats itself.


class Move(CodedOperation, frozen=True):
    """Transposes, slices, reverses, tiles, pads, and shuffles blocks."""

    name: ClassVar[str] = "move"

    src: Coded
    walks: tuple[Walk, ...]
    origin: tuple[int, ...]  # Where in the source the first element is.
    padded: bool = False  # What lies outside the source is then the one element of `fill`.

    def check(self) -> None:
        require(len(self.origin) == len(self.src.shape), "the origin needs an index for each axis")
        low, high = list(self.origin), list(self.origin)
        for walk in self.walks:
            require_axis(self.src, walk.axis)
            (low if walk.step < 0 else high)[walk.axis] += (walk.size - 1) * walk.step
        inside = all(0 <= a <= b < size for a, b, size in zip(low, high, self.src.shape, strict=True))
        empty = not all(walk.size for walk in self.walks)
        require(
            inside or empty or self.padded, f"it reaches outside a tensor of shape {list(self.src.shape)}"
        )

    def sources(self) -> dict[str, Coded]:
        return {"src": self.src} | ({"fill": Coded(self.src.codec, (1,))} if self.padded else {})

    def targets(self) -> dict[str, Coded]:
        return {"dst": Coded(self.src.codec, tuple(walk.size for walk in self.walks))}


class Gather(CodedOperation, frozen=True):
    """As numpy's `take`. An index outside the axis gives zero bits."""

    name: ClassVar[str] = "gather"

    src: Coded
    axis: int
    indices: tuple[int, ...]  # Their shape.

    def check(self) -> None:
        require_axis(self.src, self.axis)

    def sources(self) -> dict[str, Coded]:
        return {"src": self.src, "indices": Coded(S32, self.indices)}

    def targets(self) -> dict[str, Coded]:
        shape = self.src.shape
        return {"dst": Coded(self.src.codec, (*shape[: self.axis], *self.indices, *shape[self.axis + 1 :]))}


class Join(CodedOperation, frozen=True):
    name: ClassVar[str] = "join"

    parts: tuple[Coded, ...]
    axis: int

    def check(self) -> None:
        require(self.parts, "there is nothing to join")
        for part in self.parts:
            require_axis(part, self.axis)
        others = {(part.codec, part.shape[: self.axis], part.shape[self.axis + 1 :]) for part in self.parts}
        require(len(others) == 1, f"the parts must have one type, and differ only along axis {self.axis}")

    def sources(self) -> dict[str, Coded]:
        return {f"part{number}": part for number, part in enumerate(self.parts)}

    def targets(self) -> dict[str, Coded]:
        shape, length = self.parts[0].shape, sum(part.shape[self.axis] for part in self.parts)
        return {"dst": Coded(self.parts[0].codec, (*shape[: self.axis], length, *shape[self.axis + 1 :]))}
