"""The logistic function and tanh in 16-bit fixed point, as integer LSTMs define them."""

from typing import ClassVar

from kernels.descriptors.coded import Codec, Coded, CodedOperation, require
from kernels.descriptors.tensor import DataType

UNIT = Codec(DataType.S16, 2.0**-15)


class Squash(CodedOperation, frozen=True):
    """Bit for bit gemmlowp's approximations, which are off by several steps of the result.

    Both come from exp(-|x|): a polynomial on the last quarter below 0, times a constant for each higher bit.
    Three Newton steps then give the reciprocal of one plus that.
    """

    name: ClassVar[str] = "squash"

    src: Coded
    integer_bits: int  # Of the input's 15.
    is_tanh: bool

    def check(self) -> None:
        require(self.src.codec.dtype is DataType.S16, "a fixed-point input has 16 bits")
        require(
            0 <= self.integer_bits <= 6, "a fixed-point input's scale is a power of two from 2^-15 to 2^-9"
        )

    def sources(self) -> dict[str, Coded]:
        return {"src": self.src}

    def targets(self) -> dict[str, Coded]:
        return {"dst": Coded(UNIT, self.src.shape)}
