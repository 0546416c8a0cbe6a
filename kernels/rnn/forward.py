"""The launches of the forward pass."""

from collections.abc import Iterator

from kernels.descriptors.rnn import Cell, Direction
from kernels.descriptors.tensor import DataType
from kernels.planning.plan import Argument, Launch, number_of
from kernels.rnn.network import Network
from kernels.rnn.stack import Stack


def launches(network: Network) -> Iterator[Launch]:
    rnn = network.rnn
    dtype, columns = DataType.S32 if rnn.quantization else DataType.F32, rnn.gates * rnn.hidden
    network.add("sums", dtype, time=rnn.steps, batch=rnn.batch, column=columns)
    if rnn.cell is Cell.LBR_GRU:
        network.add("iter_sums", dtype, batch=rnn.batch, column=columns)
    if rnn.projection:
        network.add("projection_sums", dtype, batch=rnn.batch, column=rnn.projection)

    for given, entered in (("src_iter", "h0"), ("src_iter_c", "c0")):
        if entered in network.tensors:
            yield network.transfer(network.matrix(given), network.matrix(entered))
    for direction in range(rnn.directions):
        for layer in range(rnn.layers):
            yield from _stack(Stack(network, layer, direction))

    tops = [network.matrix("h", rnn.layers - 1, direction) for direction in range(rnn.directions)]
    dst_layer = network.matrix("dst_layer")
    if rnn.direction is Direction.SUM:
        yield network.transfer(tops[0], dst_layer, twin=tops[1])
    else:
        for direction, top in enumerate(tops):
            yield network.transfer(top, dst_layer.take_columns(direction * top.columns, top.columns))


def _stack(stack: Stack) -> Iterator[Launch]:
    network = stack.network
    # x W does not depend on the state, so one product serves all steps.
    yield from network.product(stack.inputs(), stack.part("weights_layer"), network.matrix("sums"))
    for t in stack.times:
        yield from _step(stack, t)
    yield network.transfer(stack.part("h", stack.times[-1]), stack.part("dst_iter"))
    if stack.rnn.cell is Cell.LSTM:
        yield network.transfer(stack.part("c", stack.times[-1]), stack.part("dst_iter_c"))


def _codec(network: Network, scales: str) -> tuple[Argument, ...]:
    """The arguments of forward.cl's CODEC."""
    per_channel = scales in network.tensors and network.tensors[scales].elements > 1
    return network.type_of("h"), *network.codec, scales, int(per_channel)


def _step(stack: Stack, t: int) -> Iterator[Launch]:
    rnn, network = stack.rnn, stack.network
    h, weights, sums = stack.state_before("h", t), stack.part("weights_iter"), network.matrix("sums", t)
    common = (*_codec(network, "weights_scales"), "sums", "bias")
    match rnn.cell:
        case Cell.VANILLA:
            yield from network.product(h, weights, sums, accumulate=True)
            yield stack.cell("vanilla_cell", t, *common, number_of(rnn.activation), rnn.relu_slope, "h")
        case Cell.LSTM:
            yield from network.product(h, weights, sums, accumulate=True)
            c, output = stack.typed(stack.state_before("c", t)), "unprojected" if rnn.projection else "h"
            yield stack.cell("lstm_cell", t, *common, *c, "weights_peephole", "gates", "c", output)
            if rnn.projection:
                yield from _project(stack, t)
        case Cell.GRU:
            gates = stack.gate_columns
            yield from network.product(h, gates(weights, 0, 2), gates(sums, 0, 2), accumulate=True)
            yield stack.cell("gru_reset", t, *common, *stack.typed(h), "gates", "reset_h")
            yield from network.product(stack.part("reset_h", t), gates(weights, 2), gates(sums, 2), True)
            yield stack.cell("gru_cell", t, *common, *stack.typed(h), "attention", "gates", "h")
        case Cell.LBR_GRU:
            yield from network.product(h, weights, network.matrix("iter_sums"))
            inputs = (*common, *stack.typed(h), "attention", "iter_sums")
            yield stack.cell("lbr_gru_cell", t, *inputs, "gates", "recurrent", "h")


def _project(stack: Stack, t: int) -> Iterator[Launch]:
    network, sums = stack.network, stack.network.matrix("projection_sums")
    yield from network.product(stack.part("unprojected", t), stack.part("weights_projection"), sums)
    codec = _codec(network, "projection_scales")
    yield stack.cell("lstm_project", t, *codec, "projection_sums", "h", width=sums.columns)
