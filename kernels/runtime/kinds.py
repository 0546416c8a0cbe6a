"""Which devices the loaded driver itself gives for a type, to hold our own choice by name against."""

import pyopencl as cl

from kernels.devices import DeviceFacts
from kernels.runtime.platforms import facts_of, list_devices

_TYPES = {"cpu": cl.device_type.CPU, "gpu": cl.device_type.GPU}


def listed() -> list[DeviceFacts]:
    return [facts_of(device) for device in list_devices()]


def listed_as(kind: str) -> list[DeviceFacts]:
    """`kind` is "cpu" or "gpu"."""
    found: dict[int, cl.Device] = {}
    for platform in cl.get_platforms():
        try:
            found |= {device.int_ptr: device for device in platform.get_devices(_TYPES[kind])}
        except cl.Error:  # How some drivers say that they have none.
            continue
    return [facts_of(device) for device in found.values()]
