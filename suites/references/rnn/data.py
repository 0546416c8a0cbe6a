"""Inputs that keep every gate on the steep part of its function, however wide or long the network."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.rnn import Activation, Cell, Quantization, Rnn
from kernels.descriptors.tensor import DataType, Role, Tensor
from suites.checking.approx import Array
from suites.checking.checker import Arrays
from suites.checking.random_data import RandomStream

# A linear gate has no limit, so one that multiplies a state must stay well below 1.
_LINEAR_GATE = 0.3
# How far a linear network's gradients may grow on their way back, as a power of two.
_GROWTH_BITS = 48


def fill(rnn: Rnn, draw: RandomStream) -> Arrays:
    # Over the root of a column's length. Nothing limits ReLU, so its recurrence must shrink the state.
    unbounded = rnn.cell is Cell.VANILLA and rnn.activation is Activation.RELU
    largest = {
        "weights_layer": 1.5 / math.sqrt(rnn.input_width),
        "weights_iter": (0.8 if unbounded else 1.2) / math.sqrt(rnn.state_width),
        "weights_projection": 2.0 / math.sqrt(rnn.hidden),
        "weights_peephole": 0.125 if rnn.linear else 0.5,  # It squares a linear cell state.
        "bias": 0.5,
        "attention": 0.9,
    }
    inputs: dict[str, NDArray[Any]] = {}
    q = rnn.quantization
    for name, tensor in rnn.tensors.items():
        if tensor.role is Role.OUTPUT:
            continue
        if q and name.endswith("_scales"):
            values = np.linspace(q.weight_scale, 2 * q.weight_scale, tensor.elements, endpoint=False)
        elif q and tensor.dtype.is_integer:
            values = _integers(name, tensor, q, draw, largest.get(name, 1.0), _gains(rnn, name))
        else:
            values = draw.reals(tensor.shape, largest.get(name, 1.0)) * _gains(rnn, name)
            if q and name == "src_iter":
                draw.plant(values, _hard_to_quantize(q))
        inputs[name] = (np.abs(values) if name == "attention" else values).astype(tensor.dtype.numpy_name)
    return inputs


def _gains(rnn: Rnn, name: str) -> NDArray[Any] | float:
    """By gate. They undo a linear network's small factors, under which its states would all but vanish."""
    gates = {
        "weights_layer": range(rnn.gates),
        "weights_iter": range(rnn.gates),
        "bias": (0, 1, 2, 2) if rnn.cell is Cell.LBR_GRU else range(rnn.gates),
    }.get(name)
    if not rnn.linear or gates is None:
        return 1.0
    numbers = np.array(gates)[:, None]
    # Saturation limits all of a quantised network but the cell state, which the first two gates feed.
    sizes = np.where(numbers < 2, _LINEAR_GATE, 1.0) if rnn.quantization else _LINEAR_GATE
    if rnn.quantization and name == "bias":  # Or a deep LSTM's h would round to zero.
        sizes = np.where(numbers == 1, 1, 4) * sizes
    most = 2.0 ** (_GROWTH_BITS / (rnn.layers + rnn.steps - 1)) if rnn.backward else math.inf
    return np.asarray(np.minimum(sizes / ((numbers + 1) * rnn.linear_step), most))


def _integers(
    name: str, tensor: Tensor, q: Quantization, draw: RandomStream, largest: float, gains: Array | float
) -> NDArray[Any]:
    if name.startswith("weights"):
        reals = np.clip(draw.reals(tensor.shape, min(largest * q.weight_scale, 127.0)) * gains, -127, 127)
        return np.asarray(np.where(reals > 0, np.ceil(reals), np.floor(reals)))  # Never zero.
    if name == "attention":
        return draw.integers(tensor.shape, round(0.2 * q.scale), round(largest * q.scale)) + q.zero
    # Mostly the range of h, and a share beyond it. For u8 that is above 127, where reading it as s8 shows.
    far = draw.integers(tensor.shape, 0, 3) == 0
    if tensor.dtype is DataType.U8:
        return draw.integers(tensor.shape, 0, 127) + np.where(far, 128, 0)
    return draw.integers(tensor.shape, -128, 127) // np.where(far, 1, 4)


def _hard_to_quantize(q: Quantization) -> tuple[float, float, float]:
    """A tie that goes to the even side and not away from zero, and both saturations."""
    limits = np.iinfo(q.data.numpy_name)
    tie = next(n / 64 for n in range(1, 1024) if n / 64 * q.scale % 2 == 0.5)
    above = math.floor(4 * (limits.max + 1 - q.zero) / q.scale) + 1
    below = math.ceil(4 * (limits.min - 1 - q.zero) / q.scale) - 1
    return tie, above / 4, below / 4
