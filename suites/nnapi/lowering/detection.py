"""The operations of object detectors. How many boxes they keep is a size that the device works out."""

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from kernels.descriptors.detection import Decay, Suppress
from kernels.descriptors.movement import AxisMap
from kernels.descriptors.operation import require
from kernels.descriptors.post_ops import Function, Operator
from kernels.descriptors.reduction import Statistic
from kernels.descriptors.tensor import DataType
from suites.graph.images import keypoints, regions
from suites.graph.tensors import BOOL, S32
from suites.graph.value import Value, concatenate
from suites.nnapi.lowering.call import Call, Lowering


def _image_indices(call: Call, boxes: int, batch: float) -> list[int]:
    """Input 2, which gives the image that each box belongs to."""
    images = call.integers(2)
    is_valid = len(images) == boxes and all(0 <= image < batch for image in images)
    require(is_valid, "each box needs the index of its image")
    return images


def _regions(aligned: bool, call: Call) -> Value:
    """x, boxes, their images, the output's height and width, two ratios, [two numbers of samples], nchw."""
    call.takes(10 if aligned else 8)
    src, boxes = call[0].image(call.layout(len(call) - 1)), call[1]
    _image_indices(call, boxes.sizes(2, "the boxes")[0], src.size("n"))
    samples = (call.integer(7), call.integer(8)) if aligned else None
    bins, ratios = (call.integer(3), call.integer(4)), (call.real(5), call.real(6))
    operation = regions(src, boxes.type, bins, call.out(), ratios, samples)
    return call[0].run_on_image(operation, src.letters, boxes, call[2])


def _suppress(scores: Value, boxes: Value, **options: Any) -> list[Value]:
    """The scores, rows and classes that non-maximum suppression keeps. The options are `Suppress`'s."""
    operation = Suppress(scores=scores.type.operand("scores"), boxes=boxes.type.operand("boxes"), **options)
    *columns, total = scores.run(operation, boxes)
    return [column.narrow(0, 0, int(total.data[0])) for column in columns]


def _batched(images: Sequence[Sequence[Value]]) -> list[Value]:
    """Each output, from its parts for each image."""
    return [concatenate(parts) for parts in zip(*images, strict=True)]


def _no_boxes(call: Call) -> list[Value]:
    """Empty scores, boxes and two lists of indices."""
    scores, indices = call.constant([]), call.constant([], S32)
    return [scores, scores.reshape(0, 4), indices, indices]


def _box_with_nms_limit(call: Call) -> list[Value]:
    """scores, boxes, their images, least score, most boxes, kernel, IoU, sigma, least decayed score."""
    call.takes(9)
    rows, classes = call[0].sizes(2, "the scores")
    require(0 <= (kind := call.integer(5)) <= 2, f"there is no kernel {kind}")
    results, first = [], 0
    for image, members in itertools.groupby(_image_indices(call, rows, math.inf)):
        count = len(list(members))
        scores, boxes = call[0], call[1].reshape(rows, classes, 4)
        if count < rows:
            scores, boxes = scores.narrow(0, first, count), boxes.narrow(0, first, count)
        first += count
        kept, row, column = _suppress(
            scores,
            boxes,
            first_class=1,
            least_score=call.real(3),
            most=call.integer(4),
            most_in_class=call.integer(4),
            decay=list(Decay)[kind],
            overlap=call.real(6),
            sigma=call.real(7),
            least_decayed=call.real(8),
            by_class=True,
        )
        kept_boxes = boxes.reshape(-1, 4).gather(row * classes + column)
        results.append([kept, kept_boxes, column, call.constant(image, S32).broadcast(kept.shape)])
    return _batched(results) or _no_boxes(call)


def _halves(quads: Value) -> list[Value]:
    """The first two and the last two numbers along the last axis."""
    return [quads.narrow(quads.rank - 1, first, 2) for first in (0, 2)]


def _corners(centres: Value, sizes: Value, deltas: Value) -> list[Value]:
    """A delta shifts the centre by a share of the size, and scales the size by a power of e."""
    shifts, powers = _halves(deltas)
    centres = centres + shifts * sizes
    half_sizes = powers.map(Function.EXP) * (sizes * 0.5)
    return [centres - half_sizes, centres + half_sizes]


def _transformed(boxes: Value, deltas: Value, extents: Value) -> Value:
    """The moved boxes, clipped to images whose (width, height) are `extents`."""
    low, high = _halves(boxes)
    corners = _corners((low + high) * 0.5, high - low, deltas)
    clipped = [corner.map(Operator.MIN, extents, limits=(0.0, math.inf)) for corner in corners]
    return concatenate(clipped, deltas.rank - 1)


def _extents(image_sizes: Value) -> Value:
    """From (height, width) to (width, height)."""
    pairs = image_sizes.reshape(-1, 2)
    return pairs.move((AxisMap(pairs.shape[0]), AxisMap(2, 1, -1)), (0, 1))


def _bbox_transform(call: Call) -> Value:
    """boxes, deltas for each class, the boxes' images, the images' sizes."""
    rows, width = call[1].sizes(2, "the deltas")
    _image_indices(call, rows, call[3].sizes(2, "the images' sizes")[0])
    extents = _extents(call[3]).gather(call[2].reshape(rows, 1))
    boxes = _transformed(call[0].reshape(rows, 1, 4), call[1].reshape(rows, width // 4, 4), extents)
    return boxes.reshape(rows, width)


def _anchors(call: Call, height: int, width: int) -> Value:
    """Every anchor at every point of the grid."""
    rows = call.arange(height).reshape(-1, 1, 1, 1) * call.constant([0, call.real(4)] * 2)
    columns = call.arange(width).reshape(-1, 1, 1) * call.constant([call.real(5), 0] * 2)
    return (rows + columns + call[2]).reshape(-1, 4)


def _generate_proposals(call: Call) -> list[Value]:
    """scores, deltas, anchors, image sizes, two strides, two limits, IoU, least size, nchw."""
    call.takes(11)
    scores, deltas = (x.transpose(0, 2, 3, 1) if call.flag(10) else x for x in (call[0], call[1]))
    batch, height, width, _ = scores.sizes(4, "the scores")
    anchors, extents = _anchors(call, height, width), _extents(call[3]).reshape(batch, 1, 2)
    count = anchors.shape[0]
    boxes = _transformed(anchors, deltas.reshape(batch, count, 4), extents)
    low, high = _halves(boxes)
    is_large = call.constant(call.real(9)).map(Operator.LT, high - low, to=BOOL)
    is_inside = ((low + high) * 0.5).map(Operator.LT, extents, to=BOOL)
    fits = is_large.map(Operator.AND, is_inside, to=BOOL).reduce(Statistic.MIN, 2, to=BOOL)
    most = call.integer(6) if 0 < call.integer(6) < count else count
    best, order = scores.reshape(batch, count).top_k(most)
    options = {"decay": Decay.DROP, "overlap": call.real(8), "most_in_class": call.integer(7)}
    results = []
    for image in range(batch):
        rows = order.at(image)
        ranked = fits.at(image).gather(rows).map(Operator.SELECT, best.at(image).unsqueeze(1), -math.inf)
        candidates = boxes.at(image).gather(rows.unsqueeze(1))
        kept, row, _column = _suppress(ranked, candidates, first_class=0, least_score=-math.inf, **options)
        kept_boxes = candidates.reshape(-1, 4).gather(row)
        results.append([kept, kept_boxes, call.constant(image, S32).broadcast(kept.shape)])
    return _batched(results) or _no_boxes(call)[:3]


def _detection_postprocessing(call: Call) -> list[Value]:
    """scores, deltas, anchors, four scales, regular NMS, three limits, least score, IoU, background label."""
    call.takes(14)
    batch, count, _ = call[0].sizes(3, "the scores")
    call[1].sizes(3, "the deltas")
    deltas = call[1].narrow(2, 0, 4) / call.constant([call.real(index) for index in range(3, 7)])
    centres, sizes = _halves(call[2])
    all_boxes = concatenate(_corners(centres, sizes, deltas), 2)
    rows = call.integer(8) * (1 if call.flag(7) else call.integer(9))

    def padded(x: Value) -> Value:
        axes = (AxisMap(1), AxisMap(rows), AxisMap(4, 1))
        return x.move(axes[: x.rank + 1], fill=call.constant(0, x.codec))

    results = []
    for image in range(batch):
        boxes = all_boxes.at(image).reshape(count, 1, 4)
        kept, row, column = _detections(call, call[0].at(image), boxes)
        labels = column - (0 if call.flag(13) else 1)
        found = (kept.convert(), boxes.squeeze(1).gather(row), labels)
        results.append([*map(padded, found), call.constant(kept.shape, S32).copy()])
    require(results, "the batch is empty")
    return _batched(results)


def _detections(call: Call, scores: Value, boxes: Value) -> list[Value]:
    """One image's scores, rows and classes. The fast way suppresses by each box's best class."""
    most, least_score, overlap = call.integer(8), call.real(11), call.real(12)
    suppress = partial(_suppress, most=most, least_score=least_score, decay=Decay.DROP, overlap=overlap)
    if call.flag(7):
        return suppress(scores, boxes, first_class=1, most_in_class=call.integer(10))
    objects = scores.narrow(1, 1, scores.shape[1] - 1)
    top, order = objects.top_k(min(call.integer(9), objects.shape[1]))
    _, rows, _ = suppress(top.narrow(1, 0, 1), boxes, first_class=0, most_in_class=most)
    kept, columns = top.gather(rows), order.gather(rows) + 1
    return [x.reshape(-1) for x in (kept, rows.unsqueeze(1).broadcast(kept.shape), columns)]


def _heatmap_max_keypoint(call: Call) -> list[Value]:
    flatness = 1e-3 if call[0].codec.dtype is DataType.F16 else 1e-5
    operation = keypoints(call[0].image(call.layout(2)), call[1].type, call.out(0), call.out(1), flatness)
    locations, scores = call[0].run(operation, call[1])
    return [scores, locations]


LOWERINGS: dict[str, Lowering] = {
    "ROI_ALIGN": partial(_regions, True),
    "ROI_POOLING": partial(_regions, False),
    "BOX_WITH_NMS_LIMIT": _box_with_nms_limit,
    "AXIS_ALIGNED_BBOX_TRANSFORM": _bbox_transform,
    "GENERATE_PROPOSALS": _generate_proposals,
    "DETECTION_POSTPROCESSING": _detection_postprocessing,
    "HEATMAP_MAX_KEYPOINT": _heatmap_max_keypoint,
}
