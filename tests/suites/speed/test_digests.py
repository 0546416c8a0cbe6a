"""Bits that have passed need no reference again, and no others get past it."""

from unittest import mock

import pytest
from msgspec.structs import replace

from suites.catalog import open_source, parse_case
from suites.checking import hashing
from suites.checking.accuracy import of_profile
from suites.checking.comparison import DeviceChecker
from suites.model.case import Outcome
from suites.model.context import Context
from suites.model.digests import VerifiedDigests
from suites.model.source import Reading
from suites.nnapi.model import decode_test
from tests.support.harness import cases_of
from tests.support.kernel_tests import findings_of, write_test
from tests.support.packs import STORE, read_context, write_pack

[MATMUL] = cases_of("--matmul 9x70:70x11")
SUMS = """
    __kernel void total(__global const float *x, __global float *y, int n)
    {
        ushort bits = 0;
        for (int i = 0; i < n; i++)
            vstore_half(vload_half(0, (half *)&bits) + x[get_global_id(0) * n + i], 0, (half *)&bits);
        y[get_global_id(0)] = vload_half(0, (half *)&bits);
    }
"""
TEST = """
    def test_total(t):
        x, y = t.input(40, 16), t.output(40)
        t.kernel("k.cl:total")((40,), None, x, y, 16)
        t.expect(y, x.sum(1), sums=SUMS)
"""


@pytest.fixture
def stored(harness):
    """A harness that keeps what it verifies. Calling `again` starts its next run."""
    own = harness.with_context(Context())
    own.store = VerifiedDigests()

    def again():
        own.store = VerifiedDigests(
            [*own.store.new_entries(), *(b"".join(e) for e in own.store.known.items())]
        )
        return own

    own.again = again
    return own


@pytest.mark.parametrize("data", ["usual", "every"])
def test_known_bits_give_the_same_finding_without_a_reference(stored, data):
    cases = [entry.case for source in open_source("smoke", Reading()) for entry in source][::6]
    stored.context = Context(data=data)
    first = [case.run(stored) for case in cases]
    with mock.patch.object(DeviceChecker, "expect", side_effect=AssertionError):
        second = [case.run(stored.again()) for case in cases]
    assert {finding.checked for finding in first} == {"reference"}
    assert [replace(f, time_us=None) for f in second] == [
        replace(f, time_us=None, checked="digest") for f in first
    ]
    assert len({finding.digest for finding in first}) == len(cases) and len(first[0].digest) == 32


def test_the_digest_does_not_depend_on_the_hard_sets(stored):
    usual, every = (MATMUL.run(stored.with_context(Context(data=data))) for data in ("usual", "every"))
    assert usual.digest == every.digest and every.hard_sets


@pytest.mark.parametrize(
    ("store", "outcome"),
    [
        ("dst[m * N + n] = sum + (m == 8 && n == 10) * 0.01f;", Outcome.FAIL),
        (f"if (m + n) {STORE}", Outcome.FAIL),
        (f"{STORE} dst[M * N] = 0;", Outcome.FAIL),
        ("dst[m * N + n] = as_float(as_uint(sum) ^ (m + n == 0));", Outcome.PASS),
    ],
)
def test_a_kernel_that_changes_between_two_runs_is_checked_in_full(stored, tmp_path, store, outcome):
    stored.context = replace(read_context([write_pack(tmp_path / "pack")], "mine"), data="usual")
    before = MATMUL.run(stored)
    stored.context = replace(
        read_context([write_pack(tmp_path / "pack", (STORE, store))], "mine"), data="usual"
    )
    after = MATMUL.run(stored.again())
    assert (before.outcome, after.outcome, after.checked) == (Outcome.PASS, outcome, "reference")
    assert after.digest != before.digest and len(stored.store.new) == (outcome is Outcome.PASS)


def test_other_code_or_another_profile_checks_again(stored):
    MATMUL.run(stored)
    with of_profile(is_embedded=True):
        assert MATMUL.run(stored.again()).checked == "reference"
    with mock.patch.object(hashing, "judging_code", lambda: b"a later release"):
        assert MATMUL.run(stored.again()).checked == "reference"
    assert MATMUL.run(stored.again()).checked == "digest"


def test_changed_goldens_fail_although_the_bits_are_known(stored):
    [entry, *_] = (e for source in open_source("smoke", Reading()) for e in source if "squared" in e.case.id)
    assert entry.case.run(stored).outcome is Outcome.PASS
    test = decode_test(entry.data)
    output = test.graphs[0].outputs[0]
    feeds = [{**feed, output: [number + 1 for number in feed[output]]} for feed in test.feeds]
    changed = parse_case(entry.case.id, replace(test, feeds=feeds).encoded())
    assert changed.run(stored.again()).outcome is Outcome.FAIL


def test_bits_that_passed_with_half_sums_do_not_pass_without(stored, tmp_path, monkeypatch):
    """Nothing in the folder changes, so only the declaration tells the two apart."""
    path = write_test(tmp_path, SUMS, "\n    import os\n" + TEST.replace("SUMS", 'os.environ["SUMS"]'))
    outcomes = []
    for sums in ("f16", "f16", "f32"):
        monkeypatch.setenv("SUMS", sums)
        [finding] = findings_of(stored.again(), path)
        outcomes.append((finding.outcome, finding.checked))
    assert outcomes == [("pass", "reference"), ("pass", "digest"), ("fail", "reference")]


def test_a_tests_key_has_its_folder_and_the_facts_that_it_reads(stored, tmp_path, monkeypatch):
    def checked(test):
        return findings_of(stored.again(), write_test(tmp_path, SUMS, test))[0].checked

    blind = TEST.replace("SUMS", '"f16"')
    curious = TEST.replace("SUMS", '"f16" if t.device.compute_units else "f32"')
    assert [checked(blind), checked(curious)] == ["reference"] * 2
    monkeypatch.setattr(stored.device, "facts", replace(stored.device.facts, compute_units=999))
    assert [checked(blind), checked(curious)] == ["digest", "reference"]
    (tmp_path / "helper.py").write_text("SCALE = 2\n")
    assert checked(blind) == "reference"
