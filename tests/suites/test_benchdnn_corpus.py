"""Our expansion of real batches against benchdnn's own."""

import re

import pytest

from kernels.errors import Invalid, Unimplemented
from suites.benchdnn.reader import read_file
from suites.benchdnn.registry import DRIVERS
from suites.source import Reading
from tests.support.bench import cases_of


@pytest.mark.parametrize("driver", sorted({name for name, _ in DRIVERS}))
def test_every_batch_has_as_many_cases_as_benchdnn_lists(corpus, driver):
    rows = [line.split("\t") for line in (corpus / "benchdnn/counts.tsv").read_text().splitlines()]
    theirs = {batch: int(count) for batch, count in rows[1:] if batch.startswith(f"current/{driver}/")}
    assert theirs
    assert {batch: read_file(corpus / "benchdnn" / batch, Reading()).count for batch in theirs} == theirs


def is_invalid(case):
    try:
        case.operation()
    except (Invalid, Unimplemented) as error:
        return isinstance(error, Invalid)
    return False


@pytest.mark.parametrize("batch", ["rnn/test_lstm_ci", "rnn/test_gru_ci", "matmul/test_matmul_smoke"])
def test_each_case_is_the_one_in_benchdnns_log(corpus, batch):
    log = (corpus / "benchdnn/output" / f"{batch.partition('/')[2]}.log").read_text()
    lines = re.findall(r"^\d+:.*__REPRO.*", log, re.MULTILINE)
    ours = [entry.case for entry in read_file(corpus / "benchdnn/current" / batch, Reading())]
    assert [case.id for case in ours] == [cases_of(line)[0].id for line in lines]
    assert all(is_invalid(case) for case, line in zip(ours, lines, strict=True) if "Invalid case" in line)
    assert not any(is_invalid(case) for case, line in zip(ours, lines, strict=True) if "PASSED" in line)
