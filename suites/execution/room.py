"""Whether a case's tensors fit the device and the host."""

from collections.abc import Mapping

from kernels.descriptors.tensor import Role, Tensor
from kernels.devices import DeviceFacts
from kernels.errors import Unsupported
from kernels.planning.parts import INT_LIMIT
from suites.checking.memory import band_size, suits_device
from suites.model.host import host_memory

# The inputs, their images, a CPU device's buffers, the read-back, and the reference's float64 parts.
HOST_COPIES = 5
_MOST_ELEMENTS = 2**32 - 2**26  # The generator counts them, and those of the guard bands, in 32 bits.
_HOST_BYTES = host_memory()


def require_room(
    tensors: Mapping[str, Tensor], device: DeviceFacts, host_copies: int = HOST_COPIES
) -> tuple[int, int]:
    """Gives the bytes that they take on the device, and on the host."""
    sizes = {name: t.nbytes + 2 * band_size(t, device.alignment) for name, t in tensors.items()}
    for name, tensor in tensors.items():
        if tensor.places >= (INT_LIMIT if tensor.role is Role.SCRATCH else _MOST_ELEMENTS):
            raise Unsupported(f"{name} has {tensor.places:,} elements, more than a 32-bit index reaches")
    largest, total = max(sizes, key=sizes.__getitem__), sum(sizes.values())
    kept = sum(
        tensor.nbytes for tensor in tensors.values() if tensor.role is Role.SCRATCH and suits_device(tensor)
    )
    on_host = host_copies * (total - kept) + kept  # A device may have no memory of its own.
    for what, size, limit, whose in (
        (largest, sizes[largest], device.max_allocation, "the device's largest buffer is"),
        ("the case", total, device.memory, "the device has"),
        ("checking the case", on_host, _HOST_BYTES, "the host has"),
    ):
        if size > limit:
            raise Unsupported(f"{what} takes {size / 2**30:.1f} GiB, and {whose} {limit / 2**30:.1f} GiB")
    return total, on_host
