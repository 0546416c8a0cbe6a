import pytest

from farm.model.records import PlannedCase, Target
from farm.scheduler.backlog import Backlog, Pace, Throughput
from farm.scheduler.estimates import estimate


def backlog(total):
    cases = [PlannedCase(number, f"case{number}", "s") for number in range(total)]
    return Backlog(Target(0, "any"), total, lambda first, count: cases[first : first + count])


def test_every_case_is_taken_once_in_order():
    work = backlog(2500)
    taken = [job.case.number for _ in range(10) for job in work.take("a", 333)]
    assert taken == list(range(2500))


def test_a_retry_waits_for_its_unit_unless_that_has_gone():
    work = backlog(1)
    [job] = work.take("a", 5)
    job.unit = "a"
    work.put_back([job])
    assert work.take("b", 5) == []
    work.unpin({"b"})
    assert work.take("b", 5) == [job]


def test_a_job_that_may_kill_workers_travels_alone():
    work = backlog(4)
    jobs = work.take("a", 2)
    for job in jobs:
        job.losses = 2
    work.put_back(jobs)
    assert [len(work.take("a", 5)) for _ in range(3)] == [1, 1, 2]


def test_a_slow_unit_gets_no_case_that_would_outlast_the_run_unless_its_twins_are_stuck():
    slow, quick = Pace(1.0, trials=9, last_report=10.0), Pace(0.1, trials=9, last_report=10.0)
    field = Throughput.of([slow, quick, quick], now=10.1)
    assert [field.outruns(slow, 1, unsent) for unsent in (100, 10)] == [False, True]
    assert not field.outruns(quick, 10, unsent=1)
    assert not field.outruns(slow, 1, unsent=0)  # What is left is its own retries.
    assert not Throughput.of([slow, quick, quick], now=11.0).outruns(slow, 1, unsent=10)


def test_the_last_batches_of_a_large_farm_outlast_their_sending():
    pace = Pace()
    for _ in range(1000):
        pace.note(1 / 256)
    assert [pace.batch_size(unsent, units=500) for unsent in (10**6, 1000, 7)] == [256, 128, 7]


def test_a_backlog_holds_no_case_before_it_is_asked_for():
    asked = []

    def page(first, count):
        asked.append((first, count))
        return [PlannedCase(number, "case", "s") for number in range(first, first + count)]

    work = Backlog(Target(0, "any"), 10**6, page)
    work.put_back(work.take("a", 4)[:1])
    work.take("a", 10)
    assert asked == [(0, 4), (4, 9)]


def test_a_batch_is_a_second_of_work_and_shrinks_near_the_end():
    pace = Pace()
    for _ in range(100):
        pace.note(1 / 64)
    assert [pace.batch_size(unsent, units=2) for unsent in (10_000, 40, 1)] == [64, 10, 1]


def products(*sizes, data=None):
    ids = [f"benchdnn/current/matmul/f32/{size}x{size}:{size}x1" for size in sizes]
    cases = [PlannedCase(number, case_id, "s", data=data) for number, case_id in enumerate(ids)]
    return Backlog(Target(0, "any"), len(cases), lambda first, count: cases[first : first + count])


def batches(work, executors):
    taken = []
    while work.unsent:
        work.bring_large_forward(executors)
        taken.append([job.case.number for job in work.take("a", 50)])
    return taken


def test_the_largest_cases_go_first_and_alone_and_the_rest_in_order():
    work = products(8, 6000, 9, 100, 9000, 10)
    assert batches(work, 4) == [[4], [1], [0, 2, 3, 5]]
    assert Pace().widened(6, 4, work.large_seconds) == 4


def test_a_middling_case_does_not_wait_for_the_end_beside_a_huge_one():
    assert batches(products(8, 9, 2000, 9000), 2) == [[3], [2], [0, 1]]


def test_the_order_stays_for_one_executor_and_for_cases_that_are_all_small_or_all_alike():
    assert batches(products(8, 9000, 9), 1) == [[0, 1, 2]]
    assert batches(products(8, 900, 9), 4) == [[0, 1, 2]]
    assert batches(products(*[9000] * 40), 2) == [list(range(40))]


def test_only_the_last_cases_of_a_long_run_are_reordered():
    taken = batches(products(*[8] * 990, 9000, *[8] * 9), 2)
    assert taken[15:18] == [list(range(750, 800)), [990], list(range(800, 850))]
    assert sorted(number for batch in taken for number in batch) == list(range(1000))


def test_cases_with_data_are_not_read_ahead():
    work = products(*[8] * 150, 9000, data=b"spec")
    assert [number for batch in batches(work, 2) for number in batch] == list(range(151))
    assert not work.large_seconds


@pytest.mark.parametrize("case_id", ["case0", "nnapi/add", "benchdnn/current/matmul/f32/4x5:6x7"])
def test_a_case_that_cannot_be_sized_counts_as_small(case_id):
    assert estimate(case_id) == 0
