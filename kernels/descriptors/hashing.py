"""Operations that are defined by a particular scrambling of bits."""

from typing import ClassVar

from kernels.descriptors.coded import F32, S32, Coded, CodedOperation, require


class Uniform(CodedOperation, frozen=True):
    """TensorFlow's stateless stream of numbers in [0, 1): Philox 4x32 with ten rounds, from two seeds."""

    name: ClassVar[str] = "uniform"

    length: int

    def sources(self) -> dict[str, Coded]:
        return {"seeds": Coded(S32, (2,))}

    def targets(self) -> dict[str, Coded]:
        return {"dst": Coded(F32, (self.length,))}


class Fingerprint(CodedOperation, frozen=True):
    """FarmHash's Fingerprint64 of each f32 seed followed by each row's bytes, as a signed number."""

    name: ClassVar[str] = "fingerprint"

    seeds: int
    rows: Coded

    @property
    def row_bytes(self) -> int:
        return self.rows.around(0)[2] * self.rows.codec.dtype.size

    def check(self) -> None:
        require(self.rows.shape, "the input must have rows")

    def sources(self) -> dict[str, Coded]:
        return {"seeds": Coded(F32, (self.seeds,)), "rows": self.rows}

    def targets(self) -> dict[str, Coded]:
        return {"dst": Coded(F32, (self.seeds, self.rows.shape[0]))}
