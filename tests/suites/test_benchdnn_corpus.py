"""Our expansion of real batches against benchdnn's own."""

import os
import re

import pytest

from kernels.errors import Invalid, Unimplemented
from suites.benchdnn.case import parse_id
from suites.benchdnn.reader import read_file
from suites.benchdnn.registry import DRIVERS
from suites.model.source import Reading
from tests.support.harness import cases_of

NAMES = sorted({name for name, _ in DRIVERS} - {"sdpa"})  # benchdnn runs that one only on a GPU.
LOGGED = ["rnn/test_lstm_ci", "rnn/test_gru_ci", *(f"{n}/test_{n}_smoke" for n in NAMES if n != "rnn")]
LONG = bool(os.environ.get("CLFARM_TEST_LONG"))


@pytest.mark.parametrize("driver", NAMES)
def test_every_batch_has_as_many_cases_as_benchdnn_lists(corpus, driver):
    rows = [
        line.split("\t")
        for path in corpus.glob("benchdnn/**/counts.tsv")
        for line in path.read_text().splitlines()
    ]
    theirs = {
        batch: int(count)
        for batch, count in rows
        if batch.startswith((f"current/{driver}/", f"more/{driver}/"))
        and (LONG or batch.endswith(("_ci", "_smoke")))
    }
    assert theirs
    assert {batch: read_file(corpus / "benchdnn" / batch, Reading()).count for batch in theirs} == theirs


@pytest.mark.long
@pytest.mark.parametrize("dialect", ["legacy", "current"])
def test_every_file_lists(corpus, dialect):
    files = [path for path in (corpus / "benchdnn" / dialect).rglob("*") if path.is_file()]
    files = [
        path for path in files if "shapes_grouped" not in path.name
    ]  # They need their includer's option.
    counts = {path.name: read_file(path, Reading(dialect=dialect)).count for path in files}
    assert any(counts.values())
    assert all(count for name, count in counts.items() if name.startswith("test_"))


@pytest.mark.long
def test_every_legacy_id_parses_back_into_its_case(corpus):
    batches = (corpus / "benchdnn/legacy").rglob("test_*")
    cases = [entry.case for path in batches for entry in read_file(path, Reading(dialect="legacy"))]
    assert [parse_id(case.id).id for case in cases] == [case.id for case in cases]
    assert all(case.resized(case.sizes()).descriptor == case.descriptor for case in cases)


def is_invalid(case):
    try:
        case.operation()
    except (Invalid, Unimplemented) as error:
        return isinstance(error, Invalid)
    return False


@pytest.mark.parametrize("batch", LOGGED)
def test_each_case_is_the_one_in_benchdnns_log(corpus, batch):
    [path] = corpus.glob(f"benchdnn/**/output/{batch.partition('/')[2]}.log")
    [source] = (each for folder in ("current", "more") for each in corpus.glob(f"benchdnn/{folder}/{batch}"))
    lines = re.findall(r"^\d+:.*__REPRO.*", path.read_text(), re.MULTILINE)
    ours = [entry.case for entry in read_file(source, Reading())]
    assert [case.id for case in ours] == [cases_of(line)[0].id for line in lines]
    assert [entry.case.id for entry in read_file(path, Reading())] == [case.id for case in ours]
    assert all(parse_id(case.id).id == case.id for case in ours)
    assert all(case.resized(case.sizes()).descriptor == case.descriptor for case in ours)
    assert [is_invalid(case) for case in ours] == ["Invalid case" in line for line in lines]
