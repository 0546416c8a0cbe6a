import threading

from workers import turns
from workers.turns import Turns


def test_timing_waits_for_other_cases_and_keeps_new_ones_out(socket, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    waiting, order = threading.Event(), []
    timer, other = Turns(socket, waiting.set), Turns(socket, lambda: None)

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


def test_a_holder_that_never_lets_go_costs_a_note_and_not_the_run(socket, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 0.05)
    with Turns(socket, lambda: None).sharing(), Turns(socket, lambda: None).alone() as is_alone:
        assert not is_alone
