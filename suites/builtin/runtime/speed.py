"""What the speed cases measure."""

from enum import StrEnum

from kernels.descriptors.basics import Arithmetic, Copy, Zero
from kernels.descriptors.operation import Operation


class Speed(StrEnum):
    LAUNCH = "launch"
    UPLOAD = "upload"
    DOWNLOAD = "download"
    COPY = "copy"
    ARITHMETIC = "arithmetic"
    MATRIX = "matrix"


# Of those that run a kernel, at the sizes that are only checked.
SMALL_PROBLEMS: dict[Speed, Operation] = {
    Speed.LAUNCH: Zero(1, 1),
    Speed.COPY: Copy(1),
    Speed.ARITHMETIC: Arithmetic(1, 3),
    Speed.MATRIX: Arithmetic(1, 24),
}
