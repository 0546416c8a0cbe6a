import os
import threading
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from kernels.runtime.buffers import GuardedBuffers
from kernels.runtime.device import Device
from suites.model.case import Outcome
from suites.model.context import Context
from tests.support.records import Waits
from workers.executor.channel import RunTrial, StartDevice
from workers.executor.executor import Executor
from workers.locks import device_lock
from workers.locks.device_lock import DeviceLock
from workers.locks.files import LockError
from workers.protocol import Trial


def test_timing_waits_for_other_cases_and_keeps_new_ones_out(location, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    waiting, order = Waits(), []
    timer, other = DeviceLock(location, waiting), DeviceLock(location, Waits())

    def time_alone():
        with timer.sharing(), timer.alone() as is_alone:
            order.append(("timing", is_alone))

    with other.sharing():
        (thread := threading.Thread(target=time_alone)).start()
        assert waiting.wait(60)
        order.append("first case")
    with other.sharing():
        order.append("next case")
    thread.join()
    assert order == ["first case", ("timing", True), "next case"]


def test_a_holder_that_never_lets_go_costs_a_note_and_not_the_run(location, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(device_lock, "WAIT_SECONDS", 0.05)
    with DeviceLock(location, Waits()).sharing(), DeviceLock(location, Waits()).alone() as is_alone:
        assert not is_alone


def test_a_gpu_is_held_for_launches_and_not_for_the_read_back(harness, location, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("os.environ", dict(os.environ))
    monkeypatch.setattr("workers.executor.executor._report_faults", lambda _: None)
    gpu, replies, is_free = replace(location, facts=replace(location.facts, kind="gpu")), [], {}
    monkeypatch.setattr("kernels.runtime.device.facts_of", lambda _: gpu.facts)
    executor = Executor(*[SimpleNamespace(send=replies.append)] * 2)
    executor.handle(StartDevice(gpu, str(tmp_path / "caches"), backtrace_fd=2, threads=1))

    def watch(owner, name):
        original = getattr(owner, name)

        def watched(*arguments):
            lock = device_lock.lock_file(f"{gpu.facts.model}.{gpu.index}.launches")
            is_free[name] = device_lock.try_lock(lock)
            os.close(lock)
            return original(*arguments)

        monkeypatch.setattr(owner, name, watched)

    watch(Device, "execute")
    watch(GuardedBuffers, "read_back")
    executor.handle(RunTrial(Trial(0, "benchdnn/current/matmul/f32/4x4:4x4"), Context(), 2))
    assert replies[-1].finding.outcome is Outcome.PASS
    assert is_free == {"execute": False, "read_back": True}


def test_a_lock_file_that_cannot_be_opened_is_an_error_that_names_it(location, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / "clfarm.cores.lock").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(LockError, match=f"{tmp_path}/clfarm.cores.lock: .*symbolic links"):
        DeviceLock(location, Waits())


def test_other_users_can_open_a_lock_file_whatever_the_umask(location, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    before = os.umask(0o077)
    try:
        DeviceLock(location, Waits())
    finally:
        os.umask(before)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o644}
