"""benchdnn's convolution, inner product and fused matmul again, with tuned products for their contractions.

A convolution's patches are never written out: the product reads the images through lists of places.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from kernels import primitives
from kernels.descriptors.primitives.products import Convolution, FusedMatmul, InnerProduct
from kernels.descriptors.tensor import DataType
from kernels.devices import DeviceFacts
from kernels.planning.plan import Plan
from kernels.primitives import products as builders
from kernels.primitives.steps import TABLE, Steps
from kernels.primitives.walks import Walk
from kernels.products.composite import Products, cached_on_cpu, tuned_twin
from kernels.products.method import is_wide
from kernels.products.product import Matrix, Product, Term, ceil_div

_Operation = Convolution | FusedMatmul

_PITCH_GRAIN = 16  # The general plan fills the rows of its second factor up to a multiple of it.
_FEWEST_CHANNELS = 8  # In a group. With fewer, most of a tile is padding.


class _TunedSteps(Steps):
    """It makes the general plan, but for the two launches of contract.cl that each contraction has there."""

    def __init__(self, operation: _Operation, device: DeviceFacts) -> None:
        super().__init__(operation)
        if is_wide(device):
            self.run = 2  # So that neighbouring work items touch neighbouring elements.
        self._products = Products(device)
        self._walks: dict[int, Walk] = {}  # By their places in the table.
        self._terms = Walk(())  # Of the next contraction.

    def plan(self) -> Plan:
        return self._products.completed(super().plan())

    def tabled(self, numbers: Sequence[int] | Walk) -> int:
        start = super().tabled(numbers)
        if isinstance(numbers, Walk):
            self._walks[start] = numbers
        return start

    def launch(self, file: str, entry: str, items: int, *arguments: Any, whole: bool = False) -> None:
        if file != "contract.cl":
            super().launch(file, entry, items, *arguments, whole=whole)
        elif entry == "list_places":
            self._terms = self._walks[arguments[2]]
        else:
            product = self._product(*arguments)
            self._launches += self._products.launches(product)

    def _listed(self, walk: Walk) -> str:
        """A buffer with the walk written out."""
        count, places = walk.elements, self.new((walk.elements,), DataType.S32).name
        super().launch("contract.cl", "list_places", count, count, TABLE, self.tabled(walk), places)
        return places

    def _product(self, *arguments: Any) -> Product:
        """The contraction's transpose, so that the images are b, and their pixels the columns."""
        _, rows, columns, depth, _, a, a_batches, a_rows, _, b, b_batches, c, c_batches, c_rows, step = (
            arguments
        )
        pixels, terms, targets = self._walks[a_rows], self._terms, self._walks[c_rows]
        b_starts, a_starts, c_starts = (
            _places(self._walks[one]) for one in (b_batches, a_batches, c_batches)
        )
        lists: tuple[str | None, ...] = (None, None)
        if pixels.axes[1:] or terms.axes[1:] or _step(terms) < 0:
            lists = self._listed(terms), self._listed(pixels)
        images = Matrix(a, DataType.F32, a_starts[0], _step(terms), _step(pixels), *lists)
        filters = Matrix(b, DataType.F32, 0, 1, ceil_div(columns, _PITCH_GRAIN) * _PITCH_GRAIN)
        listed = self._listed(targets) if targets.axes[1:] else None
        result = Matrix(c, DataType.F32, 0, step, _step(targets), None, listed)
        places = zip(b_starts, a_starts, c_starts, strict=True)
        starts = [at for first, second, third in places for at in (first, second - a_starts[0], 0, third)]
        product = Product(columns, rows, (Term(filters, images, depth),), result, None, starts)
        return product if product.is_listed else product.transposed().folded()


def _step(walk: Walk) -> int:
    """Along the innermost axis of a plain walk."""
    return walk.axes[-1].digits[0][1] if walk.axes else 0


def _places(walk: Walk) -> list[int]:
    places = [walk.start]
    for axis in walk.axes:
        places = [at + i * axis.digits[0][1] for at in places for i in range(axis.size)]
    return places


def _plan(build: Callable[[Steps, Any], None], operation: _Operation, device: DeviceFacts) -> Plan:
    steps = _TunedSteps(operation, device)
    build(steps, operation)
    return steps.plan()


def _objection(operation: _Operation) -> str | None:
    if operation.is_whole:
        return "adds in f32, and sums of integers must be exact"
    if not operation.flops or not operation.depth:
        return "takes no empty size"
    fused = operation.then if isinstance(operation, Convolution) else None
    return _objection(fused) if fused else None


def _reserve(operation: _Operation, device: DeviceFacts) -> str | None:
    if isinstance(operation, FusedMatmul):
        outputs, weights = operation.result.shape[-1], operation.result.shape[-1] * operation.depth
    else:
        outputs, weights = operation.outputs, operation.outputs * operation.inputs * operation.taps
    if outputs < _FEWEST_CHANNELS:
        return f"is kept for {_FEWEST_CHANNELS} output channels or more in a group"
    return cached_on_cpu(weights, device, "a group")


_BUILDERS: dict[str, Callable[[Steps, Any], None]] = {
    f"{FusedMatmul.name}_general": builders.matmul,
    f"{InnerProduct.name}_general": builders.convolution,
    f"{Convolution.name}_general": builders.convolution,
}
KERNELS = tuple(
    tuned_twin(general, partial(_plan, _BUILDERS[general.name]), _objection, _reserve)
    for general in primitives.KERNELS
    if general.name in _BUILDERS
)
