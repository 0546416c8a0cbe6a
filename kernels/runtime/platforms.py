"""Lists the devices of the driver that this process has loaded."""

import pyopencl as cl

from kernels.devices import DeviceFacts
from kernels.errors import DriverError

_CAPABILITIES = {
    "cl_khr_fp16": "fp16",
    "cl_khr_fp64": "fp64",
    "cl_khr_subgroups": "subgroups",
    "cl_intel_subgroups": "subgroups",
}


def list_devices() -> list[cl.Device]:
    """Every device once. The loader may list a platform twice, but its handle is then the same."""
    try:
        platforms = {platform.int_ptr: platform for platform in cl.get_platforms()}
        return [device for platform in platforms.values() for device in platform.get_devices()]
    except cl.Error as error:
        raise DriverError(f"the driver did not load, or has no platform ({error})") from None


def facts_of(device: cl.Device) -> DeviceFacts:
    extensions = device.extensions.split()
    return DeviceFacts(
        name=device.name.strip(),
        kind=_kind(device),
        vendor=device.vendor.strip(),
        platform=device.platform.name.strip(),
        platform_version=device.platform.version.strip(),
        driver=device.driver_version.strip(),
        compute_units=device.max_compute_units,
        memory=device.global_mem_size,
        max_allocation=device.max_mem_alloc_size,
        alignment=device.mem_base_addr_align // 8,
        capabilities=frozenset(_CAPABILITIES[name] for name in extensions if name in _CAPABILITIES),
    )


def _kind(device: cl.Device) -> str:
    if "oclgrind" in device.platform.name.casefold() or "emulation" in device.name.casefold():
        return "simulator"
    if device.type & cl.device_type.GPU:
        return "gpu"
    return "cpu" if device.type & cl.device_type.CPU else "accelerator"
