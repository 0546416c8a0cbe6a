"""Fills an operation's inputs with random numbers of the sizes that a reference asks for."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.fused import FusedOperation
from kernels.descriptors.operation import Operand
from kernels.descriptors.post_ops import BinaryPostOp, Operator, SumPostOp
from kernels.descriptors.random_codes import ALWAYS, RandomCodes
from kernels.descriptors.tensor import DataType
from suites.checking.generated import FEWEST_GENERATED, Generated
from suites.checking.pieces import mapped
from suites.checking.random_data import RandomStream
from suites.checking.storage import FORMATS, codes_of, held_as, numbers_of
from suites.references.common.edge_cases import encoded
from suites.references.common.sizing import UNIT, aim, has_fixed_range, known_size, natural_size, size_behind


def _nearest(dtype: DataType, values: NDArray[Any]) -> NDArray[Any]:
    if dtype.is_integer and values.dtype.kind == "f":
        values = np.rint(values, dtype=np.float64)
    if dtype.size < 4 or dtype.is_integer:
        values = values.clip(*map(int, dtype.limits) if dtype.is_integer else dtype.limits)
    return held_as(values, dtype)


def _code(dtype: DataType, value: float) -> int:
    return int(codes_of(_nearest(dtype, np.array([value])), dtype)[0])


def _sign_bit(dtype: DataType) -> int:
    return 1 << dtype.bits - 1


class Filler:
    """The inputs of one data set. With `wide`, integers of 8 bits take their whole range in any case."""

    def __init__(self, draw: RandomStream, wide: bool = False) -> None:
        self.draw, self._wide = draw, wide
        self.inputs: dict[str, NDArray[Any] | Generated] = {}
        self.narrowed = False  # Whether a main operand lacks bits that a `wide` set would have.

    def __getitem__(self, name: str) -> NDArray[Any]:
        """An input's numbers, which cannot be changed in place."""
        return np.asarray(self.inputs[name])

    def _generates(self, operand: Operand) -> bool:
        is_large = operand.elements >= FEWEST_GENERATED and self.draw.data_version > 1
        return is_large and operand.dtype not in (DataType.F64, DataType.E8M0)

    def _generate(self, operand: Operand, low: int, count: int, **more: int) -> None:
        codes = RandomCodes(self.draw.key(), low % 2**32, count, **more)
        self.inputs[operand.name] = Generated(operand.tensor, codes)

    def _floats(self, operand: Operand, largest: float, is_signed: bool = True) -> None:
        """With the whole mantissa, and at least a quarter of `largest`."""
        if not self._generates(operand) or operand.dtype.is_integer:
            values = self.draw.reals(operand.shape, largest)
            self.put(operand, values if is_signed else np.abs(values))
            return
        low, high = (_code(operand.dtype, size) for size in (largest / 4, largest))
        self._generate(operand, low, max(1, high - low), sign=_sign_bit(operand.dtype) * is_signed)

    def signs(self, operand: Operand) -> None:
        """1 and -1, or in an unsigned type 2 and 0."""
        dtype = operand.dtype
        if not self._generates(operand):
            signs = self.draw.signs(operand.shape)
            self.put(operand, signs if dtype.limits[0] else signs + 1)
        elif dtype.is_integer:
            self._generate(operand, -1 if dtype.limits[0] else 0, 2, step=2)
        else:
            self._generate(operand, _code(dtype, 1.0), 1, sign=_sign_bit(dtype))

    def constant(self, operand: Operand, value: float) -> None:
        if self._generates(operand):
            self._generate(operand, _code(operand.dtype, value), 1)
        else:
            self.put(operand, np.full(operand.shape, value))

    def put(self, operand: Operand, values: NDArray[Any]) -> None:
        """As nearly as the type allows."""
        dtype = operand.dtype
        if dtype is DataType.F64:  # More digits than f32 has, but for numbers that were chosen.
            values = np.asarray(values, np.float64)
            digits = self.draw.reals(values.shape, 2.0**-24).astype(float)
            values = values * np.where(values * 4 % 1 != 0, 1 + digits, 1)
        self.inputs[operand.name] = mapped(partial(_nearest, dtype), values)

    def scales(self, operand: Operand | None, size: float = 1.0) -> float:
        """Fills a tensor of scales, and returns their size."""
        if operand is None or not operand.is_read:
            return 1.0
        if operand.value is not None and operand.elements > 1:
            size = operand.value
        elif operand.value is not None:
            given = np.full(operand.shape, operand.value).clip(*operand.dtype.limits)
            self.inputs[operand.name] = held_as(given, operand.dtype)
            return abs(operand.value) or 1.0
        if operand.dtype in FORMATS:
            size = min(max(size, 4 * FORMATS[operand.dtype].smallest_normal), operand.dtype.limits[1] / 4)
        self._floats(operand, size / UNIT, is_signed=False)
        return size

    def zeros(self, operand: Operand | None) -> float:
        """Fills a tensor of zero points, and returns their middle."""
        if operand is None:
            return 0.0
        if operand.value is not None:
            self.put(operand, np.full(operand.shape, operand.value))
            return float(self[operand.name].flat[0])
        middle = 0 if operand.dtype.limits[0] else 2
        if self._generates(operand) and operand.dtype.is_integer:
            self._generate(operand, middle - 2, 5)
        else:
            self.put(operand, self.draw.integers(operand.shape, middle - 2, middle + 2))
        return middle

    def numbers(self, operand: Operand, size: float, centre: float = 0.0, main: bool = True) -> None:
        """Stored numbers that lie about `size` from the centre."""
        dtype = operand.dtype
        if dtype is DataType.F4_E2M1:
            self._of_f4(operand, size, main)
            return
        if not dtype.is_integer:
            if dtype in FORMATS:
                size = min(max(size, 4 * FORMATS[dtype].smallest_normal), dtype.limits[1] / 2)
            self._floats(operand, size / UNIT)
            return
        (low, high), centre = map(int, dtype.limits), round(centre)
        if size < 0.99 * natural_size(operand) and not (self._wide and dtype.size == 1):
            self.narrowed |= main and dtype.size == 1
            centre, reach = min(max(centre, low), high), max(1, round(size * math.sqrt(3)))
        else:
            centre, reach = 0, 2**23
        low, high = max(low, centre - reach), min(high, centre + reach)
        kept = ALWAYS * (2 * size) ** 2 if reach == 1 and size < 0.5 else ALWAYS  # Smaller by being rare.
        if self._generates(operand):
            self._generate(operand, low, high - low + 1, kept=math.ceil(kept), rest=centre % 2**32)
            return
        values = self.draw.integers_as(dtype.numpy_name, operand.shape, low, high)
        if kept < ALWAYS:
            is_kept = self.draw.integers_as(np.int32, operand.shape, 0, ALWAYS) < kept
            values = np.where(is_kept, values, centre)
        self.inputs[operand.name] = values

    def _of_f4(self, operand: Operand, size: float, main: bool) -> None:
        """All codes up to that of twice the size."""
        highest = 7 if self._wide else max(1, _code(operand.dtype, 2 * size))
        self.narrowed |= main and highest < 7
        if self._generates(operand):
            self._generate(operand, 0, highest + 1, sign=_sign_bit(operand.dtype))
        else:
            codes = self.draw.integers_as(np.uint8, operand.shape, 0, highest)
            self.inputs[operand.name] = numbers_of(codes, operand.dtype) * self.draw.signs(operand.shape)

    def reals(self, operand: Operand, values: NDArray[Any]) -> None:
        """Numbers that stand for the values, with the scale and the zero point that the case gives."""
        self.encoding(operand)
        self.inputs[operand.name] = encoded(operand, values)

    def store(self, operand: Operand, values: NDArray[Any]) -> None:
        """`reals` for an operand with a scale, and `put` for any other."""
        (self.reals if operand.scale else self.put)(operand, values)

    def operand(self, operand: Operand, size: float | None = None) -> float:
        """Numbers that stand for that size, with their scales and zero points. Returns the size they have.

        By default they use all of an integer type's bits.
        """
        size = natural_size(operand) * known_size(operand.scale) if size is None else size
        scale = self.scales(operand.scale, size / natural_size(operand))
        self.numbers(operand, size / scale, self.zeros(operand.zero))
        return min(size, scale * natural_size(operand)) if has_fixed_range(operand.dtype) else size

    def source(self, op: FusedOperation, operand: Operand, gain: float = 1, is_whole: bool = False) -> float:
        """An operand that the operation makes `gain` times as large. Returns the size that comes out."""
        natural = natural_size(operand) * known_size(operand.scale) * gain
        is_whole &= operand.dtype.is_integer and not operand.scale
        size = aim(op, natural, is_whole)
        if operand.dtype.is_integer and is_whole and gain == 1 and size > natural / 2:
            size = natural  # A little saturation is worth the whole range.
        return gain * self.operand(operand, size / gain)

    def int32(self, operand: Operand) -> None:
        """For integer arithmetic: numbers so large that a detour through f32 would show."""
        if operand.dtype is DataType.BOOL:
            self.conditions(operand)
        else:
            self.put(operand, self.draw.integers(operand.shape, -(2**30), 2**30))

    def factors(self, operand: Operand, size: float = 1.0) -> None:
        """Numbers to multiply or divide by, and so never 0."""
        if has_fixed_range(operand.dtype):
            signs = self.draw.signs(operand.shape) if operand.dtype.limits[0] else 1
            self.put(operand, self.draw.integers(operand.shape, 1, max(5, round(size * 1.7))) * signs)
        else:
            self.numbers(operand, size)

    def conditions(self, operand: Operand | None) -> None:
        if operand:
            self.encoding(operand)
            signs = self.draw.integers(operand.shape, -1, 1)
            self.put(operand, signs * self.draw.integers(operand.shape, 0, 3))

    def attributes(self, op: FusedOperation, size: float) -> None:
        """What the post-ops and the result need, to be of a size with what the operation computes."""
        result = op.result
        for step in op.post_ops:
            if isinstance(step, SumPostOp) and result.name not in self.inputs:
                self._earlier_result(result, step, size)
            elif isinstance(step, BinaryPostOp):
                self.conditions(step.condition)
                if step.operand.value is not None:
                    self.scales(step.operand)
                elif step.operator in (Operator.MUL, Operator.DIV, Operator.PRELU):
                    self.factors(step.operand)
                    if not result.dtype.limits[0] and step.operand.elements == 1:  # Or all might be 0.
                        self.put(step.operand, np.abs(self[step.operand.name]))
                else:
                    self.numbers(step.operand, max(size / 2, step.operand.dtype.is_integer), main=False)
            size = size_behind(step, size)
        self.encoding(result)

    def encoding(self, operand: Operand) -> None:
        """Only its scales and zero points."""
        self.scales(operand.scale)
        self.zeros(operand.zero)

    def _earlier_result(self, result: Operand, step: SumPostOp, size: float) -> None:
        size = max(size / 2 / max(abs(step.scale), 0.25), step.dtype.is_integer)
        self.numbers(Operand(result.name, result.tensor.of_type(step.dtype)), size, step.zero, main=False)
        if isinstance(values := self.inputs[result.name], Generated):
            self.inputs[result.name] = Generated(result.tensor, values.codes)
        else:
            self.inputs[result.name] = numbers_of(codes_of(values, step.dtype), result.dtype)
