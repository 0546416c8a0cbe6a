"""The probe's proof that a device makes and inspects tensors just as the host would."""

from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from kernels.descriptors.random_codes import RandomCodes
from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.errors import DriverError
from kernels.planning.plan import Plan
from kernels.runtime.device import Device
from kernels.runtime.generator import Changes, DeviceImage
from kernels.runtime.platforms import driver_errors
from kernels.runtime.protection import Side
from suites.checking.generated import Generated
from suites.checking.memory import Memory

_KEY = (0x1234ABCD, 0xFEDC0987)
# Between them they have each size of element, each field of the codes, and gaps.
_SAMPLES = {
    "bytes": (DataType.S8, (40, 1), RandomCodes(_KEY, 2**32 - 2, 3, step=2, kept=40_000, rest=7)),
    "halves": (DataType.F16, (1, 5), RandomCodes(_KEY, 0x3400, 2001, sign=0x8000)),
    "floats": (DataType.F32, (80, 2), RandomCodes(_KEY, 0x3E800000, 1 << 24, sign=1 << 31)),
}


def probe_generator(device: Device) -> None:
    """Leaves the device with its generator only if that works. Otherwise the host does all of it."""
    sides: list[Side | None] = [None, "end"] if device.can_protect else [None]
    device.may_try_generator = False
    with suppress(DriverError):
        device.start_generator()
        if all(_works(device, side) for side in sides):
            return
    device.generator = None


def _works(device: Device, side: Side | None) -> bool:
    tensors = {
        name: Tensor.numbered(Role.ACCUMULATOR, dtype, (5, 37)).strided(strides)
        for name, (dtype, strides, _) in _SAMPLES.items()
    }
    inputs = {name: Generated(tensors[name], codes) for name, (*_, codes) in _SAMPLES.items()}
    on_host = Memory(tensors, inputs, device.facts.alignment)
    images = {name: on_host.described(name, inputs[name]) for name in tensors}
    device.execute(Plan(()), buffers := device.upload(images, side))
    for name, window in buffers.read_back().items():
        if not np.array_equal(window, on_host.host_images[name].window):
            return False
    if buffers.changes:
        return False
    buffers = device.upload({name: _as_input(image) for name, image in images.items()}, side)
    with driver_errors(), buffers.watched():
        for name, image in images.items():
            buffers.write(name, ~on_host.host_images[name].window[: image.tensor.dtype.size])
    return buffers.changes == dict.fromkeys(images, Changes(1, 0))


def _as_input(image: DeviceImage) -> DeviceImage:
    return replace(image, tensor=replace(image.tensor, role=Role.INPUT))
