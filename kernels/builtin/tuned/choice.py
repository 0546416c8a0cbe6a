"""Which method suits a product on a device."""

from kernels.builtin.tuned.blocked import Blocked
from kernels.builtin.tuned.gemv import Dots, Rows
from kernels.builtin.tuned.method import Method
from kernels.builtin.tuned.panels import Panels
from kernels.builtin.tuned.product import Product
from kernels.devices import DeviceFacts

BLOCKED, PANELS, DOTS, ROWS = METHODS = Blocked(), Panels(), Dots(), Rows()


def method_for(product: Product, device: DeviceFacts) -> Method:
    tiled, lying = BLOCKED if device.is_wide else PANELS, product.lying()
    if product.is_listed:
        return tiled
    if lying.rows <= 8 and all(term.b.down == term.a.across == 1 for term in lying.terms):
        return DOTS
    is_flat = lying.rows <= (4 if device.is_wide else 8) and lying.columns >= 16
    return ROWS if is_flat and all(term.b.across == 1 for term in lying.terms) else tiled
