"""Kernels that take a general kernel's steps, but compute each contraction as a tuned product.

A convolution's patches are never written out: the product reads the images through lists of places.
"""

import math
from collections.abc import Iterator
from typing import TypeVar

from kernels.builtin.steps.builder import TILE_COLUMNS, Contraction, PlanBuilder
from kernels.builtin.steps.kernel import Build, StepKernel
from kernels.builtin.tuned.composite import TUNED_PRIORITY, ProductPlanner, cached_on_cpu
from kernels.builtin.tuned.product import Matrix, Product, Term, ceil_div
from kernels.descriptors.convolution import Convolution
from kernels.descriptors.operation import Operand, Operation
from kernels.descriptors.products import SumOfProducts
from kernels.devices import DeviceFacts
from kernels.planning.kernel import Tunables
from kernels.planning.plan import Plan

_Op = TypeVar("_Op", bound=SumOfProducts)
_FEWEST_CHANNELS = 8  # In a group. With fewer, most of a tile is padding.


class TunedBuilder(PlanBuilder):
    def __init__(self, operation: Operation, device: DeviceFacts, products: ProductPlanner) -> None:
        super().__init__(operation)
        if device.is_wide:
            self.run = 2  # So that neighbouring work items touch neighbouring elements.
        self._products = products

    def plan(self) -> Plan:
        return self._products.completed(super().plan())

    def contract(self, step: Contraction) -> Operand:
        """As its transpose, so that the images are the product's b, and their pixels its columns."""
        pixels, terms, targets = step.a_rows, step.a_terms, step.c_rows
        out = self.new((step.c_batches.elements * targets.elements * step.columns,))
        lists: tuple[str | None, ...] = (None, None)
        if pixels.axes[1:] or terms.axes[1:] or terms.innermost_stride < 0:
            lists = self.listed(terms).name, self.listed(pixels).name
        first = step.a_batches.start
        images = Matrix(
            step.a.name, step.a.dtype, first, terms.innermost_stride, pixels.innermost_stride, *lists
        )
        filters = Matrix(step.b.name, step.b.dtype, 0, 1, ceil_div(step.columns, TILE_COLUMNS) * TILE_COLUMNS)
        listed = self.listed(targets).name if targets.axes[1:] else None
        result = Matrix(out.name, out.dtype, 0, step.c_column_stride, targets.innermost_stride, None, listed)
        batches = zip(step.b_batches.places(), step.a_batches.places(), step.c_batches.places(), strict=True)
        starts = [start for b, a, c in batches for start in (b, a - first, 0, c)]
        term = Term(filters, images, terms.elements)
        product = Product(step.columns, targets.elements, (term,), result, None, starts)
        product = product if product.is_listed else product.transposed().folded()
        self.add(*self._products.launches(product))
        return out


def _channels(operation: SumOfProducts) -> tuple[int, int]:
    """The outputs of a group, and the inputs of each."""
    if isinstance(operation, Convolution):
        return operation.outputs, operation.inputs * operation.taps
    return operation.result.shape[-1], operation.depth


def too_few_channels(operation: SumOfProducts) -> str | None:
    """A reason to wait."""
    if _channels(operation)[0] < _FEWEST_CHANNELS:
        return f"is kept for {_FEWEST_CHANNELS} output channels or more in a group"
    return None


class TunedContractions(StepKernel[_Op]):
    is_reserved = True

    @classmethod
    def like(cls, operation: type[_Op], build: Build[_Op], name: str) -> StepKernel[_Op]:
        return cls.of(operation, build, name=name, fixed_priority=TUNED_PRIORITY)

    def plan(self, operation: _Op, device: DeviceFacts, tunables: Tunables) -> Plan:
        self.build(builder := TunedBuilder(operation, device, ProductPlanner(device)), operation)
        return builder.plan()

    def objection(self, operation: _Op, tunables: Tunables) -> str | None:
        then = operation.then if isinstance(operation, Convolution) else None
        for part in (operation, then) if then else (operation,):
            if part.sums_integers:
                return "adds in f32, and sums of integers must be exact"
            if not part.flops or not part.depth:
                return "takes no empty size"
        return None

    def reason_to_wait(self, operation: _Op, device: DeviceFacts) -> str | None:
        return too_few_channels(operation) or cached_on_cpu(
            math.prod(_channels(operation)), device, "a group"
        )

    def settings(self, operation: _Op, device: DeviceFacts) -> Iterator[Tunables]:
        yield {}  # It has no tunables, and is worth a try on any problem.
