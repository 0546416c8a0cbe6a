"""The references of the operations that put elements in other places."""

from collections.abc import Sequence, Set

import numpy as np

from kernels.descriptors.movement import Concat, Gather, Move, Shuffle
from kernels.descriptors.operation import Operand
from kernels.descriptors.tensor import DataType
from suites.checking.approx import Approx
from suites.checking.checker import Checker
from suites.checking.hard_data import OF_ROWS
from suites.model.data_sets import HardSet
from suites.references.common.blocks import blocks, decoded, finish
from suites.references.common.edge_cases import among
from suites.references.common.filler import Filler
from suites.references.common.reference import ElementwiseReference, Reference

_ANY_NUMBERS = frozenset(HardSet) - OF_ROWS - {HardSet.MASKED}


class MoveReference(Reference[Move]):
    @property
    def hard_sets(self) -> Set[HardSet]:
        return _ANY_NUMBERS

    def compute(self, checker: Checker) -> None:
        op, src, shape = self.op, checker.read("src"), self.op.tensors["dst"].shape
        places = [np.full(shape, index) for index in op.origin]
        for (_, axis, step), indices in zip(op.axes, np.indices(shape, sparse=True), strict=True):
            places[axis] += step * indices
        inside = np.all([(at >= 0) & (at < size) for at, size in zip(places, src.shape, strict=True)], 0)
        dst = np.full(shape, checker.read("fill")[0] if op.padded else 0.0)
        dst[inside] = src[tuple(at[inside] for at in places)]
        checker.expect("dst", (), Approx(dst))


class GatherReference(Reference[Gather]):
    @property
    def hard_sets(self) -> Set[HardSet]:
        return _ANY_NUMBERS

    def fill(self, filler: Filler) -> None:
        """The indices reach just past both ends."""
        op, indices = self.op, Operand.input("indices", DataType.S32, *self.op.indices)
        filler.operand(op.src)
        filler.put(indices, among(indices, filler.draw, range(-1, op.src.shape[op.axis] + 1)))

    def compute(self, checker: Checker) -> None:
        src, indices, axis = checker.read("src"), checker.read("indices").astype(np.intp), self.op.axis
        length = src.shape[axis]
        picks = np.where((indices >= 0) & (indices < length), indices, length)
        checker.expect("dst", (), Approx(np.asarray(np.insert(src, length, 0, axis).take(picks, axis))))


class ConcatReference(ElementwiseReference[Concat]):
    @property
    def terms(self) -> Sequence[Operand]:
        return self.op.sources

    def fill(self, filler: Filler) -> None:
        op = self.op
        if op.int32:
            for source in op.sources:
                filler.int32(source)
        else:
            filler.attributes(op, max(filler.source(op, source, is_whole=True) for source in op.sources))

    def compute(self, checker: Checker) -> None:
        op, start = self.op, 0
        for source in op.sources:
            for block in blocks(source.shape):
                along = range(start, start + source.shape[op.axis])[block[op.axis]]
                shifted = (*block[: op.axis], slice(along.start, along.stop), *block[op.axis + 1 :])
                finish(checker, op, shifted, decoded(checker, source, block))
            start += source.shape[op.axis]


class ShuffleReference(ElementwiseReference[Shuffle]):
    def fill(self, filler: Filler) -> None:
        filler.attributes(self.op, filler.source(self.op, self.op.data, is_whole=True))

    def compute(self, checker: Checker) -> None:
        op = self.op
        order = np.arange(op.data.shape[op.axis]).reshape(op.matrix).T.ravel()
        for block in blocks(op.data.shape, (op.axis,)):
            finish(checker, op, block, decoded(checker, op.data, block)[(*[slice(None)] * op.axis, order)])


REFERENCES = {
    Move: MoveReference,
    Gather: GatherReference,
    Concat: ConcatReference,
    Shuffle: ShuffleReference,
}
