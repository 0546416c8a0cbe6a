"""`Example`: data for a model, and groups of variations. Method names are upstream's."""
# ruff: noqa: N802, N803

from collections.abc import Iterable
from typing import Any, Self

from suites.nnapi.python.budget import Budget
from suites.nnapi.python.library import Exposed
from suites.nnapi.spec.models import Model, name_of
from suites.nnapi.spec.operands import numbers, require_operands
from suites.nnapi.spec.variant import Feed
from suites.nnapi.spec.variations import (
    ACTIVATIONS,
    AxisConverter,
    RelaxedModeConverter,
    Variation,
    variation_of,
)

_Move = tuple[int, Iterable[int]]  # Where an axis goes, and the axes to drop.


class Example(Exposed):
    def __init__(self, feeds: tuple[Any, ...], model: Any, name: Any, line: int, budget: Budget) -> None:
        if not isinstance(model, Model):
            raise ValueError("an Example needs a Model, made before it or given as model=")
        self.model, self.name, self.line, self._budget = model, name_of(name), line, budget
        self._feeds = [feed if isinstance(feed, tuple | list) else (feed,) for feed in feeds]
        if not (self._feeds and all(isinstance(part, dict) for feed in self._feeds for part in feed)):
            raise ValueError("an Example takes dicts from operands to values, or pairs of such dicts")
        self.groups: list[list[Variation]] = []
        self.tolerance: float | None = None
        self.expects_failure, self.varies_lifetimes = False, True

    def feeds(self) -> list[Feed]:
        """Read only when the whole spec has run, since it may still change its lists."""
        self._budget.step(sum(len(part) for feed in self._feeds for part in feed))
        items = ([item for part in feed for item in part.items()] for feed in self._feeds)
        return [{x: numbers(data, self._budget) for x, data in feed if data is not None} for feed in items]

    def AddVariations(
        self, *variations: Any, includeDefault: bool = True, defaultName: str | None = None
    ) -> Self:
        self._budget.step(self._budget.weigh(variations))
        default = [Variation(defaultName)] if includeDefault else []
        self.groups.append([*default, *map(variation_of, variations)])
        return self

    def AddNchw(self, *operands: Any, includeDefault: bool = True, defaultName: str = "nhwc") -> Self:
        return self.AddVariations(("nchw", *operands), includeDefault=includeDefault, defaultName=defaultName)

    def AddRelaxed(self, isRelaxed: bool = True, **options: Any) -> Self:
        return self.AddVariations(RelaxedModeConverter(isRelaxed), **options)

    def AddInput(self, *operands: Any, **options: Any) -> Self:
        return self.AddVariations(("as_input", *operands), **options)

    def AddRelu(self, *operands: Any, **options: Any) -> Self:
        return self.AddVariations(("relu", *operands), **options)

    def AddAllActivations(self, *operands: Any) -> Self:
        return self.AddVariations(*((name, *operands) for name in ACTIVATIONS), includeDefault=False)

    def _add_axes(self, moves: Iterable[_Move], operands: tuple[Any, ...], **options: Any) -> Self:
        origin, rank = _axis_and_rank(operands)
        converters = []
        for target, drop in moves:
            self._budget.step(rank + len(operands))
            converters.append(AxisConverter(origin, target, rank, list(drop)).Identify(operands))
        return self.AddVariations(*converters, **options)

    def AddAxis(self, axis: Any, *operands: Any, **options: Any) -> Self:
        moves = ((target, ()) for target in ([axis] if isinstance(axis, int) else axis))
        return self._add_axes(moves, operands, **options)

    def AddAllAxis(self, *operands: Any) -> Self:
        rank = _axis_and_rank(operands)[1]
        return self.AddAxis(range(-rank, rank), *operands, includeDefault=False)

    def AddAllPositiveAxis(self, *operands: Any) -> Self:
        return self.AddAxis(range(_axis_and_rank(operands)[1]), *operands, includeDefault=False)

    def AddDims(self, dims: Any, *operands: Any, **options: Any) -> Self:
        origin, rank = _axis_and_rank(operands)
        others = [axis for axis in range(rank) if axis != origin % rank]
        moves = ((origin, others[: rank - kept]) for kept in ([dims] if isinstance(dims, int) else dims))
        return self._add_axes(moves, operands, **options)

    def AddAllDims(self, *operands: Any) -> Self:
        return self.AddDims(range(_axis_and_rank(operands)[1], 0, -1), *operands, includeDefault=False)

    def AddAllDimsAndPositiveAxis(self, *operands: Any) -> Self:
        rank = _axis_and_rank(operands)[1]
        moves = ((target, range(i)) for i in range(rank) for target in range(i, rank))
        return self._add_axes(moves, operands, includeDefault=False)

    def AddAllDimsAndAxis(self, *operands: Any) -> Self:
        rank = _axis_and_rank(operands)[1]
        moves = ((target, range(i)) for i in range(rank) for j in range(i, rank) for target in (j, j - rank))
        return self._add_axes(moves, operands, includeDefault=False)

    def WithMultinomialDistributionTolerance(self, tolerance: float) -> Self:
        self.tolerance = float(tolerance)
        return self

    def ExpectFailure(self) -> Self:
        self.expects_failure = True
        return self

    def DisableLifeTimeVariation(self) -> Self:
        self.varies_lifetimes = False
        return self

    def DisableDynamicOutputShapeVariation(self) -> Self:
        return self  # Output shapes are always worked out at run time here.


def _axis_and_rank(operands: tuple[Any, ...]) -> tuple[int, int]:
    require_operands(operands)
    ranks = {len(operand.type.shape) for operand in operands if operand.type.name != "INT32"}
    if len(ranks) != 1:
        raise ValueError("an axis variation needs tensors, all with the same number of axes")
    rank = ranks.pop()
    axes = (int(operand.value[0]) for operand in operands if operand.type.name == "INT32" and operand.value)
    return next(axes, rank - 1), rank
