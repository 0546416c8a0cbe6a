"""The references for lstm_gemm and lstm_elt. docs/reference/packs.md has the formulas."""

import numpy as np

from kernels.descriptors.lstm import LstmElt, LstmGemm
from suites.checking.approx import Approx, Array, Factor, Sum, logistic, tanh
from suites.checking.checker import Arrays, Checker
from suites.checking.random_data import RandomStream, random_inputs

_ALL = slice(None)


def fill_gemm(gemm: LstmGemm, draw: RandomStream) -> Arrays:
    return random_inputs(gemm.tensors(), draw)


def _rows(checker: Checker, name: str, direction: int) -> Array:
    """[batch, x] of a tensor whose y is 1, or else the direction."""
    return checker.read(name, _ALL, 0, direction if checker.tensors[name].shape[2] > 1 else 0)


def run_gemm(gemm: LstmGemm, checker: Checker) -> None:
    total = Sum()
    for data, weights in (("input", "weights"), ("hidden", "recurrent")):
        if data in checker.tensors:
            total.product(
                _rows(checker, data, gemm.direction), Factor(checker.read(weights, 0, gemm.direction).T)
            )
    if "bias" in checker.tensors:
        total.add(checker.read("bias", 0, 0, gemm.direction))
    checker.expect("output", (_ALL, 0, 0), total.total())


def fill_elt(elt: LstmElt, draw: RandomStream) -> Arrays:
    """The gates lie on both sides of the clip."""
    return random_inputs(elt.tensors(), draw, {"input": 2 * elt.clip or 2.0})


def run_elt(elt: LstmElt, checker: Checker) -> None:
    raw = dict(zip(elt.order, np.split(checker.read("input", _ALL, 0, 0), 4, axis=1), strict=True))
    limit = float(np.float32(elt.clip)) or np.inf
    i, f, z = (Approx(np.clip(raw[gate], -limit, limit)) for gate in "ifz")
    if elt.clip:
        for gate, values in raw.items():
            checker.want(f"gate {gate} exceeds the clip", (np.abs(values) > 1.2 * limit).any())
    c = logistic(i) * tanh(z)
    if elt.input_forget:
        c = c * (1.0 - Approx(raw["f"]))
    if "cell" in checker.tensors:
        c = c + logistic(f) * _rows(checker, "cell", elt.direction)
    checker.expect("output", (_ALL, 1, 0), c)
    checker.expect("output", (_ALL, 0, 0), tanh(c) * logistic(Approx(raw["o"])))
