"""Holds a launch's arguments against its kernel's parameters. OpenCL itself compares only their sizes."""

import re
import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

import pyopencl as cl
from msgspec.structs import replace

from kernels.errors import DriverError
from kernels.planning.arguments import Argument, Bytes, ImageOf, Local, Number, Sampler
from kernels.planning.plan import Launch

ARGUMENT_INFO = "-cl-kernel-arg-info"  # Without this option, a driver need not say what the parameters are.

# Each scalar type of OpenCL C, with its letter for `struct`.
_SCALAR_TYPES = "char uchar short ushort int uint long ulong half float double".split()
_LETTERS = dict(zip(_SCALAR_TYPES, "bBhHiIqQefd", strict=True))
_NUMBER_TYPE = re.compile(rf"({'|'.join(_LETTERS)})(2|3|4|8|16)?")
# For each number of axes. The first is for a parameter whose type is a typedef.
_IMAGE_TYPES = {
    1: ("image1d_buffer_t", "image1d_t"),
    2: ("image2d_t", "image1d_array_t"),
    3: ("image3d_t", "image2d_array_t"),
}
_Info, _Space, _Access = cl.kernel_arg_info, cl.kernel_arg_address_qualifier, cl.kernel_arg_access_qualifier

# Gives the type that a typedef stands for, or None if that is no scalar or vector.
TypedefResolver = Callable[[str], str | None]


class Parameter(NamedTuple):
    name: str
    type_name: str
    kind: str  # "buffer", "local", "image", "sampler" or "value"
    is_read_only: bool  # Of an image.

    def __str__(self) -> str:
        return f"{'__local ' if self.kind == 'local' else ''}{self.type_name} {self.name}"


class _Misfit(Exception):
    """Its message follows the words "and gets"."""


def parameters_of(kernel: cl.Kernel) -> list[Parameter] | None:
    """None if the driver does not say. Only a user's programs are built so that it must."""
    try:
        return [_parameter(kernel, index) for index in range(kernel.num_args)]
    except cl.Error:
        return None


def _parameter(kernel: cl.Kernel, index: int) -> Parameter:
    name, type_name, space, access = (
        kernel.get_arg_info(index, query)
        for query in (_Info.NAME, _Info.TYPE_NAME, _Info.ADDRESS_QUALIFIER, _Info.ACCESS_QUALIFIER)
    )
    type_name = str(type_name).replace("unsigned ", "u")
    if type_name == "sampler_t":
        kind = "sampler"
    elif re.fullmatch(r"image[123]d\w*_t", type_name) or (access != _Access.NONE and "*" not in type_name):
        kind = "image"
    else:
        kind = "local" if space == _Space.LOCAL else "value" if space == _Space.PRIVATE else "buffer"
    return Parameter(str(name), type_name, kind, access == _Access.READ_ONLY)


def bound(launch: Launch, parameters: Sequence[Parameter], resolve: TypedefResolver) -> Launch:
    """The launch with each argument in its parameter's type. Raises `DriverError` for one that has none."""
    if len(parameters) != (count := len(launch.arguments)):
        listed = ", ".join(map(str, parameters))
        raise DriverError(f"{launch.entry} takes {len(parameters)} arguments, and gets {count}: ({listed})")
    arguments = []
    for number, (argument, parameter) in enumerate(zip(launch.arguments, parameters, strict=True), 1):
        try:
            arguments.append(_bound(argument, parameter, resolve))
        except _Misfit as misfit:
            place = f"parameter {number} of {launch.entry}"
            raise DriverError(f"{place} is `{parameter}`, and gets {misfit}") from None
    return replace(launch, arguments=tuple(arguments))


def _bound(argument: Argument, parameter: Parameter, resolve: TypedefResolver) -> Argument:
    match argument, parameter.kind:
        case (str() | None, "buffer") | (Local(), "local") | (Sampler(), "sampler") | (Bytes(), "value"):
            return argument
        case ImageOf(size=(_,)) as image, "buffer":  # Such an image is a buffer too.
            return image.buffer
        case ImageOf() as image, "image":
            return _typed_image(image, parameter)
        case Number() as number, "value":
            return _packed(number, parameter.type_name, resolve)
        case int(), "value" if parameter.type_name in ("long", "ulong"):
            return _packed(Number(argument), parameter.type_name, resolve)
        case int() | float(), "value":
            _check_plain(argument, parameter.type_name)
            return argument
    raise _Misfit(_described(argument))


def _described(argument: Argument) -> str:
    match argument:
        case Number(value):
            return f"the {'vector' if isinstance(value, tuple) else 'number'} {value}"
        case ImageOf(size=size):
            return f"a {len(size)}D image"
        case int() | float():
            return "an int" if isinstance(argument, int) else "a float"
    names: dict[type, str] = {str: "a buffer", Local: "local memory", Sampler: "a sampler", Bytes: "a struct"}
    return names.get(type(argument), "NULL")


def _typed_image(image: ImageOf, parameter: Parameter) -> ImageOf:
    fitting = _IMAGE_TYPES[len(image.size)]
    type_name = parameter.type_name if parameter.type_name.startswith("image") else fitting[0]
    if type_name not in fitting:
        raise _Misfit(_described(image))
    return replace(image, type_name=type_name, is_written=not parameter.is_read_only)


def _check_plain(number: int | float, type_name: str) -> None:
    taking = ("int", "uint") if isinstance(number, int) else ("float",)
    if _NUMBER_TYPE.fullmatch(type_name) and type_name not in taking:
        hint = "; write 1.0 for 1, or multiply a size by 1.0" if type_name == "float" else ""
        raise _Misfit(_described(number) + hint)


def _packed(number: Number, type_name: str, resolve: TypedefResolver) -> Bytes:
    if not (found := _NUMBER_TYPE.fullmatch(type_name) or _NUMBER_TYPE.fullmatch(resolve(type_name) or "")):
        if not number.data:
            raise _Misfit(f"{_described(number)}; give a numpy scalar or record of that type")
        return Bytes(number.data)
    letter, width = _LETTERS[found[1]], int(found[2] or 1)
    values = number.value if isinstance(number.value, tuple) else (number.value,)
    if len(values) != width:
        raise _Misfit(f"{_described(number)}; give {f'a tuple of {width}' if width > 1 else 'one number'}")
    if letter not in "efd" and any(isinstance(value, float) for value in values):
        raise _Misfit(f"{_described(number)}, where it takes integers")
    values += (0,) if width == 3 else ()  # A vector of three takes the room of four.
    try:
        return Bytes(struct.pack(f"={len(values)}{letter}", *values))
    except (struct.error, OverflowError):
        raise _Misfit(f"{_described(number)}, which is outside the range of {found[1]}") from None
