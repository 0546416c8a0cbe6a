"""The references for lstm_gemm and lstm_elt."""

import numpy as np

from kernels.descriptors.lstm import LstmElt, LstmGemm
from suites.checking.approx import Approx, Array
from suites.checking.checker import Checker
from suites.checking.functions import logistic, tanh
from suites.checking.sums import Factor, Sum
from suites.references.common.filler import Filler
from suites.references.common.reference import Reference
from suites.references.common.sizing import UNIT

_ALL = slice(None)


def _rows(checker: Checker, name: str, direction: int) -> Array:
    """[batch, x] of a tensor whose y is 1, or else the direction."""
    return checker.read(name, _ALL, 0, direction if checker.tensors[name].shape[2] > 1 else 0)


class LstmGemmReference(Reference[LstmGemm]):
    def compute(self, checker: Checker) -> None:
        op = self.op
        total = Sum()
        for data, weights in (("input", "weights"), ("hidden", "recurrent")):
            if data in checker.tensors:
                transposed = Factor(checker.read(weights, 0, op.direction).T)
                total.product(_rows(checker, data, op.direction), transposed)
        if "bias" in checker.tensors:
            total.add(checker.read("bias", 0, 0, op.direction))
        checker.expect("output", (_ALL, 0, 0), total.total())


class LstmEltReference(Reference[LstmElt]):
    @property
    def may_degenerate(self) -> bool:
        return self.op.batch * self.op.hidden_size < 64

    def fill(self, filler: Filler) -> None:
        """The gates lie on both sides of the clip."""
        for operand in self.op.buffers:
            if operand.is_read:
                filler.operand(operand, UNIT * (2 * self.op.clip or 2.0) if operand.name == "input" else UNIT)

    def compute(self, checker: Checker) -> None:
        op = self.op
        raw = dict(zip(op.order, np.split(checker.read("input", _ALL, 0, 0), 4, axis=1), strict=True))
        limit = float(np.float32(op.clip)) or np.inf
        i, f, z = (Approx(np.clip(raw[gate], -limit, limit)) for gate in "ifz")
        if op.clip:
            for gate, values in raw.items():
                checker.want(f"gate {gate} exceeds the clip", (np.abs(values) > 1.2 * limit).any())
        c = logistic(i) * tanh(z)
        if op.input_forget:
            c = c * (1.0 - Approx(raw["f"]))
        if "cell" in checker.tensors:
            c = c + logistic(f) * _rows(checker, "cell", op.direction)
        checker.expect("output", (_ALL, 1, 0), c)
        checker.expect("output", (_ALL, 0, 0), tanh(c) * logistic(Approx(raw["o"])))


REFERENCES = {LstmGemm: LstmGemmReference, LstmElt: LstmEltReference}
