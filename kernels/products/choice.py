"""Which method suits a product on a device, and whether any pays for its build."""

from kernels.devices import DeviceFacts
from kernels.products.blocked import Blocked
from kernels.products.gemv import Dots, Rows
from kernels.products.method import Method, is_wide
from kernels.products.panels import Panels
from kernels.products.product import Product

BLOCKED, PANELS, DOTS, ROWS = METHODS = Blocked(), Panels(), Dots(), Rows()

# Below both, a general kernel takes a small part of the time that a build does.
LEAST_FLOPS = 1 << 26
_LEAST_ELEMENTS = 1 << 20  # Of the larger operand.
SMALL = "is kept for 2^26 flops or more, or an operand of 2^20 elements"


def is_large(product: Product) -> bool:
    elements = product.matrices * max(product.rows, product.columns) * product.depth
    return product.flops >= LEAST_FLOPS or elements >= _LEAST_ELEMENTS


def method_for(product: Product, device: DeviceFacts) -> Method:
    lying = product.lying()
    if lying.rows <= 8 and all(term.b.down == term.a.across == 1 for term in lying.terms):
        return DOTS
    if (
        lying.rows <= (4 if is_wide(device) else 8)
        and lying.columns >= 16
        and all(term.b.across == 1 for term in lying.terms)
    ):
        return ROWS
    return BLOCKED if is_wide(device) else PANELS
