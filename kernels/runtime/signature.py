"""Holds a launch's arguments against its kernel's parameters. OpenCL itself compares only their sizes."""

from contextlib import suppress

import pyopencl as cl

from kernels.errors import DriverError
from kernels.planning.plan import Launch

ARGUMENT_INFO = "-cl-kernel-arg-info"  # Without this option, a driver need not say what the parameters are.

_BUFFER, _INT, _FLOAT = "a buffer", "an int", "a float"
_TAKEN_BY = {"int": _INT, "uint": _INT, "unsigned int": _INT, "float": _FLOAT}
_OTHER_TYPES = ("sampler_t", "char", "uchar", "short", "ushort", "long", "ulong", "half", "double")
_Space = cl.kernel_arg_address_qualifier


def check_arguments(kernel: cl.Kernel, launch: Launch) -> None:
    """Raises `DriverError` for the first that does not fit."""
    if kernel.num_args != (count := len(launch.arguments)):
        raise DriverError(f"{launch.entry} takes {kernel.num_args} arguments, and gets {count}")
    with suppress(cl.Error):  # Only a user's programs are built with that option.
        for index, argument in enumerate(launch.arguments):
            given = {int: _INT, float: _FLOAT}.get(type(argument), _BUFFER)
            declared, taken = _parameter(kernel, index)
            if given not in taken:
                name = kernel.get_arg_info(index, cl.kernel_arg_info.NAME)
                hint = "; write 1.0 for 1, or multiply a size by 1.0" if taken == [_FLOAT] else ""
                place = f"parameter {index + 1} of {launch.entry}"
                raise DriverError(f"{place} is `{declared} {name}`, and gets {given}{hint}")


def _parameter(kernel: cl.Kernel, index: int) -> tuple[str, list[str]]:
    """Its type, and what it may be given."""
    name = str(kernel.get_arg_info(index, cl.kernel_arg_info.TYPE_NAME))
    space = kernel.get_arg_info(index, cl.kernel_arg_info.ADDRESS_QUALIFIER)
    if space == _Space.LOCAL:
        return f"__local {name}", []
    if name.endswith("*"):
        return name, [_BUFFER]
    if name in _TAKEN_BY:
        return name, [_TAKEN_BY[name]]
    is_other = name.rstrip("0123456789") in _OTHER_TYPES or name.startswith("image")
    return name, [] if is_other else [_INT, _FLOAT] if space == _Space.PRIVATE else [_BUFFER]  # A typedef.
