"""Which method suits a product on a device, and whether any pays for its build."""

from kernels.descriptors.tensor import Operation, Role
from kernels.devices import DeviceFacts
from kernels.products.blocked import Blocked
from kernels.products.gemv import Dots, Rows
from kernels.products.method import Method, is_wide
from kernels.products.panels import Panels
from kernels.products.product import Product

BLOCKED, PANELS, DOTS, ROWS = METHODS = Blocked(), Panels(), Dots(), Rows()

# Below both, a general kernel takes a small part of the time that a build does.
_LEAST_FLOPS, _LEAST_ELEMENTS = 1 << 26, 1 << 20


def too_small(operation: Operation) -> str | None:
    inputs = (tensor for tensor in operation.tensors().values() if tensor.role is Role.INPUT)
    if operation.flops >= _LEAST_FLOPS or any(tensor.elements >= _LEAST_ELEMENTS for tensor in inputs):
        return None
    return "is kept for 2^26 flops or more, or an input of 2^20 elements"


def method_for(product: Product, device: DeviceFacts) -> Method:
    tiled, lying = BLOCKED if is_wide(device) else PANELS, product.lying()
    if product.is_listed:
        return tiled
    if lying.rows <= 8 and all(term.b.down == term.a.across == 1 for term in lying.terms):
        return DOTS
    if (
        lying.rows <= (4 if is_wide(device) else 8)
        and lying.columns >= 16
        and all(term.b.across == 1 for term in lying.terms)
    ):
        return ROWS
    return tiled
