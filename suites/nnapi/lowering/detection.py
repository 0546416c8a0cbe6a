"""The operations of object detectors. How many boxes they keep is a size that the device works out."""

import itertools
import math
from collections.abc import Sequence
from functools import partial

from kernels.descriptors.detection import Decay, Suppress
from kernels.descriptors.movement import AxisMap
from kernels.descriptors.operation import require
from kernels.descriptors.post_ops import Function, Operator
from kernels.descriptors.reduction import Statistic
from kernels.descriptors.tensor import DataType
from suites.graph import images as image_nodes
from suites.graph.builder import Value
from suites.graph.tensors import BOOL, S32
from suites.nnapi.lowering.call import Call, Lowering


def _images(call: Call, index: int, count: int, batch: float) -> list[int]:
    """The image that each box belongs to."""
    images = call.integers(index)
    require(
        len(images) == count and all(0 <= one < batch for one in images),
        "each box needs the index of its image",
    )
    return images


def _regions(aligned: bool, call: Call) -> Value:
    """x, boxes, their images, the output's height and width, two ratios, [two numbers of samples], nchw."""
    call.takes(10 if aligned else 8)
    src, boxes = call[0].image(call.layout(len(call) - 1)), call[1]
    _images(call, 2, boxes.sizes(2, "the boxes")[0], src.size("n"))
    samples = (call.integer(7), call.integer(8)) if aligned else None
    bins, ratios = (call.integer(3), call.integer(4)), (call.real(5), call.real(6))
    regions = image_nodes.regions(src, boxes.type, bins, call.out(), ratios, samples)
    return call.run_on_images(regions, src.letters, call[0], boxes, call[2])


def _suppressed(call: Call, how: Suppress, scores: Value, boxes: Value) -> list[Value]:
    """The kept scores, rows and classes, and their number."""
    *columns, total = call.run(how, scores, boxes)
    return [*(call.part(column, 0, 0, int(total.data[0])) for column in columns), total]


def _joined(call: Call, images: Sequence[Sequence[Value]], *empty: Value) -> list[Value]:
    """Each output, from its parts for each image."""
    return [call.join(parts, 0) for parts in zip(*images, strict=True)] if images else list(empty)


def _box_with_nms_limit(call: Call) -> list[Value]:
    """scores, boxes, their images, least score, most boxes, kernel, IoU, sigma, least decayed score."""
    call.takes(9)
    rows, classes = call[0].sizes(2, "the scores")
    require(0 <= (kind := call.integer(5)) <= 2, f"there is no kernel {kind}")
    results, first = [], 0
    for image, members in itertools.groupby(_images(call, 2, rows, math.inf)):
        count = len(list(members))
        scores, boxes = call[0], call[1].viewed(rows, classes, 4)
        if count < rows:
            scores, boxes = (call.part(one, 0, first, count) for one in (scores, boxes))
        first += count
        limits = {"most": call.integer(4), "most_in_class": call.integer(4)}
        how = Suppress(
            scores=scores.type.operand("scores"),
            boxes=boxes.type.operand("boxes"),
            first_class=1,
            least_score=call.real(3),
            decay=list(Decay)[kind],
            overlap=call.real(6),
            sigma=call.real(7),
            least_decayed=call.real(8),
            by_class=True,
            **limits,
        )
        kept, row, column, _ = _suppressed(call, how, scores, boxes)
        place = call.map(Operator.ADD, call.map(Operator.MUL, row, classes, to=S32), column, to=S32)
        results.append(
            [
                kept,
                call.gather(boxes.viewed(-1, 4), 0, place),
                column,
                call.spread(Value.of(image, S32), kept.shape),
            ]
        )
    return _joined(
        call, results, Value.of([]), Value.of([]).viewed(0, 4), Value.of([], S32), Value.of([], S32)
    )


def _halves(call: Call, quads: Value) -> list[Value]:
    """The first two and the last two numbers along the last axis."""
    return [call.part(quads, len(quads.shape) - 1, first, 2) for first in (0, 2)]


def _moved(call: Call, centres: Value, sizes: Value, deltas: Value) -> list[Value]:
    """Both corners. A delta shifts the centre by a share of the size, and scales the size by a power of e."""
    shifts, powers = _halves(call, deltas)
    centres = call.map(Operator.ADD, centres, call.map(Operator.MUL, shifts, sizes))
    reach = call.map(Operator.MUL, call.map(Function.EXP, powers), call.map(Operator.MUL, sizes, 0.5))
    return [call.map(operator, centres, reach) for operator in (Operator.SUB, Operator.ADD)]


def _transformed(call: Call, boxes: Value, deltas: Value, extents: Value) -> Value:
    """The moved boxes, clipped to images whose (width, height) are `extents`."""
    low, high = _halves(call, boxes)
    centres = call.map(Operator.MUL, call.map(Operator.ADD, low, high), 0.5)
    corners = _moved(call, centres, call.map(Operator.SUB, high, low), deltas)
    clipped = [call.map(Operator.MIN, corner, extents, limits=(0.0, math.inf)) for corner in corners]
    return call.join(clipped, len(deltas.shape) - 1)


def _extents(call: Call, index: int) -> Value:
    """From (height, width) to (width, height)."""
    images = call[index].viewed(-1, 2)
    return call.move(images, (AxisMap(images.shape[0]), AxisMap(2, 1, -1)), (0, 1))


def _bbox_transform(call: Call) -> Value:
    """boxes, deltas for each class, the boxes' images, the images' sizes."""
    rows, width = call[1].sizes(2, "the deltas")
    _images(call, 2, rows, call[3].sizes(2, "the images' sizes")[0])
    extents = call.gather(_extents(call, 3), 0, call[2].viewed(rows, 1))
    return _transformed(
        call, call[0].viewed(rows, 1, 4), call[1].viewed(rows, width // 4, 4), extents
    ).viewed(rows, width)


def _anchors(call: Call, height: int, width: int) -> Value:
    """Every anchor at every place of the grid."""
    rows = call.map(Operator.MUL, call.count(height).viewed(-1, 1, 1, 1), Value.of([0, call.real(4)] * 2))
    columns = call.map(Operator.MUL, call.count(width).viewed(-1, 1, 1), Value.of([call.real(5), 0] * 2))
    return call.map(Operator.ADD, call.map(Operator.ADD, rows, columns), call[2]).viewed(-1, 4)


def _generate_proposals(call: Call) -> list[Value]:
    """scores, deltas, anchors, image sizes, two strides, two limits, IoU, least size, nchw."""
    call.takes(11)
    scores, deltas = (
        call.transposed(one, (0, 2, 3, 1)) if call.flag(10) else one for one in (call[0], call[1])
    )
    batch, height, width, _ = scores.sizes(4, "the scores")
    anchors, extents = _anchors(call, height, width), _extents(call, 3).viewed(batch, 1, 2)
    count = anchors.shape[0]
    boxes = _transformed(call, anchors, deltas.viewed(batch, count, 4), extents)
    low, high = _halves(call, boxes)
    large = call.map(Operator.LT, call.real(9), call.map(Operator.SUB, high, low), to=BOOL)
    inside = call.map(
        Operator.LT, call.map(Operator.MUL, call.map(Operator.ADD, low, high), 0.5), extents, to=BOOL
    )
    fit = call.reduce(Statistic.MIN, call.map(Operator.AND, large, inside, to=BOOL), [2], BOOL)
    best, order = call.top_k(
        scores.viewed(batch, count), call.integer(6) if 0 < call.integer(6) < count else count
    )

    results = []
    for image in range(batch):
        own = [call.part(one, 0, image, 1).viewed(*one.shape[1:]) for one in (best, order, fit, boxes)]
        ranked = call.map(Operator.SELECT, call.gather(own[2], 0, own[1]), own[0].viewed(-1, 1), -math.inf)
        candidates = call.gather(own[3], 0, own[1].viewed(-1, 1))
        how = Suppress(
            scores=ranked.type.operand("scores"),
            boxes=candidates.type.operand("boxes"),
            first_class=0,
            least_score=-math.inf,
            decay=Decay.DROP,
            overlap=call.real(8),
            most_in_class=call.integer(7),
        )
        kept, row, *_ = _suppressed(call, how, ranked, candidates)
        results.append(
            [
                kept,
                call.gather(candidates.viewed(-1, 4), 0, row),
                call.spread(Value.of(image, S32), kept.shape),
            ]
        )
    return _joined(call, results, Value.of([]), Value.of([]).viewed(0, 4), Value.of([], S32))


def _detection_postprocessing(call: Call) -> list[Value]:
    """scores, deltas, anchors, four scales, regular NMS, three limits, least score, IoU, background label."""
    call.takes(14)
    batch, count, classes = call[0].sizes(3, "the scores")
    call[1].sizes(3, "the deltas")
    deltas = call.map(
        Operator.DIV, call.part(call[1], 2, 0, 4), Value.of([call.real(n) for n in range(3, 7)])
    )
    centres, sizes = _halves(call, call[2])
    boxes = call.join(_moved(call, centres, sizes, deltas), 2)
    room = call.integer(8) * (1 if call.flag(7) else call.integer(9))
    results = []
    for image in range(batch):
        own = call.part(boxes, 0, image, 1).viewed(count, 1, 4)
        kept, row, column = _detections(call, call.part(call[0], 0, image, 1).viewed(count, classes), own)
        labels = call.map(Operator.SUB, column, int(not call.flag(13)), to=S32)
        found = (call.recoded(kept), call.gather(own.viewed(count, 4), 0, row), labels)
        padded = (
            call.move(
                one,
                (AxisMap(1), AxisMap(room), *[AxisMap(4, 1)] * (len(one.shape) - 1)),
                fill=Value.of(0, one.codec),
            )
            for one in found
        )
        results.append([*padded, call.copy(Value.of(kept.shape, S32))])
    require(results, "the batch is empty")
    return _joined(call, results)


def _detections(call: Call, scores: Value, boxes: Value) -> list[Value]:
    """One image's scores, rows and classes. The fast way suppresses by each box's best class."""
    how = partial(
        Suppress,
        boxes=boxes.type.operand("boxes"),
        least_score=call.real(11),
        decay=Decay.DROP,
        overlap=call.real(12),
        most=call.integer(8),
    )
    if call.flag(7):
        return _suppressed(
            call,
            how(scores=scores.type.operand("scores"), first_class=1, most_in_class=call.integer(10)),
            scores,
            boxes,
        )[:3]
    objects = call.part(scores, 1, 1, scores.shape[1] - 1)
    top, order = call.top_k(objects, min(call.integer(9), objects.shape[1]))
    best = call.part(top, 1, 0, 1)
    rows = _suppressed(
        call,
        how(scores=best.type.operand("scores"), first_class=0, most_in_class=call.integer(8)),
        best,
        boxes,
    )[1]
    kept, columns = call.gather(top, 0, rows), call.map(Operator.ADD, call.gather(order, 0, rows), 1, to=S32)
    return [one.viewed(-1) for one in (kept, call.spread(rows.viewed(-1, 1), kept.shape), columns)]


def _heatmap_max_keypoint(call: Call) -> list[Value]:
    flatness = 1e-3 if call[0].codec.dtype is DataType.F16 else 1e-5
    keypoints = image_nodes.keypoints(
        call[0].image(call.layout(2)), call[1].type, call.out(0), call.out(1), flatness
    )
    places, scores = call.run(keypoints, call[0], call[1])
    return [scores, places]


LOWERINGS: dict[str, Lowering] = {
    "ROI_ALIGN": partial(_regions, True),
    "ROI_POOLING": partial(_regions, False),
    "BOX_WITH_NMS_LIMIT": _box_with_nms_limit,
    "AXIS_ALIGNED_BBOX_TRANSFORM": _bbox_transform,
    "GENERATE_PROPOSALS": _generate_proposals,
    "DETECTION_POSTPROCESSING": _detection_postprocessing,
    "HEATMAP_MAX_KEYPOINT": _heatmap_max_keypoint,
}
