"""Oversized plans, expectations, skip lists and worker configurations."""

import pytest

from farm.config.expectations import read_expectations
from farm.config.plans import plan_of
from farm.config.worker_config import read_config
from farm.scheduler import workload
from kernels.errors import InputError
from suites.model.skips import read_skips

PART = '[[run]]\nsources = ["smoke"]\n'


def read_plan(path):
    return plan_of({"sources": [str(path)]})


def read_folder(path):
    return read_expectations(path.parent)


@pytest.mark.parametrize(
    ("read", "name", "start", "piece", "times", "words"),
    [
        (read_plan, "p.toml", "", PART, 200_000, "larger than 2 MB, the limit for a plan"),
        (read_plan, "p.toml", "", PART, 1001, "1,001 [[run]] tables, past the limit of 1,000"),
        (
            read_plan,
            "p.toml",
            f"sources = {['smoke'] * 11}\n",
            "[[run]]\n",
            1000,
            "sources has 11,000 entries",
        ),
        (read_plan, "p.toml", f"case = {['c'] * 101}\n", "[[run]]\n", 1000, "past the limit of 100,000"),
        (read_plan, "p.toml", "", "a.", 900_000, "a dotted key is past the limit of 100 parts"),
        (read_config, "w.toml", "", "# a comment\n", 100_000, "1 MB, the limit for a worker's configuration"),
        (read_folder, "all-fails.txt", "", "x" * 1024, 33 * 1024, "baselines are past the limit of 32 MB"),
        (read_folder, "all-fails.txt", "", "a,Fail\n", 300_001, "past the limit of 300,000 lines"),
        (read_folder, "all-skips.txt", "", "a\n", 50_001, "skip lists are past the limit of 50,000 lines"),
        (read_folder, "all-flakes.txt", "", "empty.txt\n", 2000, "past the limit of 2,000 files"),
        (read_skips, "list", "", "a:", 100_001, "more than 100,000 patterns"),
        (read_skips, "list", "", "a" * 1024, 4097, "4 MB, the limit for a skip list"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_too_large_a_file_is_refused_with_its_limit(tmp_path, read, name, start, piece, times, words):
    (tmp_path / "empty.txt").touch()
    (tmp_path / name).write_text(start + piece * times)
    with pytest.raises(InputError) as caught:
        read(tmp_path / name)
    assert words in str(caught.value)


def test_a_plan_at_the_limit_is_read(tmp_path):
    (tmp_path / "p.toml").write_text(PART * 1000)
    assert len(read_plan(tmp_path / "p.toml").parts) == 1000


def test_the_limit_on_cases_holds_for_all_parts_together(tmp_path, monkeypatch):
    monkeypatch.setattr(workload, "MOST_CASES", 5)
    (tmp_path / "p.toml").write_text('[[run]]\nbenchdnn = "--matmul 1x2:2x1 1x3:3x1"\n' * 3)
    parts = read_plan(tmp_path / "p.toml").parts
    assert len(workload.workloads_of(parts[:2])) == 2
    with pytest.raises(InputError, match="all parts have more cases than the limit of 5"):
        workload.workloads_of(parts)
