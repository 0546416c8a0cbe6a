"""Our own narrow floats against those of ml_dtypes, and the arithmetic that knows where it is exact."""

import numpy as np
import pytest

from kernels.descriptors.tensor import FOREIGN_TYPES, DataType, Rounding
from suites.checking.approx import Approx, strict
from suites.checking.narrowed import Narrowed
from suites.checking.quantized import Quantized
from suites.checking.storage import codes_of, held_as, numbers_of
from suites.checking.sums import total

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("dtype", FOREIGN_TYPES)
def test_every_code_is_the_number_that_ml_dtypes_says(dtype):
    codes = np.arange(2**dtype.bits).astype(f"u{dtype.size}")
    numbers = numbers_of(codes, dtype)
    np.testing.assert_array_equal(numbers, codes.view(dtype.numpy_name).astype(np.float32))
    assert (codes_of(numbers, dtype) == codes)[~np.isnan(numbers)].all()


@pytest.mark.parametrize(
    "dtype", [DataType.F16, DataType.BF16, DataType.F8_E5M2, DataType.F8_E4M3, DataType.F4_E2M1]
)
def test_rounding_and_overflow_are_those_of_ml_dtypes(dtype):
    numbers = (np.arange(-4096, 4096) * 2.0 ** np.arange(-30, 8)[:, None]).astype(np.float32)
    theirs = numbers.astype(dtype.numpy_name).astype(np.float64)
    narrowed = Narrowed(Approx(numbers.astype(np.float64)), dtype)
    np.testing.assert_array_equal(narrowed.value, theirs)
    assert (narrowed.share(theirs) == 0).all()
    within = np.abs(numbers) <= dtype.limits[1]
    np.testing.assert_array_equal(held_as(numbers[within], dtype), theirs[within])


def allowed(x):
    whole = Quantized(x, Rounding.NEAREST_EVEN, DataType.S8)
    return int(whole.low), int(whole.high)


def test_a_tie_is_in_doubt_only_after_a_step_that_rounds():
    assert allowed((strict(7.0) * 0.25 + 3.25) / 2.0) == (2, 2)
    assert allowed(strict(1.0) / 3.0 * 7.5) == (2, 3)


def test_a_sum_of_whole_numbers_is_exact_while_f32_holds_it():
    assert total(strict(np.full(100, 255.0)), (0,)).error == 0
    assert total(strict(np.full(100_000, 255.0)), (0,)).error > 0
    assert total(strict(np.full(100, 0.3)), (0,)).error > 0


def test_what_overflows_f32_is_infinite():
    assert (strict(np.array([1e30, 1.0])) * 1e30).value.tolist() == [np.inf, 1e30]
