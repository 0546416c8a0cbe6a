"""The driver that this process has loaded: its devices, and its errors."""

import ctypes
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pyopencl as cl

from kernels.devices import MATRIX, DeviceFacts
from kernels.errors import DriverError, at_place

# Each capability, and the extensions of which any gives it.
_CAPABILITIES = {
    "fp16": {"cl_khr_fp16"},
    "fp64": {"cl_khr_fp64"},
    "int64": {"cles_khr_int64"},
    "subgroups": {"cl_khr_subgroups", "cl_intel_subgroups"},
    "intel-subgroups": {"cl_intel_subgroups"},
}
_SUB_GROUP_SIZES_INTEL, _UUID, _PCI_BUS_INFO, _BOARD_NAME_AMD = 0x4108, 0x106A, 0x410F, 0x4038


@contextmanager
def driver_errors(subject: str = "", place: str = "") -> Iterator[None]:
    """Turns pyopencl's errors into ours. `place` is the line of a Python test that they are about."""
    try:
        yield
    except cl.Error as error:
        raise DriverError(at_place(place, f"{subject}{error}")) from None
    except DriverError as error:
        raise DriverError(at_place(place, str(error))) from None


def list_devices() -> list[cl.Device]:
    """Every device once. The loader may list a platform twice, but its handle is then the same."""
    try:
        platforms = {platform.int_ptr: platform for platform in cl.get_platforms()}
        return [device for platform in platforms.values() for device in platform.get_devices()]
    except cl.Error as error:
        raise DriverError(f"the driver did not load, or has no platform ({error})") from None


def loading_error(library: str) -> str:
    """Why it cannot be loaded, which the ICD loader keeps to itself."""
    try:
        ctypes.CDLL(library)
    except OSError as error:
        return str(error)
    return ""


def devices_of_type(kind: str) -> list[cl.Device]:
    """Those that the driver itself gives for "cpu" or "gpu"."""
    found: dict[int, cl.Device] = {}
    for platform in cl.get_platforms():
        with suppress(cl.Error):  # How some drivers say that they have none.
            found |= {d.int_ptr: d for d in platform.get_devices(getattr(cl.device_type, kind.upper()))}
    return list(found.values())


def facts_of(device: cl.Device) -> DeviceFacts:
    extensions = set(device.extensions.split())
    capabilities = {name for name, giving in _CAPABILITIES.items() if giving & extensions}
    if "cl_nv_device_attribute_query" in extensions and device.compute_capability_major_nv >= 8:
        capabilities.add(MATRIX)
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
        capabilities=frozenset(capabilities | ({"images"} if device.image_support else set())),
        subgroup_sizes=_subgroup_sizes(device) if "cl_intel_required_subgroup_size" in extensions else (),
        max_group_size=device.max_work_group_size,
        local_memory=device.local_mem_size,
        vector_width=device.native_vector_width_float,
        is_embedded=device.profile.strip() == "EMBEDDED_PROFILE",
        board=_board(device),
        shares_memory=bool(device.host_unified_memory),
    )


def address_of(device: cl.Device) -> str:
    """What tells a card from its twins in whatever order the driver lists them, or else an empty string."""
    extensions = device.extensions.split() if _kind(device) in ("gpu", "accelerator") else []
    queries = {"cl_khr_device_uuid": _UUID, "cl_khr_pci_bus_info": _PCI_BUS_INFO}
    answers = (_info(device, query) for extension, query in queries.items() if extension in extensions)
    return next((answer.hex() for answer in answers if any(answer)), "")


def _board(device: cl.Device) -> str:
    """ROCm names a card by its architecture, and Qualcomm gives the generation only in the version."""
    if "cl_amd_device_attribute_query" in device.extensions.split():
        return _info(device, _BOARD_NAME_AMD).rstrip(b"\0").decode(errors="replace").strip()
    return found[1] if (found := re.search(r"Adreno\(TM\) (\w+)", device.version)) else ""


def _kind(device: cl.Device) -> str:
    if "oclgrind" in device.platform.name.casefold() or "emulation" in device.name.casefold():
        return "simulator"
    if device.type & cl.device_type.GPU:
        return "gpu"
    return "cpu" if device.type & cl.device_type.CPU else "accelerator"


def _subgroup_sizes(device: cl.Device) -> tuple[int, ...]:
    sizes = memoryview(_info(device, _SUB_GROUP_SIZES_INTEL)).cast("P")  # Of size_t.
    # PoCL has the extension without its query, and makes a sub-group of any size that divides the group's.
    return tuple(sorted(filter(None, sizes))) or (8, 16, 32, 64)


def _info(device: cl.Device, query: int) -> bytes:
    """Empty if it fails. pyopencl lacks these queries, so they go straight to its ICD loader."""
    answer, size = ctypes.create_string_buffer(256), ctypes.c_size_t()
    handle, room = ctypes.c_void_p(device.int_ptr), ctypes.c_size_t(len(answer))
    failed = ctypes.CDLL(cl._cl.__file__).clGetDeviceInfo(handle, query, room, answer, ctypes.byref(size))
    return b"" if failed else answer.raw[: size.value]
