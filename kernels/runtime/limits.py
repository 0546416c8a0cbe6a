"""Fits a launch to what the device allows for its kernel, and to the time that a GPU allows for a launch."""

import math

import pyopencl as cl

from kernels.devices import DeviceFacts
from kernels.errors import Unsupported
from kernels.planning.plan import Launch

# A GPU that drives a display is reset after a launch of a few seconds. A compute unit of a small one takes
# about a quarter of a second for so many flops of a general kernel.
_FLOPS_FOR_A_UNIT = 1 << 28
_ITEMS_FOR_A_UNIT = 256  # A piece with fewer leaves the device idle, and so takes as long as a larger one.

Sizes = tuple[int, ...]


def fitted(launch: Launch, kernel: cl.Kernel, device: cl.Device, facts: DeviceFacts) -> Launch:
    """The launch in groups that the built kernel allows. Raises `Unsupported` if there are none."""
    options, is_pocl_7 = " ".join(launch.program.options), (facts.stack, facts.driver[:2]) == ("pocl", "7.")
    if is_pocl_7 and "-DSUBGROUP_SIZE=" in options and "-cl-opt-disable" in options:
        raise Unsupported("it needs sub-group functions, which PoCL 7 cannot link under -cl-opt-disable")
    info, most = cl.kernel_work_group_info, facts.max_group_size
    if facts.stack != "nvidia":  # NVIDIA answers 256 for every kernel, and runs larger groups.
        most = kernel.get_work_group_info(info.WORK_GROUP_SIZE, device)
    if (size := kernel.get_work_group_info(info.LOCAL_MEM_SIZE, device)) > (room := facts.local_memory):
        raise Unsupported(f"it needs {size:,} bytes of local memory, and the device has {room:,}")
    launch = launch.within(most)
    if launch.group_size > most:
        raise Unsupported(f"it needs groups of {launch.group_size}, and the device allows it {most}")
    for axis, size in enumerate(launch.local_size or ()):
        if size > (limit := device.max_work_item_sizes[axis]):
            raise Unsupported(f"it needs {size} work items along axis {axis}, and the device allows {limit}")
    return launch


def pieces(launch: Launch, facts: DeviceFacts) -> list[tuple[Sizes, Sizes]]:
    """The global offset and size of each part of a long launch on a GPU. Any other launch has no parts."""
    if not (facts.kind == "gpu" and launch.is_divisible):
        return []
    sizes, units = launch.global_size, facts.compute_units
    count = min(launch.flops // (_FLOPS_FOR_A_UNIT * units), math.prod(sizes) // (_ITEMS_FOR_A_UNIT * units))
    if count < 2:
        return []
    local = launch.local_size or (1,) * len(sizes)
    axis = max(range(len(sizes)), key=lambda axis: sizes[axis] // local[axis])
    step = math.ceil(sizes[axis] / local[axis] / count) * local[axis]

    def along(value: int, others: Sizes) -> Sizes:
        return *others[:axis], value, *others[axis + 1 :]

    firsts, origin = range(0, sizes[axis], step), (0,) * len(sizes)
    return [(along(first, origin), along(min(step, sizes[axis] - first), sizes)) for first in firsts]
