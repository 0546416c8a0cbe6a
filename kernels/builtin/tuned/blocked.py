"""The product in tiles of local memory and blocks of registers, for GPUs."""

from collections.abc import Iterator
from typing import ClassVar

from kernels.builtin.tuned.method import SPLITS, Setting
from kernels.builtin.tuned.product import Matrix, Product
from kernels.builtin.tuned.tiling import Shape, TiledMethod
from kernels.devices import DeviceFacts

_DEFAULTS = (
    Shape((64, 128, 8, 8, 16, 1), 178, 0.16),
    Shape((32, 128, 8, 4, 16, 1), 152, 0.22),
    Shape((32, 64, 4, 4, 32, 1), 115, 0.11),
    Shape((16, 64, 4, 4, 32, 1), 95, 0.43),
)
# It takes some 230 registers, which only NVIDIA's GPUs are known to give.
_HEAVY = Shape((128, 256, 16, 8, 8, 0), 177, 0.0)
_OTHERS = (
    *map(Shape, ((128, 128, 16, 8, 16, 1), (128, 128, 8, 8, 16, 1))),
    *map(Shape, ((64, 128, 8, 4, 16, 1), (64, 64, 8, 4, 16, 1), (64, 64, 4, 4, 16, 1))),
)
# For a device with too little local memory or too small a group for those, from the largest down.
_SMALL = (
    *map(Shape, ((64, 64, 4, 4, 8, 1), (32, 64, 4, 4, 8, 1), (32, 32, 4, 4, 8, 1))),
    *map(Shape, ((16, 32, 4, 4, 8, 1), (16, 32, 8, 4, 8, 1), (16, 32, 16, 4, 8, 1))),
)


class Blocked(TiledMethod):
    name = "blocked"
    space: ClassVar = {
        "TILE_ROWS": (16, 32, 64, 128, 256),
        "TILE_COLUMNS": (32, 64, 128, 256),
        "WORK_ROWS": (4, 8, 16),
        "WORK_COLUMNS": (4, 8, 16),
        "DEPTH": (8, 16, 32),
        "ORDER": (0, 1, 2),
        "SPLITS": SPLITS,
    }
    width, start_terms, least_part = 4, 9, 32

    def group_size(self, setting: Setting) -> int:
        down = setting["TILE_ROWS"] // setting["WORK_ROWS"]
        return down * setting["TILE_COLUMNS"] // setting["WORK_COLUMNS"]

    def loaded_at_once(self, matrix: Matrix, is_deep: bool) -> int:
        return self.width

    def default(self, product: Product, device: DeviceFacts) -> Setting:
        return self.best(
            product, device, (*_DEFAULTS, _HEAVY) if device.stack == "nvidia" else _DEFAULTS, _SMALL
        )

    def settings(self, product: Product, device: DeviceFacts) -> Iterator[Setting]:
        if not device.is_wide:
            return
        for setting in self.ranked(product, device, (*_DEFAULTS, _HEAVY))[:3]:
            yield from ({**setting, "ORDER": order} for order in self.space["ORDER"])
        is_small = not self.fits(device, self.ranked(product, device, _DEFAULTS)[0])
        for shape in _SMALL if is_small else (*_DEFAULTS, _HEAVY, *_OTHERS):
            yield from self.ranked(product, device, [shape])[:2]

    def misfit(self, product: Product, setting: Setting) -> str | None:
        if setting["TILE_COLUMNS"] < 8 * setting["WORK_COLUMNS"]:
            return "needs a tile as wide as 8 work items' shares"
        return None

    def local_bytes(self, device: DeviceFacts, setting: Setting) -> int:
        return 2 * 4 * setting["DEPTH"] * (setting["TILE_ROWS"] + setting["TILE_COLUMNS"] + 8)
