"""The cases of users' programs, and what is made of their output."""

import re
from collections import Counter

import pytest

from kernels.errors import ProgramUnusable
from suites.benchdnn.reader import read_command
from suites.model.case import Outcome
from suites.model.source import Reading
from suites.programs import batches
from suites.programs.benchdnn_log import BenchdnnTranscript
from suites.programs.benchdnn_timing import TimingTranscript
from suites.programs.kinds import gtest
from suites.programs.messages import signature, with_output
from tests.support.programs import cases_of


def cases_in(command, **reading):
    return [
        entry.case for entry in read_command(command, Reading(expand=batches.ProgramExpansion, **reading))
    ]


def findings_of(cases, output, status=0, perf=False):
    transcript = (TimingTranscript if perf else BenchdnnTranscript)(cases[0].driver, cases)
    for start in range(0, len(output), 997):  # A pipe does not keep to lines.
        transcript.feed(output[start : start + 997].encode())
    transcript.finish()
    return transcript.findings(status), transcript


def test_every_recorded_line_is_read_to_its_case_and_outcome(corpus):
    meanings = {
        "PASSED": Outcome.PASS,
        "MISTRUSTED": Outcome.SKIPPED,
        "SKIPPED (Invalid case)": Outcome.INVALID,
        "SKIPPED (Case not supported)": Outcome.UNSUPPORTED,
        "SKIPPED (Data type not supported)": Outcome.UNSUPPORTED,
    }
    logs = sorted((corpus / "benchdnn/output").glob("*.log"))
    assert logs
    for log in logs:
        text = log.read_text()
        cases = cases_of(next((corpus / "benchdnn/current").glob(f"*/{log.stem}")))
        findings, transcript = findings_of(cases, text)
        said = [line.partition(":")[2] for line in text.splitlines() if "__REPRO" in line]
        assert [each.outcome for each in findings.values()] == [
            meanings[re.sub(r" \(\d+ ms.*", "", line)] for line in said
        ]
        counts = Counter(each.outcome for each in findings.values())
        assert f"tests:{len(cases)} passed:{counts[Outcome.PASS]} " in text
        # What benchdnn printed, and what it would be sent, are both the same list of cases.
        driver, repros = (
            f"--{cases[0].driver.name}",
            (line.repro.split(" ", 1)[1] for line in transcript.lines),
        )
        for command in (f"{driver} {' --reset '.join(repros)}", " ".join(transcript.invocation.arguments)):
            assert [case.id for case in cases_in(command)] == [case.id for case in cases]


@pytest.mark.parametrize(
    ("line", "status", "outcome"),
    [
        ("PASSED", 0, "pass"),
        ("FAILED (errors:3 total:40)", 1, "fail"),
        ("UNTESTED_FAILED (2 ms)", 1, "error"),
        ("UNIMPLEMENTED", 0, "unimplemented"),
        ("INVALID_ARGUMENTS (0 ms)", 1, "error"),
        ("SKIPPED (Skip-impl option hit) (0 ms)", 0, "skipped"),
        ("SKIPPED (INVALID_CASE)", 0, "invalid"),
        ("SKIPPED (Not enough RAM) (0 ms)", 0, "unsupported"),
        ("LISTED (0 ms)", 0, "error"),
        ("EXECUTED (0 ms)", 0, "error"),
    ],
)
def test_each_status_of_benchdnn(line, status, outcome):
    result = f"0:{line} __REPRO: x\r\n"
    findings, _ = findings_of(cases_in("--lrn ic1"), result * 2 + "tests:1 passed:0\n", status)
    assert findings[0].outcome == outcome


def test_benchdnn_settles_nothing_unless_its_lines_total_and_status_agree():
    two, first = cases_in("--lrn ic1 ic2"), "0:PASSED __REPRO: x\n"
    whole = first + "1:PASSED __REPRO: y\ntests:2 passed:2\n"
    assert len(findings_of(two, whole)[0]) == 2
    assert findings_of(two, whole, status=1)[0] is None
    assert findings_of(two, first)[0] is None
    assert findings_of(two, first + "tests:1 passed:1\n")[0] == {}
    assert findings_of(two[:1], first + "0:FAILED __REPRO: x\ntests:1 passed:0\n")[0][0].outcome == "error"


def test_an_engine_without_a_device_is_no_fault_of_a_case():
    output = "Error: Function 'engine_t' at (engine.cpp:82) returned 'invalid_arguments'\n"
    with pytest.raises(ProgramUnusable, match="does not get the device"):
        findings_of(cases_in("--lrn ic1"), output, status=2)


def test_a_real_perf_log_gives_each_case_its_line(corpus):
    output = (corpus / "programs/benchdnn-perf.txt").read_text().partition("FIVE_CASES\n")[2]
    findings = findings_of(cases_in("--lrn ic1 ic2 ic3 ic4 ic5"), output, perf=True)[0].values()
    assert [each.time_us and round(each.time_us, 1) for each in findings] == [15.9, 1.2, None, 2.0, None]


def test_a_perf_line_is_read_by_its_template_whatever_commas_its_problem_has():
    output = (
        "0:PASSED __REPRO: x\nOutput template: perf,%engine%,%impl%,%prb%,%Gops%,%-time%,%0time%\n"
        "perf,gpu,ocl:ref,--skip-impl=a,b ic1,1.5,2,3\ntests:1 passed:1\n"
    )
    finding = findings_of(cases_in("--lrn ic1"), output, perf=True)[0][0]
    assert (finding.kernel, finding.flops, finding.time_us) == ("ocl:ref", 1_500_000_000, 2000)


@pytest.mark.parametrize(
    ("command", "words", "sizes"),
    [
        ("--deconv --dt=f16 --mb=4 g2ic8ih5oc6oh7kh3_nup", '--dt=f16 mb4g2ic8ih5oc6oh7kh3_n"up"', "mb ic oc"),
        ("--gnorm --flags=CH g2ic4iw9eps1e-5", "--flags=CH g2ic4iw9eps1e-5", "ic iw"),
        ("--prelu --sdt=f32:bf16 2x16x3:1x16x1", "--sdt=f32:bf16 2x16x3:1x16x1", "d0 d1 d2"),
        ("--brgemm --bs=16 --ld=::64 8x32:32x48", "--ld=::64 --bs=16 8x32:32x48", "d0 d1 t1d1"),
        ("--matmul --impl=a,b --mem-check=0 2x3:3x4", "--impl=a,b --mem-check=0 2x3:3x4", "M N K"),
    ],
)
def test_any_driver_has_ids_that_parse_back_and_sizes_that_shrink(command, words, sizes):
    [case] = cases_in(command)
    assert (" ".join(case.words), set(case.sizes())) == (words, set(sizes.split()))
    assert batches.parse_id(case.id).words == case.words
    smaller = dict.fromkeys(case.sizes(), 2)
    assert batches.parse_id(case.resized(smaller).id).sizes().items() <= smaller.items()


def test_lists_multiply_and_reset_keeps_only_the_global_options():
    cases = cases_in("--shuffle --fast-ref=0 --skip-impl=ref --group=2,4 --axis=1,2 8x8x8 --reset 4x4")
    assert [" ".join(case.words) for case in cases[-2:]] == [
        "--fast-ref=0 --skip-impl=ref --group=4 --axis=2 8x8x8",
        "--fast-ref=0 4x4",
    ]
    assert (len(cases), len({case.process_key for case in cases})) == (5, 2)


@pytest.mark.parametrize(
    "tail",
    [
        "lrn/batch=list/ic1",
        "lrn/ic1/--batch=list",
        "lrn/--batch=list",
        "lrn/dt=f32%20--batch=list/ic1",
        "lrn/ic1/name=a%0A--batch=list",
        "matmul/f32/2x3:3x4/--buffer-prefix=dump",
        "matmul/f32/attr-post-ops=relu%20--batch=list/2x3:3x4",
        "graph/case=graph.json/1",
    ],
)
def test_a_case_cannot_name_a_file(tail):
    with pytest.raises(ValueError, match=r"cannot set|no setting|must read|white space|from files|post-ops"):
        _ = batches.parse_id(f"benchdnn/current/{tail}").words


def test_a_batch_cannot_name_a_file_either():
    [case] = cases_in("--deconv --buffer-prefix=dump ic1ih1oc1kh1")
    assert case.words == ["ic1ih1oc1kh1"]


def test_a_list_of_tests_is_read_past_the_programs_own_talk():
    output = (
        "Running main() from gtest_main.cc\nFound a device.\n  name: X\n"
        "Typed/0.  # TypeParam = std::map<int, float>\r\n  Adds\r\n"
        "Small/Conv.\n  Runs/0  # GetParam() = (1, 2)\n  DISABLED_Later/1  # GetParam() = <00>\n"
        "Leaked:\n  12 bytes\n"
    )
    assert gtest.listed_names(output) == ["Typed/0.Adds", "Small/Conv.Runs/0", "Small/Conv.DISABLED_Later/1"]


def test_an_old_gtest_has_no_skips_and_no_times_and_reports_what_its_filter_left_out(tmp_path):
    report = tmp_path / "report.xml"
    report.write_bytes(
        b'<?xml version="1.0" encoding="UTF-8"?><testsuites><testsuite name="A">'
        b'<testcase name="Good" status="run" time="0" classname="A" />'
        b'<testcase name="DISABLED_Bad" status="notrun" time="0" classname="A" />'
        b'<testcase name="\xe9" status="notrun" time="0" classname="A" /></testsuite></testsuites>'
    )
    cases = ["A.Good", "A.DISABLED_Bad", "A.Gone"]
    findings = gtest.GtestTranscript(cases, report).findings(0)
    assert [each.outcome for each in findings.values()] == ["pass", "skipped", "unimplemented"]


def test_failures_of_one_cause_have_one_signature():
    def failure(place, value):
        text = f"{place}\nExpected equality of these values:\n  got[{value}]\n"
        text += f"    Which is: {value}\n  at 0x{value}f"
        return signature(with_output(text + "\nother.cc:9\nFailed", f"seed {'x' * value}"))

    assert failure("/a/conv.cc:12", 3) == failure("pool.cc:7", 45)
    assert failure("a.cc:1", 3) == "Expected equality of these values: got[N] at N"
    assert signature("benchdnn says FAILED (errors:3 total:40)") == "benchdnn says FAILED (errors:N total:N)"
    assert signature("the program died of SIGSEGV") != signature("the program died of SIGABRT")
