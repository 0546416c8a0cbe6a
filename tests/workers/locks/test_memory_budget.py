import threading

from tests.support.records import Waits
from workers.locks.memory_budget import MemoryBudget


def test_a_case_waits_until_its_memory_is_free(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    waits = Waits()
    first, small, large = (MemoryBudget("host", 1000 << 20, waits) for _ in range(3))
    first.take(400 << 20)
    small.take(300 << 20)
    assert not waits.is_set()
    assert (first.covers(400 << 20), first.covers(450 << 20)) == (True, False)

    taking = threading.Thread(target=large.take, args=[5000 << 20])
    taking.start()
    waits.wait()
    first.release()
    assert not large.covers(5000 << 20)
    small.release()
    taking.join()
    assert large.covers(5000 << 20)
