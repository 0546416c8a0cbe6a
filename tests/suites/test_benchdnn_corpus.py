"""Our expansion of real batches against benchdnn's own."""

import os
import re

import pytest

from kernels.errors import Invalid, Unimplemented
from suites.benchdnn.case import parse_id
from suites.benchdnn.reader import read_file
from suites.benchdnn.registry import DRIVERS
from suites.source import Reading
from tests.support.bench import cases_of

NAMES = sorted({name for name, _ in DRIVERS})
LOGGED = ["rnn/test_lstm_ci", "rnn/test_gru_ci", *(f"{n}/test_{n}_smoke" for n in NAMES if n != "rnn")]
LONG = bool(os.environ.get("CLFARM_TEST_LONG"))


@pytest.mark.parametrize("driver", NAMES)
def test_every_batch_has_as_many_cases_as_benchdnn_lists(corpus, driver):
    rows = [line.split("\t") for line in (corpus / "benchdnn/counts.tsv").read_text().splitlines()]
    theirs = {
        batch: int(count)
        for batch, count in rows[1:]
        if batch.startswith(f"current/{driver}/") and (LONG or batch.endswith(("_ci", "_smoke")))
    }
    assert theirs
    assert {batch: read_file(corpus / "benchdnn" / batch, Reading()).count for batch in theirs} == theirs


@pytest.mark.skipif(not LONG, reason="CLFARM_TEST_LONG is not set")
def test_every_legacy_batch_lists(corpus):
    files = [path for path in (corpus / "benchdnn/legacy").rglob("*") if path.is_file()]
    assert files
    assert all(read_file(path, Reading(dialect="legacy")).count for path in files)
    assert all(read_file(path, Reading()).count for path in files)


def is_invalid(case):
    try:
        case.operation()
    except (Invalid, Unimplemented) as error:
        return isinstance(error, Invalid)
    return False


@pytest.mark.parametrize("batch", LOGGED)
def test_each_case_is_the_one_in_benchdnns_log(corpus, batch):
    log = (corpus / "benchdnn/output" / f"{batch.partition('/')[2]}.log").read_text()
    lines = re.findall(r"^\d+:.*__REPRO.*", log, re.MULTILINE)
    ours = [entry.case for entry in read_file(corpus / "benchdnn/current" / batch, Reading())]
    assert [case.id for case in ours] == [cases_of(line)[0].id for line in lines]
    assert all(parse_id(case.id).id == case.id for case in ours)
    assert all(case.resized(case.sizes()).descriptor == case.descriptor for case in ours)
    if "/rnn/" in ours[0].id or "/matmul/" in ours[0].id:
        assert [is_invalid(case) for case in ours] == ["Invalid case" in line for line in lines]
