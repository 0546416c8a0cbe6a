"""Compares a device's results with the reference, a step at a time."""

import math
import operator
from collections import defaultdict
from collections.abc import Mapping
from functools import partial

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from kernels.descriptors.tensor import Tensor
from kernels.errors import CheckerError, Inconclusive
from suites.checking.approx import Approx, Array
from suites.checking.checker import Checker
from suites.checking.failures import Mismatch
from suites.checking.generated import Index, Inputs
from suites.checking.memory import Memory, has_numeric_poison
from suites.checking.narrowed import Narrowed
from suites.checking.patterns import Block, diagnose
from suites.checking.quantized import Quantized
from suites.checking.storage import as_stored

# Stands for the share of a bound of zero, or of a NaN, since JSON has no infinity.
MOST = 1e9

_LOOSEST = 1 / 16  # Of a tensor's mean bound to its mean value.
_MOST_DOUBTFUL = 0.02  # Of the elements that may round either way, beyond the first two.
_MOST_BLANK = 0.9
_FLUSHED = 2.0**-100  # A smaller bound only lets a device flush to zero.
_LEAST = 1e-300  # Keeps an exact result with a bound of zero from being 0 / 0.


class _Totals(Struct, array_like=True, gc=False):
    elements: int = 0
    doubtful: int = 0
    blank: int = 0  # Zero in a type of few values, saturated, or no number.
    loose: int = 0  # With a bound that is large beside their own values, in blocks where the mean one is.
    value: float = 0.0
    bound: float = 0.0
    grain: float = 0.0  # What rounding into a narrow type may hide.
    term: float = 0.0
    zero: int = 0  # Those of data sets in which the whole output is rightly zero.


_decode_tally = msgspec.msgpack.Decoder(tuple[float, dict[str, _Totals]]).decode


class Tally:
    """How much the checks of one case have proved, over all its data sets."""

    def __init__(self) -> None:
        self.bound_used = 0.0
        self.totals: defaultdict[str, _Totals] = defaultdict(_Totals)

    def encoded(self) -> bytes:
        return msgspec.msgpack.encode((self.bound_used, dict(self.totals)))

    def add(self, encoded: bytes) -> None:
        """What another has proved."""
        bound_used, totals = _decode_tally(encoded)
        self.bound_used = max(self.bound_used, bound_used)
        for name, more in totals.items():
            self.totals[name] = _Totals(*map(operator.add, astuple(self.totals[name]), astuple(more)))

    @property
    def zeros(self) -> list[str]:
        """The outputs that are zero for all data."""
        return sorted(name for name, totals in self.totals.items() if 0 < totals.elements == totals.zero)

    @property
    def hides_terms(self) -> bool:
        """Whether a sum could lose a term unseen."""
        return any(totals.bound + totals.grain > totals.term > 0 for totals in self.totals.values())

    @property
    def is_loose(self) -> bool:
        return any(t.bound > _LOOSEST * max(t.value, t.term) for t in self.totals.values())

    def conclude(self) -> list[str]:
        """Raise `Inconclusive` if a pass would mean nothing; else return what it does not prove."""
        for name, totals in self.totals.items():
            is_loose = totals.bound > _LOOSEST * max(totals.value, totals.term) + _FLUSHED * totals.elements
            # Next to a pole, one element's bound can outweigh those of all the others.
            if is_loose and totals.loose > _MOST_DOUBTFUL * totals.elements:
                raise Inconclusive(f"the bound of {name} is too large beside its values to prove anything")
            if totals.doubtful > 2 + _MOST_DOUBTFUL * totals.elements:
                share = f"{totals.doubtful} of {totals.elements} elements"
                raise Inconclusive(f"{share} of {name} may round either way")
        notes = []
        for name, totals in self.totals.items():
            if totals.bound + totals.grain > totals.term > 0:
                terms = (totals.bound + totals.grain) / totals.term
                notes.append(f"one lost term of {name} may go unseen: the bound is {terms:.1f} mean terms")
            if (blank := totals.blank / max(1, totals.elements)) > _MOST_BLANK:
                notes.append(f"{blank:.0%} of {name} is zero, saturated or no number")
        return notes


class DeviceChecker(Checker):
    """Raises `Mismatch` at the first step that is wrong. All that it read before was right."""

    def __init__(
        self, tensors: Mapping[str, Tensor], inputs: Inputs, memory: Memory, tally: Tally, exact: bool = False
    ) -> None:
        super().__init__(tensors, inputs, memory.outputs)
        self._memory, self._tally, self.exact = memory, tally, exact
        self._unchecked = {name: tensors[name].elements for name in memory.outputs}

    def expect(self, name: str, index: Index, expected: Approx | Quantized) -> Array:
        got = self._outputs[name][index].astype(np.float64)
        totals = self._tally.totals[name]
        if not got.size:
            return got
        if isinstance(expected, Quantized):
            share = expected.share(got)
            totals.doubtful += expected.doubtful
            totals.blank += got.size - int(np.count_nonzero(expected.is_informative))
        else:
            share = self._share(name, index, as_stored(expected, self.tensors[name].dtype), got)
        worst = float(share.max())
        if not worst <= 1:
            raise self._mismatch(name, index, expected, got, np.nan_to_num(share, nan=MOST, posinf=MOST))
        self._tally.bound_used = max(self._tally.bound_used, worst)
        totals.elements += got.size
        self._unchecked[name] -= got.size
        return got

    def _share(self, name: str, index: Index, expected: Approx, got: Array) -> Array:
        """Of each element's bound, in a floating-point type."""
        totals, dtype = self._tally.totals[name], self.tensors[name].dtype
        value, error, size = expected.value, expected.error, np.abs(expected.value)
        if dtype.size < 4 and not dtype.is_integer:
            narrowed = Narrowed(expected, dtype)
            share = narrowed.share(got)
            totals.grain += float(narrowed.spacing.sum()) / 2
            totals.blank += got.size - int(np.count_nonzero(got)) if dtype.size == 1 else 0
        else:
            share = np.abs(got - value)
            share /= error + _LEAST
        if not math.isfinite(total := float(size.sum())) or expected.doubt is not None:
            doubt = np.broadcast_to(False if expected.doubt is None else expected.doubt, got.shape)
            agreed = doubt | (got == value) | (np.isnan(got) & np.isnan(value))
            share = np.where(agreed & ~self._memory.is_poison(name, index), 0.0, share)
            ordinary = np.isfinite(value) & ~doubt
            total, error = float(size[ordinary].sum()), np.where(ordinary, error, 0.0)
            totals.doubtful += int(np.count_nonzero(doubt))
            totals.blank += got.size - int(np.count_nonzero(ordinary))
        elif not total and dtype.size > 1 and expected.term is None:
            totals.blank += got.size
        totals.value += total
        totals.bound += (bound := _total(error, got.size))
        if bound > _LOOSEST * total:
            totals.loose += int(np.count_nonzero(error > _LOOSEST * size))
        totals.term += 0.0 if expected.term is None else _total(expected.term, got.size)
        return share

    def note_zero(self, name: str) -> None:
        self._tally.totals[name].zero += self.tensors[name].elements

    def finish(self) -> None:
        if left := [name for name, count in self._unchecked.items() if count]:
            raise CheckerError(f"the reference did not cover {', '.join(left)} exactly once")

    def _mismatch(
        self, name: str, index: Index, expected: Approx | Quantized, got: Array, share: Array
    ) -> Mismatch:
        tensor, wrong, locate = self.tensors[name], share > 1, partial(_position, self.tensors[name], index)
        bound = expected.error if isinstance(expected, Approx) else 0.0
        unwritten = wrong & self._memory.is_poison(name, index)
        if has_numeric_poison(tensor.dtype) and 2 * unwritten.sum() <= wrong.sum():
            unwritten = np.zeros_like(wrong)  # Among many wrong numbers, some are the poison by chance.
        inside = np.unravel_index(np.argmax(unwritten if unwritten.any() else share), share.shape)
        position = zip(tensor.axes, locate([int(i) for i in inside]), strict=True)
        where = "[" + ", ".join(f"{axis} {i}" for axis, i in position) + "]"
        if unwritten.any():
            what = f"{np.count_nonzero(unwritten)} of {got.size} elements never written, the first at {where}"
        else:
            what = f"{np.count_nonzero(wrong)} of {got.size} elements wrong, the worst at {where}: "
            what += f"expected {expected.value[inside]:.9g}, got {got[inside]:.9g}"
            if isinstance(expected, Approx):
                what += f", bound {np.broadcast_to(bound, got.shape)[inside]:.2g}"
                what += f" before rounding to {tensor.dtype}" if tensor.dtype.size < 4 else ""
        parts = zip(tensor.axes, _padded(tensor, index), strict=True)
        axes = [axis for axis, part in parts if isinstance(part, slice)]
        block = Block(axes, expected.value, got, bound, share, tensor.dtype.is_integer, unwritten, locate)
        return Mismatch(f"{name}: {what}", min(float(share.max()), MOST), diagnose(block))


def _total(numbers: Array | float, count: int) -> float:
    """When they are broadcast to `count` elements."""
    return float(np.sum(numbers)) * count / np.size(numbers)


def _padded(tensor: Tensor, index: Index) -> Index:
    return (*index, *[slice(None)] * (len(tensor.shape) - len(index)))


def _position(tensor: Tensor, index: Index, inside: list[int]) -> list[int]:
    """From a position inside a block to one in the whole tensor."""
    rest, parts = iter(inside), _padded(tensor, index)
    return [part if isinstance(part, int) else (part.start or 0) + next(rest) for part in parts]
