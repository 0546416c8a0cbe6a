import threading
from contextlib import ExitStack
from types import SimpleNamespace

from workers.bays import Bays


def test_an_executor_is_started_only_for_a_batch_that_is_wide_enough():
    bays, given = Bays(3, lambda: SimpleNamespace(has_executor=False)), []

    def narrow():
        with bays.one(1) as bay:
            given.append(bay)

    waiter = threading.Thread(target=narrow)
    with ExitStack() as stack:
        first = stack.enter_context(bays.one(1))
        waiter.start()
        assert stack.enter_context(bays.one(2)) is bays.all[1]
        assert stack.enter_context(bays.one(3)) is bays.all[2]
        assert not given
    waiter.join()
    assert given == [first]
