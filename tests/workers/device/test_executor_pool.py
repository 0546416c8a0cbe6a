import threading
from contextlib import ExitStack
from types import SimpleNamespace

from workers.device.executor_pool import ExecutorPool


def test_an_executor_is_started_only_for_a_batch_that_is_wide_enough():
    slots, given = ExecutorPool(3, lambda: SimpleNamespace(has_executor=False)), []

    def narrow():
        with slots.acquire(1) as slot:
            given.append(slot)

    waiter = threading.Thread(target=narrow)
    with ExitStack() as stack:
        first = stack.enter_context(slots.acquire(1))
        waiter.start()
        assert stack.enter_context(slots.acquire(2)) is slots.all[1]
        assert stack.enter_context(slots.acquire(3)) is slots.all[2]
        assert not given
    waiter.join()
    assert given == [first]
