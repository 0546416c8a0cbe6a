"""Images as images.h reads them."""

from kernels.descriptors.tensor import dense_strides
from kernels.descriptors.windows import Image
from kernels.planning.plan import Program


def image_program(file: str) -> Program:
    return Program(("codec.h", "coded.h", "images.h", file))


def image_entries(image: Image, letters: str = "ncdhw") -> list[int]:
    """An axis that the image lacks has a size and a stride of 1."""
    strides = dict(zip(image.axes, dense_strides(image.tensor.shape), strict=True))
    return [*map(image.size, letters), *(strides.get(letter, 1) for letter in letters)]
