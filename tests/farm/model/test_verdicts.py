import pytest

from farm.model.verdicts import exit_status, wants_another
from suites.model.case import Outcome
from tests.support.records import result


def of(text, **more):
    return result(*map(Outcome, text.split()), **more)


@pytest.mark.parametrize(
    ("attempts", "outcome", "verdict"),
    [
        ("pass", "pass", "ok"),
        ("unsupported", "unsupported", "ok"),
        ("invalid", "invalid", "ok"),
        ("unimplemented", "unimplemented", "new_failure"),
        ("fail fail", "fail", "new_failure"),
        ("fail crash", "fail", "new_failure"),
        ("fail unsupported", "fail", "new_failure"),
        ("timeout pass", "timeout", "flaky"),
        ("pass pass fail", "fail", "flaky"),
    ],
)
def test_verdicts(attempts, outcome, verdict):
    assert (of(attempts).finding.outcome, of(attempts).verdict) == (outcome, verdict)


def test_allowing_unimplemented_excuses_nothing_else():
    assert [of(text, allow=True).verdict for text in ("unimplemented", "error")] == ["ok", "new_failure"]


@pytest.mark.parametrize(
    ("attempts", "repeat", "retries", "again"),
    [
        ("pass", 1, 1, False),
        ("fail", 1, 1, True),
        ("fail", 1, 0, False),
        ("fail fail", 1, 1, False),
        ("fail pass", 1, 5, False),
        ("pass pass", 3, 1, True),
        ("invalid", 3, 1, False),
    ],
)
def test_retries_and_repeats(attempts, repeat, retries, again):
    assert wants_another(of(attempts).attempts, repeat, retries) is again


def test_green_needs_every_result_and_a_pass():
    statuses = [exit_status(*totals) for totals in ((0, 5, True), (1, 5, False), (0, 5, False), (0, 0, True))]
    assert statuses == [0, 1, 3, 3]
