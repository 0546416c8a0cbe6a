"""What the methods for GPUs share: a group computes a tile, and a model of the time picks its size."""

import itertools
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple

from kernels.builtin.tuned.method import SPLITS, Dispatch, Method, Setting
from kernels.builtin.tuned.product import Matrix, Product, ceil_div
from kernels.devices import DeviceFacts
from kernels.planning.plan import number_of

_FINISH_NS, _FINISH_RATE = 6200, 575  # For the launch that adds partial sums, and sums a nanosecond.


class Shape(NamedTuple):
    """A setting without its SPLITS, and figures that were fitted to its times on an H100."""

    values: tuple[int, ...]  # In the order of the method's space.
    rate: float = 150  # Multiply-adds a nanosecond, on one compute unit.
    slack: float = 0.2  # Groups' worth of time that a unit loses for want of others to switch to.


class TiledMethod(Method):
    """Its tunables start with TILE_ROWS and TILE_COLUMNS, and end with SPLITS."""

    width: ClassVar[int]  # Of the vectors in which it stores c.
    start_terms: ClassVar[int]  # What a group's start and end cost, in terms.
    least_part: ClassVar[int]  # Terms.

    @abstractmethod
    def group_size(self, setting: Setting) -> int: ...

    @abstractmethod
    def loaded_at_once(self, matrix: Matrix, is_deep: bool) -> int | None:
        """How many adjacent elements of that operand it takes with one load, if it can take several."""

    def arranged(self, product: Product) -> Product:
        return product.stored_by_rows()

    def fits(self, device: DeviceFacts, setting: Setting) -> bool:
        return not self.lack(device, setting) and self.group_size(setting) <= device.max_group_size

    def ranked(self, product: Product, device: DeviceFacts, shapes: Sequence[Shape]) -> list[Setting]:
        """From the most promising down. Those that are too large for the device come last."""

        def promise(shape: Shape, setting: Setting) -> tuple[bool, float]:
            return not self.fits(device, setting), self._nanoseconds(product, device, shape, setting)

        pairs = (
            (shape, dict(zip(self.space, (*shape.values, splits), strict=True)))
            for shape, splits in itertools.product(shapes, SPLITS)
            if splits == 1 or (product.depth >= self.least_part * splits and not product.sums_integers)
        )
        return [setting for _, setting in sorted(pairs, key=lambda pair: promise(*pair))]

    def best(
        self, product: Product, device: DeviceFacts, shapes: Sequence[Shape], smaller: Iterable[Shape]
    ) -> Setting:
        """Of `shapes`, or if none of those fits, the first of the `smaller` ones that does."""
        for choices in (shapes, *([shape] for shape in smaller)):
            if self.fits(device, setting := self.ranked(product, device, choices)[0]):
                break
        return setting

    def _nanoseconds(self, product: Product, device: DeviceFacts, shape: Shape, setting: Setting) -> float:
        splits, area = setting["SPLITS"], setting["TILE_ROWS"] * setting["TILE_COLUMNS"]
        rounds = ceil_div(product.matrices * _tiles(product, setting) * splits, device.compute_units)
        finish = _FINISH_NS + splits * product.matrices * product.rows * product.columns / _FINISH_RATE
        work = (rounds + shape.slack) * area * (product.depth / splits + self.start_terms) / shape.rate
        return work + finish if splits > 1 else work

    def dispatch(self, product: Product, device: DeviceFacts, setting: Setting) -> Dispatch:
        [term], c = product.terms, product.c
        is_adjacent = c.across == 1 and not c.column_places
        defines = {
            **setting,
            "WIDTH": self.width,
            **self._operand("A", product, term.a, product.rows),
            **self._operand("B", product, term.b.transposed(), product.columns),
            **({"BIAS_TYPE": number_of(product.bias.dtype)} if product.bias else {}),
            "C_TYPE": number_of(c.dtype),
            "B_LISTED": bool(term.b.column_places),
            "C_LISTED": bool(c.column_places),
            "C_ALIGNED": is_adjacent and product.is_aligned(3, self.width, c.at, c.down, product.columns),
        }
        return Dispatch(defines, _tiles(product, setting), self.group_size(setting))

    def _operand(self, letter: str, product: Product, matrix: Matrix, extent: int) -> dict[str, int]:
        """`matrix` has the depth across."""
        deep = matrix.across == 1 or 0 < matrix.across < matrix.down
        lying, length = (matrix, product.depth) if deep else (matrix.transposed(), extent)
        width = self.loaded_at_once(matrix, deep) if lying.across == 1 and not matrix.row_places else None
        aligned = bool(width and product.is_aligned("AB".index(letter), width, matrix.at, lying.down, length))
        return {
            f"{letter}_TYPE": number_of(matrix.dtype),
            f"{letter}_DEEP": deep,
            f"{letter}_ALIGNED": aligned,
        }


def _tiles(product: Product, setting: Setting) -> int:
    return ceil_div(product.rows, setting["TILE_ROWS"]) * ceil_div(product.columns, setting["TILE_COLUMNS"])
