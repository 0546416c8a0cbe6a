"""Data for the primitives, sized so that the result tells: neither saturated nor lost in its type."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.primitives.base import (
    COMPARISONS,
    Accumulate,
    Apply,
    Combine,
    Function,
    Operator,
    Port,
    PostOp,
    Primitive,
)
from kernels.descriptors.tensor import DataType
from suites.checking.pieces import mapped
from suites.checking.random_data import RandomStream
from suites.checking.storage import FORMATS, codes_of, held_as, numbers_of

# A size is a root mean square. This is that of `RandomStream.reals`.
UNIT = 0.66
ROOMY = 1000.0  # A result that may be larger than this need not be made large.
_ANY = 2.0**21
# The largest size at which few elements saturate, and in an integer type few are near a tie.
_CEILINGS = {
    DataType.S8: 45.0,
    DataType.U8: 80.0,
    DataType.S16: 100.0,
    DataType.S32: 100.0,
    DataType.F16: 4000.0,
    DataType.F8_E5M2: 2000.0,
    DataType.F8_E4M3: 30.0,
}
_BENDING = 1.5  # Where tanh and its like are neither straight nor flat.
_STRAIGHT = (Function.RELU, Function.ABS, Function.SQRT, Function.LOG)


def natural_size(port: Port) -> float:
    """Of data that uses all of an integer type's bits, up to the 24 of f32."""
    low, high = port.dtype.limits
    return min(high - low, 2.0**24) / math.sqrt(12 if low else 3) if port.dtype.is_integer else UNIT


def _known(side: Port | None) -> float:
    return abs(side.value or 1.0) if side else 1.0


def _gain(step: Combine) -> float:
    """The size of a factor or a divisor."""
    return _known(step.operand) * (
        3.0 if step.operand.dtype.is_integer and step.operand.value is None else 1.0
    )


def _ahead_of(step: PostOp, size: float) -> float:
    """The largest useful size ahead of a step, given that behind it."""
    if isinstance(step, Accumulate):
        return size
    if isinstance(step, Combine):
        if step.operator in (Operator.MUL, Operator.DIV):
            return size / _gain(step) if step.operator is Operator.MUL else size * _gain(step)
        ceiling = _ANY if step.operand.dtype is DataType.S32 else _CEILINGS.get(step.operand.dtype, _ANY)
        return min(ceiling, 3.0 if step.operator in COMPARISONS else size)
    if step.function in _STRAIGHT:
        return size
    if step.function is Function.LINEAR:
        return size / (abs(step.alpha) or 1.0)
    if step.function in (Function.CLIP, Function.CLIP_V2):
        return min(size, max(abs(step.alpha), abs(step.beta), 1e-3))
    return min(size, 20.0 if step.function is Function.ROUND else _BENDING)


def _behind(step: PostOp, size: float) -> float:
    if isinstance(step, Combine):
        gains = {Operator.MUL: _gain(step), Operator.DIV: 1 / _gain(step)}
        return 1.0 if step.operator in COMPARISONS else size * gains.get(step.operator, 1.0)
    if isinstance(step, Apply) and step.function in (Function.LINEAR, Function.SQRT):
        return math.sqrt(size) if step.function is Function.SQRT else size * (abs(step.alpha) or 1.0)
    return size


def ceiling(op: Primitive, is_whole: bool = False) -> float:
    """The largest useful size of what the primitive computes. `is_whole` says that it has no fraction."""
    result = op.result
    untouched = is_whole and result.dtype is DataType.S32 and not (op.post_ops or result.scale)
    size = (_ANY if untouched else _CEILINGS.get(result.dtype, _ANY)) * _known(result.scale)
    for step in reversed(op.post_ops):
        size = _ahead_of(step, size)
    return size


def aim(op: Primitive, natural: float, is_whole: bool = False) -> float:
    """The size to give to what the primitive computes, where data of any kind would give it `natural`."""
    most = ceiling(op, is_whole)
    return most if most < ROOMY or (op.result.dtype.is_integer and not is_whole) else min(most, natural)


def _nearest(dtype: DataType, values: NDArray[Any]) -> NDArray[Any]:
    if dtype.is_integer and values.dtype.kind == "f":
        values = np.rint(values, dtype=np.float64)
    if dtype.size < 4 or dtype.is_integer:
        values = values.clip(*map(int, dtype.limits) if dtype.is_integer else dtype.limits)
    return held_as(values, dtype)


class Filler:
    """The inputs of one data set. With `wide`, integers of 8 bits take their whole range in any case."""

    def __init__(self, draw: RandomStream, wide: bool = False) -> None:
        self.draw, self._wide = draw, wide
        self.inputs: dict[str, NDArray[Any]] = {}
        self.narrowed = False  # Whether `wide` would have made a difference to a main operand.

    def put(self, port: Port, values: NDArray[Any]) -> None:
        """As nearly as the type allows."""
        dtype = port.dtype
        if dtype is DataType.F64:  # More digits than f32 has, but for numbers that were chosen.
            values = np.asarray(values, np.float64)
            values = values * (
                1 + (values * 4 % 1 != 0) * self.draw.reals(values.shape, 2.0**-24).astype(float)
            )
        self.inputs[port.name] = mapped(partial(_nearest, dtype), values)

    def scales(self, port: Port | None, size: float = 1.0) -> float:
        """Fills a port of scales, and returns their size."""
        if port is None:
            return 1.0
        if port.value is not None and port.tensor.elements > 1:
            size = port.value
        elif port.value is not None:
            self.inputs[port.name] = held_as(
                np.full(port.shape, port.value).clip(*port.dtype.limits), port.dtype
            )
            return abs(port.value) or 1.0
        if port.dtype in FORMATS:
            size = min(max(size, 4 * FORMATS[port.dtype].smallest_normal), port.dtype.limits[1] / 4)
        self.put(port, np.abs(self.draw.reals(port.shape, size / UNIT)))
        return size

    def zeros(self, port: Port | None) -> float:
        """Fills a port of zero points, and returns their middle."""
        if port is None:
            return 0.0
        if port.value is not None:
            self.put(port, np.full(port.shape, port.value))
            return float(self.inputs[port.name].flat[0])
        middle = 0 if port.dtype.limits[0] else 2
        self.put(port, self.draw.integers(port.shape, middle - 2, middle + 2))
        return middle

    def numbers(self, port: Port, size: float, centre: float = 0.0, main: bool = True) -> None:
        """Stored numbers that lie about `size` from the centre."""
        dtype = port.dtype
        if not dtype.is_integer:
            if dtype in FORMATS:
                size = min(max(size, 4 * FORMATS[dtype].smallest_normal), dtype.limits[1] / 2)
            self.put(port, self.draw.reals(port.shape, size / UNIT))
            return
        (low, high), centre = map(int, dtype.limits), round(centre)
        if size < 0.99 * natural_size(port) and not (self._wide and dtype.size == 1):
            self.narrowed |= main and dtype.size == 1
            centre, reach = min(max(centre, low), high), max(1, round(size * math.sqrt(3)))
        else:
            centre, reach = 0, 2**23
        low, high = max(low, centre - reach), min(high, centre + reach)
        values = self.draw.integers_as(dtype.numpy_name, port.shape, low, high)
        if reach == 1 and size < 0.5:  # Smaller only by being rare.
            is_kept = self.draw.integers_as(np.int32, port.shape, 0, 2**16) < 2**16 * (2 * size) ** 2
            values = np.where(is_kept, values, centre)
        self.inputs[port.name] = values

    def operand(self, port: Port, size: float) -> float:
        """Numbers that stand for that size, with their scales and zero points. Returns the size they have."""
        scale = self.scales(port.scale, size / natural_size(port))
        self.numbers(port, size / scale, self.zeros(port.zero))
        return min(size, scale * natural_size(port)) if port.dtype.is_integer else size

    def source(self, op: Primitive, port: Port, gain: float = 1.0, is_whole: bool = False) -> float:
        """An operand that the primitive makes `gain` times as large. Returns the size that comes out."""
        natural = natural_size(port) * _known(port.scale) * gain
        is_whole &= port.dtype.is_integer and not port.scale
        size = aim(op, natural, is_whole)
        if port.dtype.is_integer and is_whole and gain == 1 and size > natural / 2:
            size = natural  # A little saturation is worth the whole range.
        return gain * self.operand(port, size / gain)

    def factors(self, port: Port, size: float = 1.0) -> None:
        """Numbers to multiply or divide by, and so never 0."""
        if port.dtype.is_integer:
            signs = self.draw.signs(port.shape) if port.dtype.limits[0] else 1
            self.put(port, self.draw.integers(port.shape, 1, max(5, round(size * 1.7))) * signs)
        else:
            self.numbers(port, size)

    def conditions(self, port: Port | None) -> None:
        if port:
            self.put(port, self.draw.integers(port.shape, -1, 1) * self.draw.integers(port.shape, 0, 3))

    def attributes(self, op: Primitive, size: float) -> None:
        """What the post-ops and the result need, to be of a size with what the primitive computes."""
        result = op.result
        for step in op.post_ops:
            if isinstance(step, Accumulate) and result.name not in self.inputs:
                self._earlier_result(result, step, size)
            elif isinstance(step, Combine):
                self.conditions(step.condition)
                if step.operand.value is not None:
                    self.scales(step.operand)
                elif step.operator in (Operator.MUL, Operator.DIV, Operator.PRELU):
                    self.factors(step.operand)
                    if not result.dtype.limits[0] and step.operand.tensor.elements == 1:  # Or all might be 0.
                        self.put(step.operand, np.abs(self.inputs[step.operand.name]))
                else:
                    self.numbers(step.operand, max(size / 2, step.operand.dtype.is_integer), main=False)
            size = _behind(step, size)
        self.scales(result.scale)
        self.zeros(result.zero)

    def _earlier_result(self, result: Port, step: Accumulate, size: float) -> None:
        size = max(size / 2 / max(abs(step.scale), 0.25), step.dtype.is_integer)
        self.numbers(Port(result.name, result.tensor.of_type(step.dtype)), size, step.zero, main=False)
        self.inputs[result.name] = numbers_of(codes_of(self.inputs[result.name], step.dtype), result.dtype)
