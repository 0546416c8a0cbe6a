"""Non-maximum suppression, and keypoints."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kernels.descriptors.detection import Decay, Keypoints, Suppress
from suites.checking.approx import Array
from suites.references.coded.windows import ordered

_FARTHEST_SHIFT = 1.5


def suppress(one: Suppress, scores: Array, boxes: Array) -> Any:
    chosen = [
        (score, row, column)
        for column in range(one.first_class, scores.shape[1])
        for score, row in _chosen(one, scores[:, column].copy(), boxes[:, column % boxes.shape[1]])
    ]
    chosen.sort(key=lambda entry: (-entry[0], *entry[1:]))
    chosen = chosen[: None if one.most < 0 else one.most]
    if one.by_class:
        chosen.sort(key=lambda entry: entry[2])
    table = np.zeros((scores.size, 3))
    table[: len(chosen)] = np.reshape(chosen, (-1, 3))
    return *table.T, np.array([len(chosen)])


def _chosen(one: Suppress, scores: Array, boxes: Array) -> Iterator[tuple[float, int]]:
    alive = scores > float(np.float32(one.least_score))
    areas = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)
    for _ in range(len(scores) if one.most_in_class < 0 else one.most_in_class):
        if not alive.any():
            return
        best = int(np.argmax(np.where(alive, scores, -np.inf)))
        yield scores[best], best
        sides = np.minimum(boxes[:, 2:], boxes[best, 2:]) - np.maximum(boxes[:, :2], boxes[best, :2])
        shared = np.prod(np.maximum(sides, 0), axis=1)
        iou = shared / (areas + areas[best] - shared)
        overlaps, alive[best] = iou >= one.overlap, False
        if one.decay is Decay.DROP:
            alive &= ~overlaps
            continue
        factors = {Decay.ZERO: ~overlaps, Decay.LINEAR: np.where(overlaps, 1 - iou, 1)}
        scores *= factors.get(one.decay, np.exp(-iou * iou / one.sigma))
        alive &= scores >= float(np.float32(one.least_decayed))


def keypoints(one: Keypoints, maps: Array, boxes: Array) -> Any:
    heat = ordered(maps, one.maps, "nchw")
    scores, places = np.zeros(heat.shape[:2]), np.zeros((*heat.shape[:2], 2))
    for n, c in np.ndindex(scores.shape):
        y, x = np.unravel_index(heat[n, c].argmax(), heat.shape[2:])
        near = np.pad(heat[n, c], 1, "reflect")[y : y + 3, x : x + 3]
        first, second = np.array([-0.5, 0, 0.5]), np.array([1, -2, 1])
        gradient, cross = np.array([near[1] @ first, near[:, 1] @ first]), first @ near @ first
        hessian = np.array([[near[1] @ second, cross], [cross, near[:, 1] @ second]])
        shift = np.zeros(2)
        if abs(np.linalg.det(hessian)) >= one.flatness * max(1, hessian[0, 0] * hessian[1, 1]):
            shift = np.linalg.solve(hessian, -gradient)
            shift *= _FARTHEST_SHIFT / max(_FARTHEST_SHIFT, np.abs(shift).max())
        scores[n, c] = near[1, 1] + gradient @ shift + shift @ hessian @ shift / 2
        places[n, c] = boxes[n, :2] + (boxes[n, 2:] - boxes[n, :2]) * ([x, y] + shift + 0.5) / heat.shape[2]
    return scores, places
