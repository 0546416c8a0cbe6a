"""Compares a device's results with the reference, a step at a time."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from kernels.descriptors.tensor import DataType, Tensor
from kernels.errors import CheckerError
from suites.checking.approx import Approx, Array
from suites.checking.memory import Memory
from suites.checking.narrowed import Narrowed
from suites.checking.patterns import Block, diagnose
from suites.checking.quantized import Quantized
from suites.checking.tape import Arrays, Index, Tape
from suites.diagnosis import Diagnosis

# Stands for the share of a bound of zero, or of a NaN, since JSON has no infinity.
MOST = 1e9

_LOOSEST = 1 / 16  # Of a tensor's mean bound to its mean value.
_MOST_DOUBTFUL = 0.02  # Of the elements that may round either way, beyond the first two.


class Mismatch(Exception):
    def __init__(self, message: str, bound_used: float, diagnosis: Diagnosis) -> None:
        super().__init__(message)
        self.bound_used, self.diagnosis = bound_used, diagnosis


@dataclass(slots=True)
class _Totals:
    elements: int = 0
    doubtful: int = 0
    value: float = 0.0
    bound: float = 0.0
    term: float = 0.0


class Tally:
    """How much the checks of one case have proved, over all its data sets."""

    def __init__(self) -> None:
        self.bound_used = 0.0
        self.totals: defaultdict[str, _Totals] = defaultdict(_Totals)

    def conclude(self) -> list[str]:
        """Raise `CheckerError` if a pass would mean nothing; else return what it does not prove."""
        for name, totals in self.totals.items():
            if totals.bound > _LOOSEST * max(totals.value, totals.term):
                raise CheckerError(f"the bound of {name} is too large beside its values to prove anything")
            if totals.doubtful > 2 + _MOST_DOUBTFUL * totals.elements:
                raise CheckerError(
                    f"{totals.doubtful} of {totals.elements} elements of {name} may round either way"
                )
        return [
            f"one lost term of {name} may go unseen: the bound is {totals.bound / totals.term:.1f} mean terms"
            for name, totals in self.totals.items()
            if totals.bound > totals.term > 0
        ]


class Audit(Tape):
    """Raises `Mismatch` at the first step that is wrong. All that it read before was right."""

    def __init__(
        self, tensors: Mapping[str, Tensor], inputs: Arrays, memory: Memory, tally: Tally, exact: bool = False
    ) -> None:
        super().__init__(tensors, inputs, memory.outputs)
        self._memory, self._tally, self.exact = memory, tally, exact
        self._unchecked = {name: tensors[name].elements for name in memory.outputs}

    def expect(self, name: str, index: Index, expected: Approx | Quantized) -> Array:
        got = self._outputs[name][index].astype(np.float64)
        totals = self._tally.totals[name]
        if isinstance(expected, Quantized):
            share = expected.share(got)
            totals.doubtful += int(np.count_nonzero(expected.low != expected.high))
        else:
            if (dtype := self.tensors[name].dtype) in (DataType.F16, DataType.BF16):
                narrowed = Narrowed(expected, dtype)
                share = narrowed.share(got)
                totals.bound += float(narrowed.spacing.sum()) / 2
            else:
                difference = np.abs(got - expected.value)
                share = np.where(difference == 0, 0.0, difference / expected.error)
            totals.value += float(np.abs(expected.value).sum())
            totals.bound += float(np.sum(expected.error))
            if expected.term is not None:
                totals.term += float(expected.term.sum())
        worst = float(share.max())
        if not worst <= 1:
            raise self._mismatch(name, index, expected, got, np.nan_to_num(share, nan=MOST, posinf=MOST))
        self._tally.bound_used = max(self._tally.bound_used, worst)
        totals.elements += got.size
        self._unchecked[name] -= got.size
        return got

    def finish(self) -> None:
        if left := [name for name, count in self._unchecked.items() if count]:
            raise CheckerError(f"the reference did not cover {', '.join(left)} exactly once")

    def _mismatch(
        self, name: str, index: Index, expected: Approx | Quantized, got: Array, share: Array
    ) -> Mismatch:
        wrong = share > 1
        unwritten = wrong & self._memory.is_poison(name, index)
        inside = np.unravel_index(np.argmax(unwritten if unwritten.any() else share), share.shape)
        where = _locate(self.tensors[name], index, [int(i) for i in inside])
        if unwritten.any():
            what = f"{np.count_nonzero(unwritten)} of {got.size} elements never written, the first at {where}"
        else:
            what = (
                f"{np.count_nonzero(wrong)} of {got.size} elements wrong, the worst at {where}: "
                f"expected {expected.value[inside]:.9g}, got {got[inside]:.9g}"
            )
            if isinstance(expected, Approx):
                what += f", bound {np.broadcast_to(expected.error, got.shape)[inside]:.2g}"
                if (dtype := self.tensors[name].dtype).size == 2:
                    what += f" before rounding to {dtype}"
        tensor = self.tensors[name]
        axes = [
            axis
            for axis, part in zip(tensor.axes, _padded(tensor, index), strict=True)
            if isinstance(part, slice)
        ]
        bound = expected.error if isinstance(expected, Approx) else 0.0
        block = Block(
            axes,
            expected.value,
            got,
            bound,
            share,
            tensor.dtype.is_integer,
            unwritten,
            partial(_position, tensor, index),
        )
        return Mismatch(f"{name}: {what}", min(float(share.max()), MOST), diagnose(block))


def _padded(tensor: Tensor, index: Index) -> Index:
    return (*index, *[slice(None)] * (len(tensor.shape) - len(index)))


def _position(tensor: Tensor, index: Index, inside: list[int]) -> list[int]:
    """From a position inside a block to one in the whole tensor."""
    rest = iter(inside)
    return [
        part if isinstance(part, int) else (part.start or 0) + next(rest) for part in _padded(tensor, index)
    ]


def _locate(tensor: Tensor, index: Index, inside: list[int]) -> str:
    position = zip(tensor.axes, _position(tensor, index, inside), strict=True)
    return "[" + ", ".join(f"{axis} {i}" for axis, i in position) + "]"
