"""Large cases are filled and checked in pieces. That must change no number, and hide no fault."""

import hashlib

import numpy as np
import pytest

from kernels.descriptors.operation import Operation, operands_of
from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.planning.plan import Launch, Plan, Program
from suites.checking import pieces
from suites.checking.failures import StrayStore
from suites.checking.pieces import PIECE
from suites.checking.random_data import RandomStream
from suites.checking.storage import codes_of, held_as
from suites.execution.runner import Runner
from suites.model.case import Outcome
from tests.support.harness import cases_of


@pytest.fixture(autouse=True, params=[1, 3])
def _threads(request):
    pieces.use_threads(request.param)
    yield
    pieces.use_threads(1)


def test_a_large_draw_is_one_stream_and_the_next_goes_on_from_it():
    count, draw = 2 * PIECE + 3, RandomStream("seed", 0)
    generator = np.random.PCG64(int.from_bytes(hashlib.sha256(b"seed 0").digest()[:16]))
    for size, low, high in (
        (count, -100, 27),
        (5, 0, 9),
        (count, -(2**31), 2**31 - 2),
        (count, 2**31, 2**32),
    ):
        bits = generator.random_raw((size + 1) // 2).view(np.uint32)[:size].astype(np.int64)
        assert np.array_equal(draw.integers((size,), low, high), bits % (high - low + 1) + low)


@pytest.mark.parametrize("dtype", [DataType.F32, DataType.F16, DataType.BF16, DataType.F8_E4M3])
def test_a_large_array_is_stored_as_its_rows_are(dtype):
    numbers = RandomStream("seed", 0).reals((5, PIECE // 2 + 1))
    rows = [codes_of(held_as(row, dtype), dtype) for row in numbers]
    assert np.array_equal(codes_of(held_as(numbers, dtype), dtype), rows)


@pytest.mark.parametrize(("rows", "columns"), [(301, 1000), (1000, 301)])
def test_a_shared_product_is_the_whole_one(rows, columns):
    a, b = (
        RandomStream("seed", 0).integers(shape, -9, 9).astype(float)
        for shape in ((2, rows, 99), (1, 99, columns))
    )
    assert np.array_equal(pieces.multiplied(a, b), a @ b)


THIN = [
    "--matmul --dt=f16 2x3x3000:1x3000x401 1x700x3000:2x3000x2",
    "--matmul --dt=s8:s8:f32 --attr-scales=src:per_tensor:f16:1x96+wei:per_tensor:f32:32x1 2x1056:1056x1100",
    "--matmul --stag=ba --attr-post-ops=linear:1:1 --bia-dt=f32 --bia_mask=1 1100x1000:1000x1",
]


@pytest.mark.parametrize("command", THIN)
def test_a_thin_product_passes(harness, command):
    assert {case.run(harness).outcome for case in cases_of(command)} == {Outcome.PASS}


def test_a_thin_product_that_loses_its_last_term_fails(harness):
    right, wrong = "k < min(first + BUNCH, depth)", "k < min(first + BUNCH, depth - 1)"
    assert harness.run_with_fault(cases_of(THIN[2]), right, wrong)[0].outcome is Outcome.FAIL


POKE = """
__kernel void poke(__global uint *work, __global uint *seen, const int last, const int place)
{
    if (last && !get_global_id(0)) {
        seen[0] = work[0];
        seen[1] = work[last];
        work[place] = 0;
    }
}
"""


class Poke(Operation, frozen=True):
    given: dict

    def operands(self):
        return operands_of(self.given)


def poked(harness, size, place):
    work = {"work": Tensor.of(Role.SCRATCH, DataType.F32, element=size)}
    plan = Plan((Launch.over(1, Program((), text=POKE), "poke", "work", "seen", size - 1, place),), work)
    runner = Runner(harness, "poke", plan, Poke({"seen": Tensor.of(Role.OUTPUT, DataType.F32, end=2)}))
    return next(runner.run({})).outputs["seen"]


def test_large_scratch_is_poisoned_and_fenced_like_small(harness):
    assert poked(harness, PIECE, PIECE - 1).tobytes() == poked(harness, 9, 8).tobytes()
    assert np.isnan(poked(harness, PIECE, 0)).all()
    for place, side in ((-3, "before the start"), (PIECE, "past the end")):
        with pytest.raises(StrayStore, match=f"1 elements .* {side}, the first at index {place} of {PIECE}"):
            poked(harness, PIECE, place)


@pytest.mark.parametrize("size", [5 * PIECE, 5 * PIECE + 1])
def test_a_store_to_a_large_input_is_found_wherever_it_lands(harness, size):
    def run(*places):
        tensors = {
            "work": Tensor.of(Role.INPUT, DataType.F32, element=size),
            "seen": Tensor.of(Role.OUTPUT, DataType.F32, end=2),
        }
        launch = Launch.over(1, Program((), text=POKE), "poke", "work", "seen", *places)
        return next(Runner(harness, "poke", Plan((launch,)), Poke(tensors)).run({"work": np.arange(size)}))

    assert list(run(size - 1, 0).outputs["seen"]) == [0, size - 1]  # It stores the 0 that is there.
    for place in (-1024, 1, 2 * PIECE - 1025, 2 * PIECE - 1024, size - 1, size + 1023):
        what = "the input was changed" if 0 <= place < size else "written outside the buffer"
        with pytest.raises(StrayStore, match=f"{what}.* the first at index {place}\\b"):
            run(size - 1, place)
