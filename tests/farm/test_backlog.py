from farm.backlog import Backlog, Field, Pace
from farm.records import PlannedCase, Target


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
    slow, quick = Pace(1.0, trials=9, heard=10.0), Pace(0.1, trials=9, heard=10.0)
    field = Field.of([slow, quick, quick], now=10.1)
    assert [field.outruns(slow, 1, unsent) for unsent in (100, 10)] == [False, True]
    assert not field.outruns(quick, 10, unsent=1)
    assert not field.outruns(slow, 1, unsent=0)  # What is left is its own retries.
    assert not Field.of([slow, quick, quick], now=11.0).outruns(slow, 1, unsent=10)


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
