"""The launches of the backward pass, which reads the workspace of the forward pass."""

from collections.abc import Iterator, Mapping

from kernels.descriptors.rnn import Cell, Direction, Rnn
from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.gemm import Block, gemm
from kernels.plan import Launch, number_of
from kernels.rnn.stack import PROGRAM, Stack, matrix, transfer


def scratch(rnn: Rnn) -> dict[str, Tensor]:
    """One stack's weights, transposed, because gemm reads its second factor by rows."""
    rows = rnn.gates * rnn.hidden
    return {
        "weights_layer_t": Tensor.of(Role.SCRATCH, DataType.F32, row=rows, column=rnn.input_width),
        "weights_iter_t": Tensor.of(Role.SCRATCH, DataType.F32, row=rows, column=rnn.state_width),
    }


def launches(rnn: Rnn, tensors: Mapping[str, Tensor]) -> Iterator[Launch]:
    for direction in range(rnn.directions):
        for layer in reversed(range(rnn.layers)):
            yield from _stack(Stack(rnn, tensors, layer, direction))
    twin = matrix(tensors, "diff_x", 0, 1) if rnn.directions == 2 else None
    yield transfer(rnn, tensors, matrix(tensors, "diff_x", 0, 0), matrix(tensors, "diff_src_layer"), twin)


def _stack(stack: Stack) -> Iterator[Launch]:
    for name in ("weights_layer", "weights_iter"):
        yield stack.transfer(stack.part(name).transposed(), matrix(stack.tensors, f"{name}_t"))
    for t in reversed(stack.times):
        yield from _step(stack, t)
    yield gemm(stack.part("diff_gates"), matrix(stack.tensors, "weights_layer_t"), stack.part("diff_x"))
    yield stack.transfer(stack.part("diff_h", stack.times[0]), stack.part("diff_src_iter"))
    if stack.rnn.cell is Cell.LSTM:
        yield stack.transfer(stack.part("diff_c", stack.times[0]), stack.part("diff_src_iter_c"))
    yield from _parameters(stack)


def _from_above(stack: Stack, t: int) -> Block:
    rnn = stack.rnn
    if stack.layer < rnn.layers - 1:
        return matrix(stack.tensors, "diff_x", stack.layer + 1, stack.direction, t)
    half = stack.direction if rnn.direction is Direction.CONCAT else 0
    return matrix(stack.tensors, "diff_dst_layer", t).take_columns(half * rnn.hidden, rnn.hidden)


def _from_after(stack: Stack, name: str, t: int) -> Block:
    if t != stack.times[-1]:
        return stack.part(f"diff_{name}", t + stack.times.step)
    return stack.part("diff_dst_iter" if name == "h" else "diff_dst_iter_c")


def _step(stack: Stack, t: int) -> Iterator[Launch]:
    rnn = stack.rnn
    incoming = (_from_above(stack, t), _from_after(stack, "h", t))
    weights = matrix(stack.tensors, "weights_iter_t")
    diff_gates, diff_h = stack.part("diff_gates", t), stack.part("diff_h", t)

    if rnn.cell is Cell.VANILLA:
        activation = (number_of(rnn.activation), rnn.relu_slope)
        yield stack.cell("vanilla_backward", t, *incoming, "h", *activation, "diff_gates")
        yield gemm(diff_gates, weights, diff_h)
        return
    if rnn.cell is Cell.LSTM:
        cells = (_from_after(stack, "c", t), stack.state_before("c", t))
        yield stack.cell("lstm_backward", t, *incoming, *cells, "gates", "c", "diff_gates", "diff_c")
        yield gemm(diff_gates, weights, diff_h)
        return

    h = stack.state_before("h", t)
    yield stack.cell("gru_blend_backward", t, *incoming, h, "gates", "diff_gates", "diff_h", rnn.state_width)
    if rnn.cell is Cell.LBR_GRU:
        yield stack.cell("lbr_gru_reset_backward", t, "gates", "recurrent", "diff_gates", "diff_recurrent")
        yield gemm(stack.part("diff_recurrent", t), weights, diff_h, accumulate=True)
        return
    gates, hidden = stack.gate_columns, rnn.hidden
    yield gemm(gates(diff_gates, 2), weights.take_rows(2 * hidden, hidden), stack.part("diff_reset_h", t))
    yield stack.cell("gru_reset_backward", t, h, "gates", "diff_reset_h", "diff_gates", "diff_h")
    yield gemm(gates(diff_gates, 0, 2), weights.take_rows(0, 2 * hidden), diff_h, accumulate=True)


def _parameters(stack: Stack) -> Iterator[Launch]:
    """The gradients of weights and bias, each summed over all steps at once."""
    rnn, gates, accumulate = stack.rnn, stack.gate_columns, stack.rnn.accumulate
    diff_gates, diff_bias = stack.part("diff_gates"), stack.part("diff_bias")
    yield gemm(
        stack.inputs().transposed(), diff_gates, stack.part("diff_weights_layer"), accumulate=accumulate
    )
    yield _sum_rows(diff_gates, diff_bias, accumulate)

    diffs, target = diff_gates, stack.part("diff_weights_iter")
    if rnn.cell is Cell.LBR_GRU:
        diffs = stack.part("diff_recurrent")
        yield _sum_rows(gates(diffs, 2), gates(diff_bias, 3), accumulate)
    if rnn.cell is Cell.GRU:
        yield gemm(
            stack.part("reset_h").transposed(), gates(diffs, 2), gates(target, 2), accumulate=accumulate
        )
        diffs, target = gates(diffs, 0, 2), gates(target, 0, 2)

    # The first step read src_iter. The others read h, shifted by one step.
    first = stack.at_time(diffs, stack.times[0])
    yield gemm(stack.part("src_iter").transposed(), first, target, accumulate=accumulate)
    if rows := (rnn.steps - 1) * rnn.batch:
        h_from, diffs_from = (rnn.batch, 0) if stack.reversed else (0, rnn.batch)
        h = stack.part("h").take_rows(h_from, rows)
        yield gemm(h.transposed(), diffs.take_rows(diffs_from, rows), target, accumulate=True)


def _sum_rows(terms: Block, totals: Block, accumulate: bool) -> Launch:
    arguments = (terms.tensor, terms.offset, terms.pitch, totals.tensor, totals.offset, int(accumulate))
    return Launch.over(terms.columns, PROGRAM, "sum_rows", terms.rows, terms.columns, *arguments)
