"""The launches of the backward pass, which reads the workspace of the forward pass."""

from collections.abc import Iterator

from kernels.builtin.rnn.gemm import Gemm, Step, Submatrix
from kernels.builtin.rnn.stack import Stack
from kernels.builtin.rnn.workspace import PROGRAM, Workspace
from kernels.descriptors.rnn import Cell, Direction
from kernels.descriptors.tensor import DataType
from kernels.planning.plan import Launch, number_of


def steps(workspace: Workspace) -> Iterator[Step]:
    rnn = workspace.rnn
    for direction in range(rnn.directions):
        for layer in reversed(range(rnn.layers)):
            yield from _stack(Stack(workspace, layer, direction))
    twin = workspace.matrix("diff_x", 0, 1) if rnn.directions == 2 else None
    yield workspace.transfer(workspace.matrix("diff_x", 0, 0), workspace.matrix("diff_src_layer"), twin)


def _stack(stack: Stack) -> Iterator[Step]:
    workspace = stack.workspace
    # gemm reads its second factor by rows.
    for name in ("weights_layer", "weights_iter", "weights_projection"):
        if name in workspace.tensors:
            weights = stack.part(name).transposed()
            workspace.add(f"{name}_t", DataType.F32, row=weights.rows, column=weights.columns)
            yield workspace.transfer(weights, workspace.matrix(f"{name}_t"))
    for t in reversed(stack.times):
        yield from _step(stack, t)
    yield Gemm(stack.part("diff_gates"), workspace.matrix("weights_layer_t"), stack.part("diff_x"))
    yield workspace.transfer(stack.part("diff_h", stack.times[0]), stack.part("diff_src_iter"))
    if stack.rnn.cell is Cell.LSTM:
        yield workspace.transfer(stack.part("diff_c", stack.times[0]), stack.part("diff_src_iter_c"))
    yield from _parameters(stack)
    yield from _optional_parameters(stack)


def _from_above(stack: Stack, t: int) -> Submatrix:
    rnn = stack.rnn
    if stack.layer < rnn.layers - 1:
        return stack.workspace.matrix("diff_x", stack.layer + 1, stack.direction, t)
    half = stack.direction if rnn.direction is Direction.CONCAT else 0
    return stack.workspace.matrix("diff_dst_layer", t).take_columns(half * rnn.output_width, rnn.output_width)


def _from_after(stack: Stack, name: str, t: int) -> Submatrix:
    if t != stack.times[-1]:
        return stack.part(f"diff_{name}", t + stack.times.step)
    return stack.part("diff_dst_iter" if name == "h" else "diff_dst_iter_c")


def _step(stack: Stack, t: int) -> Iterator[Step]:
    rnn = stack.rnn
    incoming = (_from_above(stack, t), _from_after(stack, "h", t))
    weights = stack.workspace.matrix("weights_iter_t")
    diff_gates, diff_h = stack.part("diff_gates", t), stack.part("diff_h", t)

    if rnn.cell is Cell.VANILLA:
        h, activation = stack.typed(stack.part("h", t)), (number_of(rnn.activation), rnn.relu_slope)
        yield stack.cell("vanilla_backward", t, *incoming, *h, *activation, "diff_gates")
        yield Gemm(diff_gates, weights, diff_h)
        return
    if rnn.cell is Cell.LSTM:
        yield from _lstm(stack, t, *incoming)
        yield Gemm(diff_gates, weights, diff_h)
        return

    h = stack.typed(stack.state_before("h", t))
    outputs = ("diff_gates", "attention_terms", "diff_h", rnn.state_width)
    yield stack.cell("gru_blend_backward", t, *incoming, *h, "attention", "gates", *outputs)
    if rnn.cell is Cell.LBR_GRU:
        yield stack.cell("lbr_gru_reset_backward", t, "gates", "recurrent", "diff_gates", "diff_recurrent")
        yield Gemm(stack.part("diff_recurrent", t), weights, diff_h, accumulate=True)
        return
    gates, hidden = stack.gate_columns, rnn.hidden
    yield Gemm(gates(diff_gates, 2), weights.take_rows(2 * hidden, hidden), stack.part("diff_reset_h", t))
    yield stack.cell("gru_reset_backward", t, *h, "gates", "diff_reset_h", "diff_gates", "diff_h")
    yield Gemm(gates(diff_gates, 0, 2), weights.take_rows(0, 2 * hidden), diff_h, accumulate=True)


def _lstm(stack: Stack, t: int, above: Submatrix, after: Submatrix) -> Iterator[Step]:
    if width := stack.rnn.projection:
        yield stack.cell("lstm_project_backward", t, above, after, "diff_projected", width=width)
        above = stack.part("diff_unprojected", t)
        yield Gemm(stack.part("diff_projected", t), stack.workspace.matrix("weights_projection_t"), above)
    incoming = (above, *((None, 0, 0) if width else (after,)), _from_after(stack, "c", t))
    cells = (*stack.typed(stack.state_before("c", t)), *stack.typed(stack.part("c", t)))
    outputs = ("diff_gates", "diff_c", "peephole_terms")
    yield stack.cell("lstm_backward", t, *incoming, *cells, "weights_peephole", "gates", *outputs)


def _parameters(stack: Stack) -> Iterator[Step]:
    """The gradients of weights and bias, each summed over all steps at once."""
    rnn, gates, accumulate = stack.rnn, stack.gate_columns, stack.rnn.accumulate
    diff_gates, diff_bias = stack.part("diff_gates"), stack.part("diff_bias")
    product = stack.workspace.product
    yield from product(stack.inputs().transposed(), diff_gates, stack.part("diff_weights_layer"), accumulate)
    yield _sum_rows(diff_gates, diff_bias, accumulate)

    diffs, target = diff_gates, stack.part("diff_weights_iter")
    if rnn.cell is Cell.LBR_GRU:
        diffs = stack.part("diff_recurrent")
        yield _sum_rows(gates(diffs, 2), gates(diff_bias, 3), accumulate)
    if rnn.cell is Cell.GRU:
        yield from product(stack.part("reset_h").transposed(), gates(diffs, 2), gates(target, 2), accumulate)
        diffs, target = gates(diffs, 0, 2), gates(target, 0, 2)

    # The first step read src_iter. The others read h, shifted by one step.
    first = stack.at_time(diffs, stack.times[0])
    yield from product(stack.part("src_iter").transposed(), first, target, accumulate)
    if rows := (rnn.steps - 1) * rnn.batch:
        h_from, diffs_from = (rnn.batch, 0) if stack.reversed else (0, rnn.batch)
        h = stack.part("h").take_rows(h_from, rows)
        yield from product(h.transposed(), diffs.take_rows(diffs_from, rows), target, accumulate=True)


def _optional_parameters(stack: Stack) -> Iterator[Step]:
    rnn, workspace = stack.rnn, stack.workspace
    if rnn.peephole:
        yield _sum_rows(stack.part("peephole_terms"), stack.part("diff_weights_peephole"), rnn.accumulate)
    if rnn.projection:
        factors = stack.part("unprojected").transposed(), stack.part("diff_projected")
        yield from workspace.product(*factors, stack.part("diff_weights_projection"), rnn.accumulate)
    if rnn.attention:
        yield _sum_rows(stack.part("attention_terms").transposed(), workspace.matrix("diff_attention"), False)


def _sum_rows(terms: Submatrix, totals: Submatrix, accumulate: bool) -> Launch:
    source = (terms.rows, terms.columns, terms.tensor, terms.offset, terms.pitch, terms.column_stride)
    target = (totals.tensor, totals.offset, int(accumulate))
    return Launch.over(terms.columns, PROGRAM, "sum_rows", *source, *target)
