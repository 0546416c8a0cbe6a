"""Fits a launch to what the device allows for its kernel, and to the time that a GPU allows for a launch."""

import math

import msgspec
import pyopencl as cl

from kernels.devices import DeviceFacts
from kernels.errors import DriverError, Unsupported
from kernels.planning.arguments import ImageOf, Local
from kernels.planning.plan import Launch
from kernels.runtime.replay import image_format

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
    given = sum(argument.size for argument in launch.arguments if isinstance(argument, Local))
    size = kernel.get_work_group_info(info.LOCAL_MEM_SIZE, device) + given
    if size > (room := max(facts.local_memory, launch.program.local_memory)):
        raise Unsupported(f"it needs {size:,} bytes of local memory, and the device has {room:,}")
    launch = launch.within(most)
    if launch.group_size > most:
        raise Unsupported(f"it needs groups of {launch.group_size}, and the device allows it {most}")
    for axis, size in enumerate(launch.local_size or ()):
        if size > (limit := device.max_work_item_sizes[axis]):
            raise Unsupported(f"it needs {size} work items along axis {axis}, and the device allows {limit}")
    required = tuple(kernel.get_work_group_info(info.COMPILE_WORK_GROUP_SIZE, device))
    if any(required) and launch.local_size and (*launch.local_size, 1, 1)[:3] != required:
        raise DriverError(f"{launch.entry} requires groups of {required}, and gets {launch.local_size}")
    return launch


def require_image(image: ImageOf, context: cl.Context) -> None:
    """Raises `Unsupported` if the device has no image of that format or size."""
    device, (channels, kind) = context.devices[0], image_format(msgspec.to_builtins(image))
    if channels not in cl.get_supported_image_formats(context, cl.mem_flags.READ_WRITE, kind):
        raise Unsupported(f"the device has no {image.type_name} with {image.order} channels of {image.dtype}")
    width, height = device.image2d_max_width, device.image2d_max_height
    limits = {
        "image1d_buffer_t": (device.image_max_buffer_size,),
        "image1d_array_t": (width, device.image_max_array_size),
        "image2d_array_t": (width, height, device.image_max_array_size),
        "image3d_t": (device.image3d_max_width, device.image3d_max_height, device.image3d_max_depth),
    }.get(image.type_name, (width, height)[: len(image.size)])
    if any(size > limit for size, limit in zip(image.size, limits, strict=True)):
        raise Unsupported(f"it needs an {image.type_name} of {image.size}, and the device allows {limits}")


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
