"""The references for non-maximum suppression and for keypoints. Their bounds are derived by hand."""

from collections.abc import Iterator, Set
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kernels.descriptors.detection import Decay, Keypoints, Suppress
from kernels.errors import Inconclusive
from suites.checking.accuracy import required
from suites.checking.approx import Approx, Array, Bound, U, within
from suites.checking.checker import Checker
from suites.checking.random_data import RandomStream
from suites.model.data_sets import HardSet
from suites.references.common.blocks import all_of, decoded, encode, finish
from suites.references.common.edge_cases import among, corners
from suites.references.common.filler import Filler
from suites.references.common.reference import EdgeCase, FusedReference, Reference

_FARTHEST_SHIFT = 1.5
_TYING_OVERLAP = 0.5  # A problem with this limit gets data on which scores and overlaps tie exactly.


def _boxes(shape: tuple[int, ...], draw: RandomStream) -> Array:
    return corners(shape, draw, (24, 16), (40, 56))


class SuppressReference(Reference[Suppress]):
    @property
    def hard_sets(self) -> Set[HardSet]:
        """A choice between boxes has no bound."""
        return set()

    def fill(self, filler: Filler) -> None:
        op, draw = self.op, filler.draw
        if op.overlap != _TYING_OVERLAP:
            filler.reals(op.boxes, _boxes(op.boxes.shape, draw))
            filler.reals(op.scores, draw.reals(op.scores.shape))
            return
        # Scores equal each other and the limits. Pairs of boxes stand apart, and overlap by exactly a half.
        rows = np.arange(op.boxes.shape[0])
        pairs = np.stack([4 * (rows // 2), 0 * rows, 4 * (rows // 2) + 2, 2 + 2 * (rows % 2)], -1)
        filler.reals(op.boxes, np.broadcast_to(pairs[:, None], op.boxes.shape))
        filler.reals(op.scores, among(op.scores, draw, (0.25, 0.375, 0.75, 0.75)))

    def edge_cases(self, draw: RandomStream) -> Iterator[EdgeCase]:
        if (
            self.op.overlap != _TYING_OVERLAP
        ):  # A choice depends on those before it, so a second draw takes other paths.
            yield {self.op.boxes: _boxes(self.op.boxes.shape, draw)}

    def compute(self, checker: Checker) -> None:
        op, boxes = self.op, decoded(checker, self.op.boxes).value
        scores = decoded(checker, op.scores).value.astype(np.float32).astype(float)  # As a kernel has them.
        chosen = [
            choice
            for column in range(op.first_class, scores.shape[1])
            for choice in _chosen(op, column, scores[:, column].copy(), boxes[:, column % boxes.shape[1]])
        ]
        chosen.sort(key=lambda choice: (-choice.score, choice.row, choice.column))
        for ahead, behind in pairwise(chosen[: None if op.most < 0 else op.most + 1]):
            _require_apart(op, ahead.score, behind.score, ahead.bound + behind.bound)
        chosen = chosen[: None if op.most < 0 else op.most]
        if op.by_class:
            chosen.sort(key=lambda choice: choice.column)
        kept, rows, classes = table = np.zeros((3, scores.size))
        table[:, : len(chosen)] = np.reshape(chosen, (-1, 4)).T[:3]
        checker.expect("kept", (), self._decayed(kept, np.abs(scores).max(initial=0.0)))
        for name, value in (("rows", rows), ("classes", classes), ("total", np.array([float(len(chosen))]))):
            checker.expect(name, (), Approx(value))

    def _decayed(self, kept: Array, largest: float) -> Approx:
        """A score decays once for each box ahead of it."""
        if self.op.decay in (Decay.ZERO, Decay.DROP):
            return Approx(kept)
        return within(kept, _ulp_of_decay(self.op) * np.arange(kept.size, dtype=np.float64), of=largest)


class _Choice(NamedTuple):
    score: float
    row: int
    column: int
    bound: float


def _ulp_of_overlap() -> float:
    """Shared and own areas have three steps each, and the union is at least a third of its terms' sizes."""
    return 3 + 3 * (3 + 2) + required().divide


def _ulp_of_decay(op: Suppress) -> float:
    gaussian = (2 * _ulp_of_overlap() + 1 + required().divide) / op.sigma + required().exp
    return 1 + (_ulp_of_overlap() + 1 if op.decay is Decay.LINEAR else gaussian)


def _require_apart(op: Suppress, first: Bound, second: Bound, bound: Bound) -> None:
    """A choice that rounding could turn changes all those after it. The data for ties has no rounding."""
    if op.overlap != _TYING_OVERLAP and np.any(np.abs(first - second) < bound):
        raise Inconclusive("the choice between two boxes may go either way")


def _chosen(op: Suppress, column: int, scores: Array, boxes: Array) -> Iterator[_Choice]:
    alive, bounds = scores > float(np.float32(op.least_score)), np.zeros(scores.shape)
    areas, least = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1), float(np.float32(op.least_decayed))
    for _ in range(len(scores) if op.most_in_class < 0 else op.most_in_class):
        if not alive.any():
            return
        best = int(np.argmax(np.where(alive, scores, -np.inf)))
        alive[best] = False
        _require_apart(op, scores[best], scores[alive], bounds[best] + bounds[alive])
        yield _Choice(scores[best], best, column, bounds[best])
        sides = np.minimum(boxes[:, 2:], boxes[best, 2:]) - np.maximum(boxes[:, :2], boxes[best, :2])
        shared = np.prod(np.maximum(sides, 0), axis=1)
        iou = shared / (areas + areas[best] - shared)
        overlaps = iou >= op.overlap
        if op.decay is not Decay.GAUSSIAN:
            _require_apart(op, iou[alive], op.overlap, 2 * U * _ulp_of_overlap() * op.overlap)
        if op.decay is Decay.DROP:
            alive &= ~overlaps
            continue
        factors = {Decay.ZERO: ~overlaps, Decay.LINEAR: np.where(overlaps, 1 - iou, 1)}
        factor = factors.get(op.decay, np.exp(-iou * iou / op.sigma))
        is_rounded = (factor != 1) & (op.decay is not Decay.ZERO)
        bounds = bounds * factor + is_rounded * 2 * U * _ulp_of_decay(op) * np.abs(scores)
        scores *= factor
        if least:  # A decay keeps a score's sign.
            _require_apart(op, scores[alive], least, bounds[alive])
        alive &= scores >= least


class KeypointsReference(FusedReference[Keypoints]):
    """The heat must have few digits, so that the quadratic's coefficients and determinant are exact."""

    @property
    def hard_sets(self) -> Set[HardSet]:
        return set()

    def fill(self, filler: Filler) -> None:
        op = self.op
        filler.reals(op.boxes, _boxes(op.boxes.shape, filler.draw))
        filler.reals(op.maps, among(op.maps, filler.draw, [n / 64 for n in range(-80, 81)]))
        filler.encoding(op.places)
        filler.attributes(op, 1.0)

    def edge_cases(self, draw: RandomStream) -> Iterator[EdgeCase]:
        """Equal peaks, and then ridges, which shift far."""
        for levels in ([-0.5, 0.0, 0.25, 0.5], [1 - n**3 // 8 / 64 for n in range(11)]):
            yield {self.op.maps: among(self.op.maps, draw, levels)}

    def compute(self, checker: Checker) -> None:
        op, heat, boxes = self.op, decoded(checker, self.op.maps).value, decoded(checker, self.op.boxes).value
        scores, places = np.zeros(op.result.shape), np.zeros(op.places.shape)
        for n, c in np.ndindex(scores.shape):
            scores[n, c], peak = _refined_peak(heat[n, c], op.flatness)
            places[n, c] = boxes[n, :2] + (boxes[n, 2:] - boxes[n, :2]) * (peak + 0.5) / heat.shape[2]
        shift_ulp = 2 * required().divide + 1
        # With a shift of at most 1.5, the quadratic's terms come to at most 16 of the largest heat.
        bounded = within(scores, 2 * shift_ulp + 4, of=16 * np.abs(heat).max(initial=0.0))
        finish(checker, op, all_of(op.result), bounded)
        bounded = within(places, shift_ulp + required().divide + 5, of=np.abs(boxes).max(initial=0.0))
        encode(checker, op, op.places, all_of(op.places), bounded)


def _refined_peak(heat: Array, flatness: float) -> tuple[float, Array]:
    """Its height, and its (x, y) in pixels."""
    y, x = np.unravel_index(heat.argmax(), heat.shape)
    near = np.pad(heat, 1, "reflect")[y : y + 3, x : x + 3]
    first, second = np.array([-0.5, 0, 0.5]), np.array([1, -2, 1])
    gradient, cross = np.array([near[1] @ first, near[:, 1] @ first]), first @ near @ first
    hessian = np.array([[near[1] @ second, cross], [cross, near[:, 1] @ second]])
    shift = np.zeros(2)
    bends = hessian[0, 0] * hessian[1, 1]
    if abs(bends - cross**2) >= flatness * max(1, bends):  # `np.linalg.det` would round a tie either way.
        shift = np.linalg.solve(hessian, -gradient)
        shift *= _FARTHEST_SHIFT / max(_FARTHEST_SHIFT, np.abs(shift).max())
    return near[1, 1] + gradient @ shift + shift @ hessian @ shift / 2, np.array([x, y]) + shift


REFERENCES = {Suppress: SuppressReference, Keypoints: KeypointsReference}
