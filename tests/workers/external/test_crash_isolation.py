"""A unit's programs, without a farm around them."""

import hashlib
import time
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from kernels.errors import ProgramUnusable
from suites.model.context import Context
from suites.programs.program import ExternalProgram, ProgramKind
from tests.support import records
from tests.support.programs import gtest_binary
from workers.external import crash_isolation, program_runner
from workers.progress import Progress
from workers.protocol import Trial, TrialBatch


@pytest.fixture
def ask(location, caches, tmp_path, monkeypatch):
    def reports(*names, is_late=False, command=None, build=(), program_name="p", **fields):
        words = command or (str(gtest_binary(caches)),)
        program = ExternalProgram(
            name="p", kind=ProgramKind.GTEST, command=words, folder=str(tmp_path), build=build
        )
        unit = replace(records.unit(), programs=(("p", ProgramKind.GTEST),))
        own = program_runner.ProgramRunner([program], unit, location, tmp_path, Progress())
        trials = tuple(Trial(number, f"gtest/p/{name}") for number, name in enumerate(names))
        batch = TrialBatch(run="r", number=0, trials=trials, context="", **fields)
        seen, deadline = [], time.monotonic() + 600
        for report in own.reports(batch, Context(program=program_name), lambda report: report, deadline):
            seen.append(report)
            if is_late:  # From its first report on.
                monkeypatch.setattr(crash_isolation, "time", SimpleNamespace(monotonic=lambda: deadline + 1))
        return sorted(seen, key=lambda report: report.trial)

    return reports


def test_a_crash_that_needs_company_is_not_hidden_by_another(ask):
    reports = ask("Order.Spoils", "Order.Suffers", "Order.FallsAnyway")
    assert [report.finding.outcome for report in reports] == ["pass", "crash", "crash"]
    assert ["only among" in report.finding.message for report in reports] == [False, True, False]
    assert "Order.Spoils:Order.Suffers" in reports[1].evidence.command


def test_a_process_that_takes_too_long_gives_back_the_cases_that_it_has_not_begun(ask, monkeypatch):
    monkeypatch.setattr(crash_isolation, "_CUT_SECONDS", -1e9)
    # A pipe holds less than the first one prints, so the others cannot have begun.
    reports = ask("Odd.Floods", *(f"Net/NetConv.Size/{number}" for number in range(40)), is_late=True)
    assert [(report.trial, report.finding.outcome) for report in reports] == [(0, "fail")]


def test_a_long_list_comes_in_pages(ask, monkeypatch):
    [whole, end] = ask(listing=True)
    monkeypatch.setattr(program_runner, "_PAGE_CHARACTERS", 500)
    pages = ask(listing=True)
    assert len(pages) > 5
    assert (sum((page.tests for page in pages), ()), pages[-1].tests, end.tests) == (whole.tests, (), ())


def test_a_batch_can_only_pick_among_the_owners_names(ask):
    with pytest.raises(ProgramUnusable, match="no program named /bin/true, only p"):
        ask("A.B", command=("true",), program_name="/bin/true")


def test_a_program_that_is_no_gtest_passes_nothing(ask):
    with pytest.raises(ProgramUnusable, match="listed no tests"):
        ask(listing=True, command=("true",))
    with pytest.raises(ProgramUnusable, match="even with no case to run"):
        ask("A.B", "A.C", command=("true",))


def test_the_hash_covers_the_library_under_test(ask, caches, tmp_path):
    (library := tmp_path / "libnn.so").write_bytes(b"code")
    hashes = "".join(
        f"{hashlib.sha256(f.read_bytes()).hexdigest()}\n" for f in (gtest_binary(caches), library)
    )
    [report] = ask("Odd.Passes", build=(str(library),))
    assert report.finding.build == hashlib.sha256(hashes.encode()).hexdigest()
