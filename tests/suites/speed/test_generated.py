"""Large inputs that the device makes, and the guard bands that it inspects."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from kernels.descriptors.random_codes import ALWAYS, RandomCodes
from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.planning.plan import Plan
from kernels.runtime.generator import can_lay_out
from suites.checking import generated
from suites.checking.generated import Generated
from suites.checking.memory import Memory
from suites.execution.data import data_sets
from suites.execution.generator_probe import probe_generator
from suites.model.case import Outcome
from suites.model.context import Context
from tests.support.harness import cases_of
from tests.support.packs import STORE, read_context, write_pack

LARGE = "--matmul 200x190:190x180"
WORDS = st.integers(0, 2**32 - 1)


@st.composite
def tensors(draw):
    shape = draw(st.lists(st.sampled_from([1, 2, 3, 8, 12]), min_size=1, max_size=4))
    dtype = draw(st.sampled_from([DataType.U8, DataType.U16, DataType.S32]))
    tensor, order = Tensor.numbered(Role.ACCUMULATOR, dtype, shape), draw(st.permutations(range(len(shape))))
    if draw(st.booleans()):
        return tensor.laid_out(order, [(axis, 4) for axis in order[:2] if shape[axis] % 4 == 0])
    strides, reach = [0] * len(shape), 1
    for axis in order:
        strides[axis] = reach + draw(st.sampled_from([0, 0, 1, 5]))
        reach += (shape[axis] - 1) * strides[axis]
    return tensor.strided(strides)


CODES = st.builds(
    RandomCodes,
    key=st.tuples(WORDS, WORDS),
    low=WORDS,
    count=st.sampled_from([1, 2, 3, 256, 2049, 2**24, 2**24 + 1]),
    step=st.sampled_from([1, 2]),
    sign=st.sampled_from([0, 0x80, 1 << 31]),
    kept=st.sampled_from([ALWAYS, 9000]),
    rest=WORDS,
)


@pytest.fixture(scope="module")
def device(harness):
    probe_generator(harness.device)
    assert harness.device.generator
    return harness.device


@settings(max_examples=150, deadline=None)
@given(tensors(), CODES)
def test_the_device_lays_out_what_the_host_would(device, tensor, codes):
    assert can_lay_out(tensor)
    values = Generated(tensor, codes)
    memory = Memory({"x": tensor}, {"x": values}, device.facts.alignment)
    device.execute(Plan(()), buffers := device.upload({"x": memory.described("x", values)}))
    assert buffers.read_back()["x"].tobytes() == memory.host_images["x"].window.tobytes()
    assert not buffers.changes


def test_the_numbers_are_those_of_the_definition():
    def code(place):
        bits = (place * 0x9E3779B1 + 5) % 2**32
        bits = (bits ^ bits >> 16) * 0x21F0AAAD % 2**32 ^ 7
        bits = (bits ^ bits >> 15) * 0x735A2D97 % 2**32
        return 100 + ((bits ^ bits >> 15) * 1000 >> 32)

    tensor = Tensor.numbered(Role.INPUT, DataType.U16, (3, 2**30 + 1))
    values = Generated(tensor, RandomCodes((5, 7), 100, 1000))
    assert values[2, -3:].tolist() == [code(3 * (2**30 + 1) - back) for back in (3, 2, 1)]


def test_a_block_is_that_part_of_the_whole(monkeypatch):
    tensor = Tensor.numbered(Role.INPUT, DataType.S8, (5, 10, 700)).laid_out((2, 0, 1), [(1, 4)])
    whole = np.asarray(Generated(tensor, codes := RandomCodes((1, 2), 0, 256)))
    monkeypatch.setattr(generated, "_MOST_KEPT", 0)
    for index in [(1,), (slice(1, 4), 9), (slice(None), slice(3, 9), slice(690, 800)), (slice(0, 0),)]:
        assert np.array_equal(Generated(tensor, codes)[index], whole[index])


@pytest.mark.parametrize("dtype", ["f32", "f16", "bf16", "f8_e4m3"])
def test_floats_have_either_sign_and_their_whole_mantissa(dtype):
    [case] = cases_of(f"{LARGE} ".replace("--matmul", f"--matmul --dt={dtype}:{dtype}:f32"))
    source = data_sets(case.operation(), case.id).random[0]["src"]
    assert isinstance(source, Generated)
    values, digits = np.asarray(source, np.float64), {"f32": 23, "f16": 10, "bf16": 7, "f8_e4m3": 3}[dtype]
    assert np.abs(values).max() <= 4 * np.abs(values).min()
    last_bits = np.frexp(values)[0] * 2 ** (digits + 1) % 2
    neighbours = np.corrcoef(values[1:].ravel(), values[:-1].ravel())[0, 1]
    assert [np.mean(values > 0), last_bits.mean(), 0.5 + neighbours] == pytest.approx([0.5] * 3, abs=0.02)


def test_the_first_version_of_the_data_is_what_the_release_drew():
    [case] = cases_of(LARGE)
    source = data_sets(case.operation(), case.id, version=1).random[0]["src"]
    assert source.view(np.uint32)[[0, -1], [0, -1]].tolist() == [3204719250, 3209161525]


FAULTS = {
    f"{STORE} if (m + n == 0) dst[M * N + 3] = 1;": "1 elements written outside the buffer, past the end",
    f"{STORE} if (m + n == 0) dst[-2] = dst[-1] = 1;": "2 elements written outside the buffer, before",
    f"{STORE} if (m + n == 0) ((__global float *)src)[M * K - 1] = 9;": "src: the input was changed, in 1 ",
    f"if (m != 7) {STORE}": "elements never written, the first at [M 7, N 0]",
}


@pytest.mark.parametrize("is_protected", [True, False])
@pytest.mark.parametrize("fault", FAULTS)
def test_the_device_finds_what_the_host_would(harness, tmp_path, fault, is_protected):
    [case], messages = cases_of(LARGE), []
    context = read_context([write_pack(tmp_path / "pack", (STORE, fault))], "mine")
    for has_generator in (True, False):
        own = harness.fresh().with_context(context)
        own.device.can_protect &= is_protected
        own.device.may_try_generator = has_generator
        messages.append(case.run(own).message)
        assert bool(own.device.generator) == has_generator
    assert FAULTS[fault] in messages[0] and messages[0] == messages[1]


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("0x735A2D97u", "0x735A2D95u"), ("atomic_inc(changes);", ""), ("lay_out(", "lay out(")],
)
def test_a_unit_that_fails_the_probe_gets_the_same_bits_from_the_host(harness, right, wrong):
    [case], usual = cases_of(LARGE), harness.with_context(Context())
    [finding] = usual.run_with_fault([case], right, wrong)
    assert finding.outcome is Outcome.PASS
    assert replace(finding, time_us=None) == replace(case.run(usual), time_us=None)
