"""The driver that this process has loaded: its devices, and its errors."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pyopencl as cl

from kernels.devices import DeviceFacts
from kernels.errors import DriverError

# Each capability, and the extensions of which any gives it.
_CAPABILITIES = {
    "fp16": {"cl_khr_fp16"},
    "fp64": {"cl_khr_fp64"},
    "int64": {"cles_khr_int64"},
    "subgroups": {"cl_khr_subgroups", "cl_intel_subgroups"},
    "intel-subgroups": {"cl_intel_subgroups"},
}
_SUB_GROUP_SIZES_INTEL = 0x4108


@contextmanager
def driver_errors(subject: str = "") -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        raise DriverError(f"{subject}{error}") from None


def list_devices() -> list[cl.Device]:
    """Every device once. The loader may list a platform twice, but its handle is then the same."""
    try:
        platforms = {platform.int_ptr: platform for platform in cl.get_platforms()}
        return [device for platform in platforms.values() for device in platform.get_devices()]
    except cl.Error as error:
        raise DriverError(f"the driver did not load, or has no platform ({error})") from None


def devices_of_type(kind: str) -> list[cl.Device]:
    """Those that the driver itself gives for "cpu" or "gpu"."""
    found: dict[int, cl.Device] = {}
    for platform in cl.get_platforms():
        with suppress(cl.Error):  # How some drivers say that they have none.
            found |= {d.int_ptr: d for d in platform.get_devices(getattr(cl.device_type, kind.upper()))}
    return list(found.values())


def facts_of(device: cl.Device) -> DeviceFacts:
    extensions = set(device.extensions.split())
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
        capabilities=frozenset(name for name, giving in _CAPABILITIES.items() if giving & extensions),
        subgroup_sizes=_subgroup_sizes(device) if "cl_intel_required_subgroup_size" in extensions else (),
        max_group_size=device.max_work_group_size,
        local_memory=device.local_mem_size,
        vector_width=device.native_vector_width_float,
        is_embedded=device.profile.strip() == "EMBEDDED_PROFILE",
    )


def _kind(device: cl.Device) -> str:
    if "oclgrind" in device.platform.name.casefold() or "emulation" in device.name.casefold():
        return "simulator"
    if device.type & cl.device_type.GPU:
        return "gpu"
    return "cpu" if device.type & cl.device_type.CPU else "accelerator"


def _subgroup_sizes(device: cl.Device) -> tuple[int, ...]:
    """pyopencl lacks this query, so it goes to the ICD loader that pyopencl is linked with."""
    sizes = (ctypes.c_size_t * 32)()
    handle, room = ctypes.c_void_p(device.int_ptr), ctypes.c_size_t(ctypes.sizeof(sizes))
    failed = ctypes.CDLL(cl._cl.__file__).clGetDeviceInfo(handle, _SUB_GROUP_SIZES_INTEL, room, sizes, None)
    # PoCL has the extension without its query, and makes a sub-group of any size that divides the group's.
    return (8, 16, 32, 64) if failed else tuple(sorted(filter(None, sizes)))
