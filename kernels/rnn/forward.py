"""The launches of the forward pass."""

from collections.abc import Iterator, Mapping

from kernels.descriptors.rnn import Cell, Direction, Rnn
from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.gemm import gemm
from kernels.plan import Launch, number_of
from kernels.rnn.stack import Stack, matrix, transfer


def scratch(rnn: Rnn) -> dict[str, Tensor]:
    dtype = DataType.S32 if rnn.quantization else DataType.F32
    columns = rnn.gates * rnn.hidden
    tensors = {"sums": Tensor.of(Role.SCRATCH, dtype, time=rnn.steps, batch=rnn.batch, column=columns)}
    if rnn.cell is Cell.LBR_GRU:
        tensors["iter_sums"] = Tensor.of(Role.SCRATCH, dtype, batch=rnn.batch, column=columns)
    return tensors


def launches(rnn: Rnn, tensors: Mapping[str, Tensor]) -> Iterator[Launch]:
    if rnn.quantization:
        yield transfer(rnn, tensors, matrix(tensors, "src_iter"), matrix(tensors, "h0"))
        yield transfer(rnn, tensors, matrix(tensors, "src_iter_c"), matrix(tensors, "c0"))
    for direction in range(rnn.directions):
        for layer in range(rnn.layers):
            yield from _stack(Stack(rnn, tensors, layer, direction))

    tops = [matrix(tensors, "h", rnn.layers - 1, direction) for direction in range(rnn.directions)]
    dst_layer = matrix(tensors, "dst_layer")
    if rnn.direction is Direction.SUM:
        yield transfer(rnn, tensors, tops[0], dst_layer, twin=tops[1])
    else:
        for direction, top in enumerate(tops):
            yield transfer(rnn, tensors, top, dst_layer.take_columns(direction * rnn.hidden, rnn.hidden))


def _stack(stack: Stack) -> Iterator[Launch]:
    q = stack.rnn.quantization
    # x W does not depend on the state, so one product serves all steps.
    sums = matrix(stack.tensors, "sums")
    yield gemm(stack.inputs(), stack.part("weights_layer"), sums, a_zero=q.zero if q else None)
    for t in stack.times:
        yield from _step(stack, t)
    yield stack.transfer(stack.part("h", stack.times[-1]), stack.part("dst_iter"))
    if stack.rnn.cell is Cell.LSTM:
        yield stack.transfer(stack.part("c", stack.times[-1]), stack.part("dst_iter_c"))


def _step(stack: Stack, t: int) -> Iterator[Launch]:
    rnn, q = stack.rnn, stack.rnn.quantization
    h, weights = stack.state_before("h", t), stack.part("weights_iter")
    sums = matrix(stack.tensors, "sums", t)
    match rnn.cell:
        case Cell.VANILLA:
            yield gemm(h, weights, sums, accumulate=True)
            yield stack.cell(
                "vanilla_cell", t, "sums", "bias", number_of(rnn.activation), rnn.relu_slope, "h"
            )
        case Cell.LSTM if q:
            yield gemm(h, weights, sums, accumulate=True, a_zero=q.zero)
            scales = ("weights_scales", int(q.per_channel), q.scale, q.zero, number_of(q.rounding))
            c = stack.state_before("c", t)
            yield stack.cell("lstm_int8_cell", t, "sums", "bias", c, *scales, "gates", "c", "h")
        case Cell.LSTM:
            yield gemm(h, weights, sums, accumulate=True)
            yield stack.cell("lstm_cell", t, "sums", "bias", stack.state_before("c", t), "gates", "c", "h")
        case Cell.GRU:
            gates = stack.gate_columns
            yield gemm(h, gates(weights, 0, 2), gates(sums, 0, 2), accumulate=True)
            yield stack.cell("gru_reset", t, "sums", "bias", h, "gates", "reset_h")
            yield gemm(stack.part("reset_h", t), gates(weights, 2), gates(sums, 2), accumulate=True)
            yield stack.cell("gru_cell", t, "sums", "bias", h, "gates", "h")
        case Cell.LBR_GRU:
            yield gemm(h, weights, matrix(stack.tensors, "iter_sums"))
            yield stack.cell("lbr_gru_cell", t, "sums", "bias", h, "iter_sums", "gates", "recurrent", "h")
