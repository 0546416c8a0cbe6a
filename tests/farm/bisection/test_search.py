import itertools
import random

import pytest

from farm.bisection.judging import FailureJudge, Judgement, TimeJudge
from farm.bisection.search import Search
from farm.model.records import Attempt
from tests.support import records
from tests.support.histories import FAIL, PASS, TAIL, timed


def searched(parents, is_bad, skipped=()):
    search, steps = Search(parents), 0
    while revision := search.next():
        steps += 1
        mark = search.mark_bad if is_bad(revision) else search.mark_good
        (search.skip if revision in skipped else mark)(revision)
    return search.suspects, steps


def line(length):
    return {f"{n:02}": [f"{n - 1:02}"] for n in range(1, length)}


@pytest.mark.parametrize("first", line(64))
def test_any_of_64_commits_is_found_in_six_steps(first):
    suspects, steps = searched(line(64), lambda revision: revision >= first)
    assert (suspects, steps <= 6) == ([first], True)


def test_commits_that_hide_the_first_bad_one_are_all_named():
    assert searched(line(20), lambda revision: revision >= "09", {"03", "08", "09"})[0] == ["08", "09", "10"]


def test_a_commit_of_a_merged_branch_is_found():
    parents = {"a": ["good"], "x": ["good"], "y": ["x"], "z": ["y"], "b": ["a"], "merge": ["b", "z"]}
    assert searched(parents, {"y", "z", "merge"}.__contains__)[0] == ["y"]


def tries_of(findings):
    return lambda count: [Attempt(records.unit(), each) for each in itertools.islice(findings, count)]


def test_a_rare_failure_is_not_taken_for_a_pass_and_another_failure_is_skipped():
    chance = random.Random(0)
    rare = tries_of(TAIL if chance.random() < 0.05 else PASS for _ in itertools.count())
    judge = FailureJudge(rare(1), rare)
    assert {judge(rare).judgement for _ in range(100)} == {Judgement.BAD}
    assert judge(tries_of(itertools.repeat(PASS))).judgement is Judgement.GOOD
    assert judge(tries_of(itertools.repeat(FAIL))).judgement is Judgement.SKIPPED


@pytest.mark.parametrize(
    ("times", "judgement"),
    [([190] * 20 + [104], Judgement.GOOD), ([290], Judgement.BAD), ([110], Judgement.GOOD)],
)
def test_a_disturbed_time_is_taken_again(times, judgement):
    findings = (timed(k=time) for time in itertools.chain(times, itertools.repeat(times[-1])))
    assert TimeJudge(slow=300, fast=100)(tries_of(findings)).judgement is judgement
