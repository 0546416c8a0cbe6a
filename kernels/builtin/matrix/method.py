"""The method that computes a product on matrix units. product.cl explains it."""

from collections.abc import Iterator
from typing import ClassVar

from msgspec.structs import replace

from kernels.builtin.matrix.units import EMULATED, WARP, lack_of_units, local_memory_for, program_for_units
from kernels.builtin.tuned.method import SPLITS, Setting, local_memory_lack
from kernels.builtin.tuned.product import Matrix, Product
from kernels.builtin.tuned.tiling import Shape, TiledMethod
from kernels.devices import MATRIX, DeviceFacts
from kernels.planning.plan import Program

_PIECE, _STEP = 16, 32  # Bytes, as in unit.h.

LARGEST = Shape((128, 256, 64, 64, 2, 4, 0), 1600, 0.0)
_DEFAULTS = (
    LARGEST,
    Shape((128, 128, 64, 64, 2, 4, 0), 1475, 0.0),
    Shape((64, 128, 32, 64, 4, 4, 0), 1225, 0.0),
    Shape((64, 64, 32, 32, 4, 5, 0), 950, 0.0),
    Shape((32, 64, 16, 32, 4, 6, 0), 725, 0.2),
)
_OTHERS = (
    *map(Shape, ((256, 128, 64, 64, 2, 4, 0), (128, 128, 64, 32, 4, 3, 0), (128, 64, 64, 32, 4, 4, 0))),
    *map(Shape, ((128, 128, 32, 32, 2, 2, 0), (64, 64, 32, 32, 4, 3, 0), (32, 32, 16, 16, 4, 6, 0))),
)
# An operand that is gathered, as a convolution's is, takes the time. So many small warps load it.
_GATHERING = (Shape((64, 64, 16, 32, 2, 2, 0), 200),)
# For the emulation on another device, from the largest down.
_SMALL = (Shape((64, 64, 32, 32, 2, 2, 0)), Shape((32, 32, 32, 32, 2, 2, 0)))


class OnMatrixUnits(TiledMethod):
    name = "matrix"
    space: ClassVar = {
        "TILE_ROWS": (32, 64, 128, 256),
        "TILE_COLUMNS": (32, 64, 128, 256),
        "WARP_ROWS": (16, 32, 64),
        "WARP_COLUMNS": (16, 32, 64),
        "STEPS": (2, 4),
        "STAGES": (2, 3, 4, 5, 6),
        EMULATED: (0, 1),
        "SPLITS": SPLITS,
    }
    width, start_terms, least_part = 8, 128, 128

    def group_size(self, setting: Setting) -> int:
        down = setting["TILE_ROWS"] // setting["WARP_ROWS"]
        return down * (setting["TILE_COLUMNS"] // setting["WARP_COLUMNS"]) * WARP

    def loaded_at_once(self, matrix: Matrix, is_deep: bool) -> int | None:
        """Only factors of 16 bits can be transposed on their way to the units."""
        return _PIECE // matrix.dtype.size if is_deep or matrix.dtype.size == 2 else None

    def default(self, product: Product, device: DeviceFacts) -> Setting:
        if MATRIX in device.capabilities:
            is_gathered = product.terms[0].b.row_places or product.terms[0].b.column_places
            return self.best(product, device, _GATHERING if is_gathered else _DEFAULTS, _SMALL)
        return self.best(product, replace(device, capabilities=frozenset({MATRIX})), _SMALL[:1], _SMALL)

    def settings(self, product: Product, device: DeviceFacts) -> Iterator[Setting]:
        if MATRIX in device.capabilities:
            for shape in (*_DEFAULTS, *_GATHERING, *_OTHERS):
                yield from self.ranked(product, device, [shape])[:3]

    def misfit(self, product: Product, setting: Setting) -> str | None:
        if any(setting[f"TILE_{axis}"] < setting[f"WARP_{axis}"] for axis in ("ROWS", "COLUMNS")):
            return "needs a tile as large as a warp's share"
        return None

    def local_bytes(self, device: DeviceFacts, setting: Setting) -> int:
        stage = (setting["TILE_ROWS"] + setting["TILE_COLUMNS"]) * setting["STEPS"] * _STEP
        strips = self.group_size(setting) // WARP * 16 * (setting["WARP_COLUMNS"] + 8) * 4
        return max(setting["STAGES"] * stage, strips)

    def lack(self, device: DeviceFacts, setting: Setting) -> str | None:
        size, room = self.local_bytes(device, setting), local_memory_for(device)
        return lack_of_units(device, setting) or local_memory_lack(size, device, room)

    def program(self, device: DeviceFacts, defines: Setting) -> Program:
        program = program_for_units("product.cl", device, defines)
        return replace(program, local_memory=local_memory_for(device))


ON_MATRIX_UNITS = OnMatrixUnits()
