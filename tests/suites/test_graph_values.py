"""Arithmetic on the values of a graph."""

from suites.graph.backends import DeviceBackend
from suites.graph.tensors import F32, S32
from suites.graph.value import Value


def test_arithmetic_on_int32_stays_exact_and_runs_on_the_device(harness):
    backend = DeviceBackend(harness)
    result = Value.of(backend, [2**24 + 1, -3], S32) * 3 + 2 - 1
    assert (result.codec, result.data.tolist()) == (S32, [3 * 2**24 + 4, -8])
    assert backend.kernel


def test_a_float_operand_or_a_division_gives_f32(harness):
    x = Value.of(DeviceBackend(harness), [1, -3], S32)
    for result in (x * 0.5, x / 2):
        assert (result.codec, result.data.tolist()) == (F32, [0.5, -1.5])
