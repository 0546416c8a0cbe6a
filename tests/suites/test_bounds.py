"""A right f32 sum passes in any order, and a wrong one does not."""

from contextlib import nullcontext

import numpy as np
import pytest

from kernels.descriptors.tensor import DataType, Role, Rounding, Tensor
from kernels.errors import CheckerError
from suites.checking.approx import Approx
from suites.checking.comparison import DeviceChecker, Tally
from suites.checking.memory import Memory
from suites.checking.quantized import Quantized
from suites.checking.random_data import RandomStream
from suites.checking.sums import Factor, Sum

ORDERS = {
    "in turn": lambda terms: np.cumsum(terms, axis=1, dtype=np.float32)[:, -1],
    "backwards": lambda terms: np.cumsum(terms[:, ::-1], axis=1, dtype=np.float32)[:, -1],
    "negative terms first": lambda terms: np.cumsum(np.sort(terms, axis=1), axis=1, dtype=np.float32)[:, -1],
    "pairwise": lambda terms: terms.sum(axis=1, dtype=np.float32),
}


def dot_products(depth):
    draw = RandomStream("bounds", depth)
    a, b = draw.reals((500, depth)), draw.reals((depth, 1))
    return a * b.T, Sum().product(a.astype(np.float64), Factor(b.astype(np.float64))).total()[:, 0]


@pytest.mark.parametrize("depth", [1, 2, 3, 17, 1000, 8000])
@pytest.mark.parametrize("order", ORDERS)
def test_any_order_passes_and_one_lost_term_fails(order, depth):
    terms, expected = dot_products(depth)
    assert (abs(ORDERS[order](terms) - expected.value) <= expected.error).all()
    terms[:, depth // 2] = 0
    assert (abs(ORDERS[order](terms) - expected.value) > 0.5 * expected.error).all()
    assert (abs(ORDERS[order](terms) - expected.value) > expected.error).mean() > 0.9


def test_a_half_precision_accumulator_fails():
    terms, expected = dot_products(1000)
    got = np.cumsum(terms.astype(np.float16), axis=1, dtype=np.float16)[:, -1]
    assert (abs(got - expected.value) > expected.error).mean() > 0.9


def stored(real, error, got):
    expected = Quantized(Approx(np.array([real]), error), Rounding.NEAREST_EVEN, DataType.U8)
    with np.errstate(all="ignore"):
        return bool(expected.share(np.array([float(got)]))[0] <= 1)


def test_an_exact_tie_must_round_as_defined_and_a_doubtful_one_may_go_either_way():
    assert [stored(2.5, 0.0, got) for got in (2, 3)] == [True, False]
    assert [stored(2.5, 1e-6, got) for got in (1, 2, 3, 4)] == [False, True, True, False]
    assert [stored(300.0, 1e-6, got) for got in (254, 255)] == [False, True]


def test_data_is_the_same_in_every_release():
    assert RandomStream("seed", 0).integers((6,), 0, 99).tolist() == [25, 87, 68, 81, 90, 18]


@pytest.mark.parametrize(("poles", "proves"), [(0, True), (1, True), (3, False), (100, False)])
def test_a_few_elements_at_a_pole_leave_the_others_their_proof(poles, proves):
    tensors, tally = {"dst": Tensor.of(Role.OUTPUT, DataType.F32, element=100)}, Tally()
    memory = Memory(tensors, {"dst": np.ones(100)}, 64)
    memory.take_back({"dst": memory.images["dst"].data}, {})
    bounds = np.where(np.arange(100) < poles, 50.0, 1e-6)
    DeviceChecker(tensors, {}, memory, tally).expect("dst", (), Approx(np.ones(100), bounds))
    with nullcontext() if proves else pytest.raises(CheckerError, match="too large"):
        assert tally.conclude() == []
