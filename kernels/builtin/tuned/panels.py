"""The product in panels that fit a core's cache, for CPUs."""

import itertools
from collections.abc import Iterator
from typing import ClassVar

from kernels.builtin.tuned.method import SPLITS, Dispatch, Method, Setting, splits_up_to
from kernels.builtin.tuned.product import Product, ceil_div
from kernels.devices import DeviceFacts

# Rows and vectors of sums. With a row of the panel and a factor, the first two fill 16 vector registers.
_REGISTER_BLOCKS = ((6, 2), (4, 3), (12, 2), (6, 4))
_MOST_BYTES = 768 << 10  # Of local memory. More would outgrow a core's own cache.
# Copying an element costs as much as so many multiply-adds of a vector.
_COPY_COST = 1.5
_LEAST_PART = 256  # Terms, below which a split of the depth does not pay for its partial products.


class Panels(Method):
    name = "panels"
    space: ClassVar = {
        "WIDTH": (4, 8, 16),
        "STRIP_ROWS": (4, 6, 8, 12),
        "PANEL_VECTORS": (2, 3, 4),
        "DEPTH": (32, 64, 128, 256),
        "SPLITS": SPLITS,
    }

    def arranged(self, product: Product) -> Product:
        return product.stored_by_rows()

    def default(self, product: Product, device: DeviceFacts) -> Setting:
        depth = 128 if device.local_memory >= 128 << 10 else 32
        small_blocks = product.matrices * ceil_div(product.rows, 48) * ceil_div(product.columns, 64)
        most = min(device.compute_units // small_blocks, product.depth // _LEAST_PART)
        values = (device.float_vector, *_REGISTER_BLOCKS[0], depth, splits_up_to(most))
        return dict(zip(self.space, values, strict=True))

    def settings(self, product: Product, device: DeviceFacts) -> Iterator[Setting]:
        if device.is_wide:
            return
        default = self.default(product, device)
        # Vectors of 8 are AVX2's, which has only 16 registers.
        blocks = _REGISTER_BLOCKS[: 2 if default["WIDTH"] == 8 else None]
        widths = dict.fromkeys((default["WIDTH"], min(default["WIDTH"], 8)))
        for width, block, depth in itertools.product(widths, blocks, (128, 256)):
            yield dict(zip(self.space, (width, *block, depth, default["SPLITS"]), strict=True))

    def local_bytes(self, device: DeviceFacts, setting: Setting) -> int:
        return _local_bytes(setting, *_largest_block(device, setting))

    def dispatch(self, product: Product, device: DeviceFacts, setting: Setting) -> Dispatch:
        most_rows, most_columns = _largest_block(device, setting)
        heights = _even_shares(product.rows, setting["STRIP_ROWS"], most_rows)
        widths = _even_shares(product.columns, _panel(setting), most_columns)

        def blocks(block: tuple[int, int]) -> int:
            return ceil_div(product.rows, block[0]) * ceil_div(product.columns, block[1])

        def cost(block: tuple[int, int]) -> float:
            rounds = ceil_div(product.matrices * setting["SPLITS"] * blocks(block), device.compute_units)
            return rounds * (block[0] * block[1] / setting["WIDTH"] + _COPY_COST * sum(block))

        block = min(itertools.product(heights, widths), key=cost)
        defines = {**setting, "MOST_ROWS": most_rows, "MOST_COLUMNS": most_columns}
        return Dispatch(defines, blocks(block), 1, block)


def _panel(setting: Setting) -> int:
    return setting["PANEL_VECTORS"] * setting["WIDTH"]


def _local_bytes(setting: Setting, rows: int, columns: int) -> int:
    return 4 * (rows * columns + setting["DEPTH"] * (columns + setting["STRIP_ROWS"]))


def _largest_block(device: DeviceFacts, setting: Setting) -> tuple[int, int]:
    """About square, and as large as local memory allows."""
    strip, panel = setting["STRIP_ROWS"], _panel(setting)
    room = min(device.local_memory - 1024, _MOST_BYTES)
    blocks = ((max(1, n * panel // strip) * strip, n * panel) for n in range(512 // panel, 0, -1))
    return next((block for block in blocks if _local_bytes(setting, *block) <= room), (strip, panel))


def _even_shares(size: int, grain: int, most: int) -> list[int]:
    """Multiples of `grain` that cut `size` into nearly equal parts."""
    fewest = ceil_div(size, most)
    shares = {ceil_div(size, parts * grain) * grain for parts in range(fewest, fewest + 16)}
    return sorted(shares, reverse=True)
