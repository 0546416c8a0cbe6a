"""What a launch can give to a kernel's parameters."""

from msgspec import Struct

from kernels.descriptors.tensor import DataType


class Number(Struct, frozen=True):
    """A scalar or a vector. It takes its type from its parameter, once the program is built."""

    value: int | float | tuple[int | float, ...]
    data: bytes = b""  # Its bytes, where it has a type of its own. They serve if the parameter's is unknown.


class Bytes(Struct, frozen=True, tag="bytes", tag_field="kind"):
    """A value as the kernel gets it, such as a struct."""

    data: bytes


class Local(Struct, frozen=True, tag="local", tag_field="kind"):
    size: int  # In bytes.


class ImageOf(Struct, frozen=True, tag="image", tag_field="kind"):
    """An image with a buffer's content. What the kernel writes to it goes back to the buffer."""

    buffer: str
    order: str  # Of its channels, such as "rgba".
    dtype: DataType
    size: tuple[int, ...]  # In pixels, the width first.
    type_name: str = ""  # Its parameter's, such as "image2d_t".
    is_written: bool = False


class Sampler(Struct, frozen=True, tag="sampler", tag_field="kind"):
    is_normalized: bool
    addressing: str  # As OpenCL's constants are called, without CL_ADDRESS_ and CL_FILTER_.
    filter: str


# A string names a buffer, and None is a null pointer. The plain numbers are an `int` and a `float`.
Argument = str | None | int | float | Number | Bytes | Local | ImageOf | Sampler
