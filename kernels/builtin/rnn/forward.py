"""The launches of the forward pass."""

from collections.abc import Iterator

from kernels.builtin.rnn.gemm import Step
from kernels.builtin.rnn.stack import Stack
from kernels.builtin.rnn.workspace import Workspace
from kernels.descriptors.rnn import Cell, Direction
from kernels.descriptors.tensor import DataType
from kernels.planning.arguments import Argument
from kernels.planning.plan import number_of


def steps(workspace: Workspace) -> Iterator[Step]:
    rnn = workspace.rnn
    dtype, columns = DataType.S32 if rnn.quantization else DataType.F32, rnn.gates * rnn.hidden
    workspace.add("sums", dtype, time=rnn.steps, batch=rnn.batch, column=columns)
    if rnn.cell is Cell.LBR_GRU:
        workspace.add("iter_sums", dtype, batch=rnn.batch, column=columns)
    if rnn.projection:
        workspace.add("projection_sums", dtype, batch=rnn.batch, column=rnn.projection)

    for given, entered in (("src_iter", "h0"), ("src_iter_c", "c0")):
        if entered in workspace.tensors:
            yield workspace.transfer(workspace.matrix(given), workspace.matrix(entered))
    for direction in range(rnn.directions):
        for layer in range(rnn.layers):
            yield from _stack(Stack(workspace, layer, direction))

    tops = [workspace.matrix("h", rnn.layers - 1, direction) for direction in range(rnn.directions)]
    dst_layer = workspace.matrix("dst_layer")
    if rnn.direction is Direction.SUM:
        yield workspace.transfer(tops[0], dst_layer, twin=tops[1])
    else:
        for direction, top in enumerate(tops):
            yield workspace.transfer(top, dst_layer.take_columns(direction * top.columns, top.columns))


def _stack(stack: Stack) -> Iterator[Step]:
    workspace = stack.workspace
    # x W does not depend on the state, so one product serves all steps.
    yield from workspace.product(stack.inputs(), stack.part("weights_layer"), workspace.matrix("sums"))
    for t in stack.times:
        yield from _step(stack, t)
    yield workspace.transfer(stack.part("h", stack.times[-1]), stack.part("dst_iter"))
    if stack.rnn.cell is Cell.LSTM:
        yield workspace.transfer(stack.part("c", stack.times[-1]), stack.part("dst_iter_c"))


def _codec(workspace: Workspace, scales: str) -> tuple[Argument, ...]:
    """The arguments of forward.cl's CODEC."""
    per_channel = scales in workspace.tensors and workspace.tensors[scales].elements > 1
    return workspace.type_of("h"), *workspace.codec, scales, int(per_channel)


def _step(stack: Stack, t: int) -> Iterator[Step]:
    rnn, workspace = stack.rnn, stack.workspace
    h, weights, sums = stack.state_before("h", t), stack.part("weights_iter"), workspace.matrix("sums", t)
    common = (*_codec(workspace, "weights_scales"), "sums", "bias")
    match rnn.cell:
        case Cell.VANILLA:
            yield from workspace.product(h, weights, sums, accumulate=True)
            yield stack.cell("vanilla_cell", t, *common, number_of(rnn.activation), rnn.relu_slope, "h")
        case Cell.LSTM:
            yield from workspace.product(h, weights, sums, accumulate=True)
            c, output = stack.typed(stack.state_before("c", t)), "unprojected" if rnn.projection else "h"
            yield stack.cell("lstm_cell", t, *common, *c, "weights_peephole", "gates", "c", output)
            if rnn.projection:
                yield from _project(stack, t)
        case Cell.GRU:
            gates = stack.gate_columns
            yield from workspace.product(h, gates(weights, 0, 2), gates(sums, 0, 2), accumulate=True)
            yield stack.cell("gru_reset", t, *common, *stack.typed(h), "gates", "reset_h")
            yield from workspace.product(stack.part("reset_h", t), gates(weights, 2), gates(sums, 2), True)
            yield stack.cell("gru_cell", t, *common, *stack.typed(h), "attention", "gates", "h")
        case Cell.LBR_GRU:
            yield from workspace.product(h, weights, workspace.matrix("iter_sums"))
            inputs = (*common, *stack.typed(h), "attention", "iter_sums")
            yield stack.cell("lbr_gru_cell", t, *inputs, "gates", "recurrent", "h")


def _project(stack: Stack, t: int) -> Iterator[Step]:
    workspace, sums = stack.workspace, stack.workspace.matrix("projection_sums")
    yield from workspace.product(stack.part("unprojected", t), stack.part("weights_projection"), sums)
    codec = _codec(workspace, "projection_scales")
    yield stack.cell("lstm_project", t, *codec, "projection_sums", "h", width=sums.columns)
