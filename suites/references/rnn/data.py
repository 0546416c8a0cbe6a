"""Inputs that keep every gate on the steep part of its function, however wide or long the network."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.rnn import Activation, Cell, Quantization, Rnn
from kernels.descriptors.tensor import DataType, Role, Tensor
from suites.checking.fill import Draw
from suites.checking.tape import Arrays

# With a scale of 63.5: a tie that goes to the even side and not away from zero, and both saturations.
_HARD_TO_QUANTIZE = (3.0, 3.25, -1.25)


def may_degenerate(rnn: Rnn) -> bool:
    return min(rnn.hidden, rnn.state_width) <= 16


def fill(rnn: Rnn, draw: Draw) -> Arrays:
    # Over the root of a column's length. Nothing limits ReLU, so its recurrence must shrink the state.
    unbounded = rnn.cell is Cell.VANILLA and rnn.activation is Activation.RELU
    largest = {
        "weights_layer": 1.5 / math.sqrt(rnn.input_width),
        "weights_iter": (0.8 if unbounded else 1.2) / math.sqrt(rnn.state_width),
        "bias": 0.5,
    }
    inputs: dict[str, NDArray[Any]] = {}
    for name, tensor in rnn.tensors().items():
        if tensor.role is Role.OUTPUT:
            continue
        if rnn.quantization and name != "bias":
            values = _int8_input(name, tensor, rnn.quantization, draw, largest.get(name, 1.0))
            inputs[name] = values.astype(tensor.dtype.numpy_name)
        else:
            inputs[name] = draw.reals(tensor.shape, largest.get(name, 1.0))
    return inputs


def _int8_input(name: str, tensor: Tensor, q: Quantization, draw: Draw, largest: float) -> NDArray[Any]:
    if name == "weights_scales":
        return np.linspace(q.weight_scale, 2 * q.weight_scale, tensor.elements, endpoint=False)
    if tensor.dtype is DataType.S8:
        reals = draw.reals(tensor.shape, min(largest * q.weight_scale, 127.0))
        return np.where(reals > 0, np.ceil(reals), np.floor(reals))  # Never zero.
    if tensor.dtype is DataType.U8:
        # Mostly the range of h, and a share above 127, where reading u8 as s8 shows.
        high = draw.integers(tensor.shape, 0, 3) == 0
        return draw.integers(tensor.shape, 0, 127) + np.where(high, 128, 0)
    values = draw.reals(tensor.shape)
    if name == "src_iter":
        draw.plant(values, _HARD_TO_QUANTIZE)
    return values
