"""The product in tiles of local memory and blocks of registers, for GPUs."""

import itertools
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

from kernels.builtin.tuned.method import SPLITS, Dispatch, Method, Setting
from kernels.builtin.tuned.product import Matrix, Product, ceil_div
from kernels.devices import DeviceFacts
from kernels.planning.plan import number_of


class _Shape(NamedTuple):
    """The sizes of a setting, with figures that were fitted to 20 products on an H100."""

    sizes: tuple[int, ...]  # TILE_ROWS, TILE_COLUMNS, WORK_ROWS, WORK_COLUMNS and DEPTH.
    rate: float = 150  # Multiply-adds a nanosecond, on one compute unit.
    slack: float = 0.2  # Groups' worth of time that a unit loses for want of others to switch to.
    order: int = 1


_DEFAULTS = (
    _Shape((64, 128, 8, 8, 16), 178, 0.16),
    _Shape((32, 128, 8, 4, 16), 152, 0.22),
    _Shape((32, 64, 4, 4, 32), 115, 0.11),
    _Shape((16, 64, 4, 4, 32), 95, 0.43),
)
# It takes some 230 registers, which only NVIDIA's GPUs are known to give.
_HEAVY = _Shape((128, 256, 16, 8, 8), 177, 0.0, order=0)
_OTHERS = (
    *map(_Shape, ((128, 128, 16, 8, 16), (128, 128, 8, 8, 16))),
    *map(_Shape, ((64, 128, 8, 4, 16), (64, 64, 8, 4, 16), (64, 64, 4, 4, 16))),
)
# For a device with too little local memory or too small a group for those, from the largest down.
_SMALL = (
    *map(_Shape, ((64, 64, 4, 4, 8), (32, 64, 4, 4, 8), (32, 32, 4, 4, 8))),
    *map(_Shape, ((16, 32, 4, 4, 8), (16, 32, 8, 4, 8), (16, 32, 16, 4, 8))),
)
_START_TERMS = 9  # What a group's start and end cost, in terms.
_FINISH_NS, _FINISH_RATE = 6200, 575  # For the launch that adds partial sums, and sums a nanosecond.
_LEAST_PART = 32


class Blocked(Method):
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

    def arranged(self, product: Product) -> Product:
        return product.stored_by_rows()

    def _fits(self, device: DeviceFacts, setting: Setting) -> bool:
        has_room = self.local_bytes(device, setting) < device.local_memory
        return has_room and _group_size(setting) <= device.max_group_size

    def _ranked(self, product: Product, device: DeviceFacts, shapes: Sequence[_Shape]) -> list[Setting]:
        """From the most promising down. Those that are too large for the device come last."""

        def promise(shape: _Shape, setting: Setting) -> tuple[bool, float]:
            return not self._fits(device, setting), _nanoseconds(product, device, shape, setting)

        pairs = (
            (shape, dict(zip(self.space, (*shape.sizes, shape.order, splits), strict=True)))
            for shape, splits in itertools.product(shapes, SPLITS)
            if splits == 1 or product.depth >= _LEAST_PART * splits
        )
        return [setting for _, setting in sorted(pairs, key=lambda pair: promise(*pair))]

    def default(self, product: Product, device: DeviceFacts) -> Setting:
        shapes = (*_DEFAULTS, _HEAVY) if device.stack == "nvidia" else _DEFAULTS
        for choices in (shapes, *([shape] for shape in _SMALL)):
            if self._fits(device, setting := self._ranked(product, device, choices)[0]):
                break
        return setting

    def settings(self, product: Product, device: DeviceFacts) -> Iterator[Setting]:
        if not device.is_wide:
            return
        for setting in self._ranked(product, device, (*_DEFAULTS, _HEAVY))[:3]:
            yield from ({**setting, "ORDER": order} for order in self.space["ORDER"])
        is_small = not self._fits(device, self._ranked(product, device, _DEFAULTS)[0])
        for shape in _SMALL if is_small else (*_DEFAULTS, _HEAVY, *_OTHERS):
            yield from self._ranked(product, device, [shape])[:2]

    def misfit(self, product: Product, setting: Setting) -> str | None:
        if setting["TILE_COLUMNS"] < 8 * setting["WORK_COLUMNS"]:
            return "needs a tile as wide as 8 work items' shares"
        return None

    def local_bytes(self, device: DeviceFacts, setting: Setting) -> int:
        return 2 * 4 * setting["DEPTH"] * (setting["TILE_ROWS"] + setting["TILE_COLUMNS"] + 8)

    def dispatch(self, product: Product, device: DeviceFacts, setting: Setting) -> Dispatch:
        [term], c = product.terms, product.c
        is_adjacent = c.across == 1 and not c.column_places
        defines = {
            **setting,
            "WIDTH": 4,
            **_operand("A", product, term.a, product.rows),
            **_operand("B", product, term.b.transposed(), product.columns),
            **({"BIAS_TYPE": number_of(product.bias.dtype)} if product.bias else {}),
            "C_TYPE": number_of(c.dtype),
            "B_LISTED": bool(term.b.column_places),
            "C_LISTED": bool(c.column_places),
            "C_ALIGNED": is_adjacent and product.is_aligned(3, 4, c.at, c.down, product.columns),
        }
        return Dispatch(defines, _tiles(product, setting), _group_size(setting))


def _operand(letter: str, product: Product, matrix: Matrix, extent: int) -> dict[str, int]:
    """`matrix` has the depth across."""
    deep = matrix.across == 1 or 0 < matrix.across < matrix.down
    lying, length = (matrix, product.depth) if deep else (matrix.transposed(), extent)
    is_adjacent = lying.across == 1 and not matrix.row_places
    aligned = is_adjacent and product.is_aligned("AB".index(letter), 4, matrix.at, lying.down, length)
    return {f"{letter}_TYPE": number_of(matrix.dtype), f"{letter}_DEEP": deep, f"{letter}_ALIGNED": aligned}


def _group_size(setting: Setting) -> int:
    return setting["TILE_ROWS"] // setting["WORK_ROWS"] * setting["TILE_COLUMNS"] // setting["WORK_COLUMNS"]


def _tiles(product: Product, setting: Setting) -> int:
    return ceil_div(product.rows, setting["TILE_ROWS"]) * ceil_div(product.columns, setting["TILE_COLUMNS"])


def _nanoseconds(product: Product, device: DeviceFacts, shape: _Shape, setting: Setting) -> float:
    splits, area = setting["SPLITS"], setting["TILE_ROWS"] * setting["TILE_COLUMNS"]
    rounds = ceil_div(product.matrices * _tiles(product, setting) * splits, device.compute_units)
    finish = _FINISH_NS + splits * product.matrices * product.rows * product.columns / _FINISH_RATE
    work = (rounds + shape.slack) * area * (product.depth / splits + _START_TERMS) / shape.rate
    return work + finish if splits > 1 else work
