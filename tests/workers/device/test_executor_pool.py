import threading
from contextlib import ExitStack

from workers.device.executor_pool import ExecutorPool


def test_an_executor_is_started_only_for_a_batch_that_is_wide_enough(location, tmp_path):
    pool, given = ExecutorPool(3, location, tmp_path), []

    def narrow():
        with pool.acquire(1) as slot:
            given.append(slot)

    waiter = threading.Thread(target=narrow)
    with ExitStack() as stack:
        first = stack.enter_context(pool.acquire(1))
        waiter.start()
        assert stack.enter_context(pool.acquire(2)) is pool.all[1]
        assert stack.enter_context(pool.acquire(3)) is pool.all[2]
        assert not given
    waiter.join()
    assert given == [first]
