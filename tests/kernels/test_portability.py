"""What OpenCL lets a device or a compiler do differently, played on the device under test."""

import math
import re
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from msgspec.structs import replace

from kernels.descriptors.tensor import DataType
from kernels.errors import DriverError, Unsupported
from kernels.planning.plan import Launch, Program
from kernels.runtime import limits
from suites import catalog
from suites.checking.accuracy import of_profile
from suites.checking.approx import Approx
from suites.checking.storage import as_loaded
from tests.support.harness import cases_of
from tests.support.packs import read_context, write_pack
from tests.support.records import facts

# No 64-bit integers, and functions that are 3 ulp worse than the device's own.
EMBEDDED = """
#define __EMBEDDED_PROFILE__ 1
#undef cles_khr_int64
#define long no_long
#define ulong no_long
#define long2 no_long
float worse(const float y) { return isnormal(y) && y != 1.0f ? as_float(as_int(y) + 3) : y; }
""" + "".join(
    f"float worse_{name}(const float x) {{ return worse({name}(x)); }}\n"
    f"#undef {name}\n#define {name} worse_{name}\n"
    for name in ("sqrt", "rsqrt", "exp", "log", "log1p")
)


def built_in(suites, pattern):
    entries = (entry for suite in suites for source in catalog.BUILT_IN[suite]() for entry in source)
    return [entry.case for entry in entries if re.search(pattern, entry.case.id)]


def outcomes(cases, harness):
    def outcome(case):
        try:
            return case.run(harness).outcome.value
        except Unsupported as error:
            return str(error)

    return {case.id: outcome(case) for case in cases}


@pytest.fixture
def playing(harness):
    """Makes a harness whose device claims other facts."""

    def play(**claims):
        other = harness.fresh()
        other.device.facts = replace(other.device.facts, **claims)
        return other

    return play


@pytest.fixture
def embedded(playing):
    source = Program.source
    with mock.patch.object(Program, "source", lambda program: EMBEDDED + source(program)):
        yield playing(is_embedded=True, capabilities=frozenset())


def test_an_embedded_device_passes_or_says_what_it_lacks(embedded):
    pattern = (
        "layers/.*/nchw|elementwise/(exp|log|r?sqrt|logistic|elu|add)/|count|top_k/f32|uniform|resize/.*/u8"
    )
    with of_profile(is_embedded=True):
        found = outcomes(built_in(["layers", "operations"], pattern), embedded)
    lacking = {case for case, outcome in found.items() if "needs int64, which the device lacks" in outcome}
    assert lacking == {case for case in found if "resize" in case or "add/s32" in case} != set()
    assert "may flush to zero" in found.pop("layers/batch_norm/f16/ties/nchw")
    assert {outcome for case, outcome in found.items() if case not in lacking} == {"pass"}


def test_the_full_profile_does_not_allow_those_errors(embedded):
    assert set(outcomes(built_in(["operations"], "elementwise/rsqrt/f32"), embedded).values()) == {"fail"}


@pytest.mark.parametrize(("is_embedded", "bounds"), [(False, [0, 0]), (True, [2.0**-15, 0])])
def test_only_an_embedded_device_may_flush_a_subnormal_f16(is_embedded, bounds):
    with of_profile(is_embedded):
        x = as_loaded(Approx(np.array([2.0**-15, 2.0**-14])), DataType.F16)
    assert np.broadcast_to(x.error, 2).tolist() == bounds


def test_the_tuned_kernels_and_the_gemvs_run_without_the_optimiser(harness):
    by_kernel = {}
    for case in built_in(["operations", "selector"], "/kernel=(matmul_.*SPLITS=1|lstm_gemv_local)|b1i63h3$"):
        by_kernel.setdefault(case.suite, case)
    unoptimised = harness.with_context(read_context([], None, "-cl-opt-disable"))
    assert list(outcomes(by_kernel.values(), unoptimised).values()) == ["pass"] * 7


def test_no_kernel_uses_a_reserved_word():
    folder = Path(limits.__file__).parents[1]
    code = "".join(
        re.sub("//.*", "", path.read_text()) for path in (*folder.rglob("*.cl"), *folder.rglob("*.h"))
    )
    assert "__kernel" in code
    assert (
        re.findall(r"\b(?:quad\d*|bool\d+|complex|imaginary|uniform|pipe|long long|long double)\b", code)
        == []
    )


def test_a_long_launch_on_a_gpu_runs_in_pieces_that_give_the_same_result(playing, monkeypatch):
    monkeypatch.setattr(limits, "_FLOPS_FOR_A_UNIT", 1000)
    monkeypatch.setattr(limits, "_ITEMS_FOR_A_UNIT", 32)
    counts, gpu = Counter(), playing(kind="gpu", compute_units=1)

    def counted(launch, device):
        counts[launch.entry] = max(counts[launch.entry], len(parts := limits.pieces(launch, device)))
        return parts

    commands = (
        "--matmul 9x20:20x31 70x3x20:70x20x3",
        "--conv ic3ih19oc33kh3",
        "--pool --dir=BWD_D ic9ih11kh3",
    )
    cases = [case for command in (*commands, "--rnn mb70sic130") for case in cases_of(command)]
    with mock.patch("kernels.runtime.device.pieces", counted):
        assert set(outcomes(cases, gpu).values()) == {"pass"}
    split = {entry for entry, count in counts.items() if count > 1}
    assert split == {"matmul_general", "contract", "pool", "unpool", "gemm"}


@pytest.mark.parametrize(
    ("kind", "flops", "count"), [("gpu", 2**36, 64), ("gpu", 2**30, 0), ("cpu", 2**36, 0)]
)
def test_only_a_launch_that_may_take_seconds_on_a_gpu_is_split(kind, flops, count):
    launch = Launch.over(2**20, Program(()), "entry", flops=flops)
    parts = limits.pieces(launch, facts(kind=kind, compute_units=4))
    assert len(parts) == count
    assert sum(math.prod(size) for _, size in parts) == (2**20 if count else 0)


@pytest.mark.parametrize(
    ("declared", "given", "message"),
    [
        ("float K", "K", "parameter 6 of mine is `float K`, and gets an int; write 1.0"),
        ("int K", "K * 1.0", "parameter 6 of mine is `int K`, and gets a float"),
        ("long K", "src", "parameter 6 of mine is `long K`, and gets a buffer"),
        ("int K, __global float *more", 'K", "K', r"parameter 7 of mine is `float\* more`, and gets an int"),
        ("int K, __local float *room", 'K", "src', r"is `__local float\* room`, and gets a buffer"),
        ("int K, __read_only image2d_t picture", 'K", "src', "is `image2d_t picture`, and gets a buffer"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_an_error_that_names_its_parameter(
    harness, tmp_path, declared, given, message
):
    pack = write_pack(
        tmp_path, ("int K)", f"{declared})"), args=f'["src", "wei", "dst", "M", "N", "{given}"]'
    )
    if declared == "float K":
        (pack / "mine.cl").write_text((pack / "mine.cl").read_text().replace("m * K", "m * (int)K"))
    [case] = cases_of("--matmul 2x3:3x4")
    for _ in range(2):  # The second may find the program in a cache.
        with pytest.raises(DriverError, match=message):
            case.run(harness.fresh().with_context(read_context([pack], None)))


def test_a_type_of_the_users_own_is_taken_on_trust(harness, tmp_path):
    pack = write_pack(tmp_path, ("int K)", "count K)"))
    (pack / "mine.cl").write_text("typedef int count;\n" + (pack / "mine.cl").read_text())
    found = outcomes(cases_of("--matmul 2x3:3x4"), harness.with_context(read_context([pack], "mine")))
    assert list(found.values()) == ["pass"]
