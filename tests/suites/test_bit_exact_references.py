"""References that are defined bit for bit, against what they stand for."""

import numpy as np
import pytest

from kernels.descriptors.fixed_point import Squash
from kernels.descriptors.operation import Operand
from kernels.descriptors.tensor import DataType
from suites.graph.backends import evaluate
from suites.references.hashing import fingerprint64


@pytest.mark.parametrize("integer_bits", [0, 3, 4, 6])
@pytest.mark.parametrize("is_tanh", [False, True])
def test_the_fixed_point_curves_stay_near_the_real_ones(is_tanh, integer_bits):
    src = np.arange(-(2**15), 2**15).astype(np.int16)
    got = evaluate(Squash(Operand.input("src", DataType.S16, src.size), integer_bits, is_tanh), {"src": src})[
        "dst"
    ]
    x = src * 2.0 ** (integer_bits - 15)
    assert np.abs(got - 2**15 * (np.tanh(x) if is_tanh else 1 / (1 + np.exp(-x)))).max() < 16


def test_fingerprints_are_farmhashs_own():
    found = [fingerprint64(bytes(range(65, 65 + length))) for length in (5, 12, 29)]
    assert found == [810150157697533163, 7391481311667217336, 4686268097695853849]
