"""Operators that run subgraphs. The host reads their conditions."""

import itertools
from collections.abc import Sequence

from kernels.descriptors.operation import require
from kernels.errors import Unimplemented
from suites.graph.tensors import BOOL
from suites.graph.value import Value, concatenate
from suites.onnx.lowering.call import Call, Lowering, constant

_MOST_ROUNDS = 10_000


def _if(call: Call) -> list[Value]:
    return call.invoke(call.graph("then_branch" if call.number(0) else "else_branch"), [])


def _stacked(rounds: Sequence[Value], axis: int = 0) -> Value:
    if not rounds:
        raise Unimplemented("clfarm does not know the shape of what no round has given")
    axis = rounds[0].axis(axis, extra=1)
    return concatenate([value.unsqueeze(axis) for value in rounds], axis)


def _loop(call: Call) -> list[Value]:
    body, carried = call.graph("body"), [call[index] for index in range(2, len(call.inputs))]
    goes_on = call.optional(1) or constant(1, BOOL)
    scans: list[list[Value]] = [[] for _ in body.outputs[1 + len(carried) :]]
    for number in range(int(call.number(0))) if call.optional(0) else itertools.count():
        if call.optional(1) and not goes_on.data.any():
            break
        if number >= _MOST_ROUNDS:
            raise Unimplemented(f"clfarm runs at most {_MOST_ROUNDS:,} rounds")
        goes_on, *outputs = call.invoke(body, [constant(number), goes_on, *carried])
        carried = outputs[: len(carried)]
        for scan, value in zip(scans, outputs[len(carried) :], strict=True):
            scan.append(value)
    return [*carried, *map(_stacked, scans)]


def _scan(call: Call) -> list[Value]:
    if call.node.version < 9:
        raise Unimplemented("clfarm does not have the batches of opset 8")
    body, inputs, count = call.graph("body"), call.all_inputs(), call.integer("num_scan_inputs")
    require(0 < count <= len(inputs), "it has fewer inputs than it scans")
    state, scanned = inputs[:-count], inputs[-count:]
    scans: list[list[Value]] = [[] for _ in body.outputs[len(state) :]]

    def settings(side: str, length: int) -> list[tuple[int, int]]:
        axes, ways = (
            call.integers(f"scan_{side}_{what}", default=[0] * length) for what in ("axes", "directions")
        )
        require(len(axes) == len(ways) == length, f"it needs an axis and a direction for each {side}")
        return list(zip(axes, ways, strict=True))

    walks = [(x, x.axis(axis), way) for x, (axis, way) in zip(scanned, settings("input", count), strict=True)]
    for step in range(length := scanned[0].shape[walks[0][1]]):
        slices = [x.at(length - 1 - step if is_reversed else step, axis) for x, axis, is_reversed in walks]
        outputs = call.invoke(body, [*state, *slices])
        state = outputs[: len(state)]
        for scan, value in zip(scans, outputs[len(state) :], strict=True):
            scan.append(value)
    pairs = zip(scans, settings("output", len(scans)), strict=True)
    return [
        *state,
        *(_stacked(scan[::-1] if is_reversed else scan, axis) for scan, (axis, is_reversed) in pairs),
    ]


LOWERINGS: dict[str, Lowering] = {"If": _if, "Loop": _loop, "Scan": _scan}
