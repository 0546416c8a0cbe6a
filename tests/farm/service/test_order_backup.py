import json

import pytest

from farm.local.diagnostics import check_farm
from farm.local.private_server import find_server, private_server
from farm.remote.orders import Order, Orders
from farm.remote.schedules import Schedule
from farm.service.order_backup import OrderBackup
from kernels.errors import FarmError
from workers.transport.server import Server

NIGHTLY, WEEKLY = (Schedule(name=n, plan="p.toml", cron="@daily", timezone="UTC") for n in ("night", "week"))


@pytest.fixture
def orders(server, tmp_path, monkeypatch):
    """They have been backed up."""
    monkeypatch.setenv("CLFARM_HOME", str(tmp_path))
    orders = Orders(server)
    orders.add_schedule(NIGHTLY, 1700000000.25)
    orders.place(Order(run="detached"))
    assert not OrderBackup(server).update()
    return orders


def command(server, *words):
    with server.client() as client:
        return client.execute_command(*words)


def test_what_the_server_lost_comes_back_and_what_was_removed_does_not(server, orders, caplog):
    command(server, "FLUSHALL")
    backup = OrderBackup(server)
    assert [backup.update(), backup.update()] == [True, False]
    assert (orders.schedules(), orders.all()) == ([NIGHTLY], [Order(run="detached")])
    assert orders.fired(NIGHTLY) == 1700000000.25
    assert "the schedules (night) and the unfinished runs (detached)" in caplog.text

    orders.remove_schedule("night")
    assert not OrderBackup(server).update()
    command(server, "FLUSHALL")
    assert OrderBackup(server).update()
    assert orders.schedules() == []


def test_a_schedule_that_was_added_since_the_loss_stands(server, orders):
    command(server, "FLUSHALL")
    orders.add_schedule(again := Schedule(name="night", plan="new.toml", cron="@daily", timezone="UTC"), 2e9)
    assert OrderBackup(server).update()
    assert (orders.schedules(), orders.fired(again)) == ([again], 2e9)


def test_a_server_that_went_back_to_a_snapshot_gets_what_came_later(server, orders):
    snapshot = {key: command(server, "DUMP", key) for key in command(server, "KEYS", "*")}
    orders.add_schedule(WEEKLY, 0)
    (backup := OrderBackup(server)).update()
    for key, value in snapshot.items():
        command(server, "RESTORE", key, 0, value, "REPLACE")
    assert backup.update()
    assert orders.schedules() == [NIGHTLY, WEEKLY]


def test_a_new_serve_does_not_hide_the_loss_from_another(server, orders, tmp_path, monkeypatch):
    old = OrderBackup(server)
    command(server, "FLUSHALL")
    monkeypatch.setenv("CLFARM_HOME", str(tmp_path / "new"))
    assert [OrderBackup(server).update(), old.update()] == [False, True]
    assert orders.schedules() == [NIGHTLY]


def test_another_farm_gets_nothing(orders):
    with private_server(find_server()) as address:
        assert not OrderBackup(other := Server(address)).update()
        assert Orders(other).schedules() == []


@pytest.mark.parametrize(("content", "words"), [('{"format": 2}', "has format 2"), ("{", "move it aside")])
def test_a_backup_that_cannot_be_read_is_left_alone(server, orders, content, words):
    backup = OrderBackup(server)
    assert json.loads(backup.path.read_text())["format"] == 1
    backup.path.write_text(content)
    with pytest.raises(FarmError, match=words):
        backup.update()
    assert backup.path.read_text() == content


def test_doctor_checks_the_servers_persistence(server, hub):
    def persistence(address):
        return list(check_farm(address))[1]

    assert "appendonly yes" in persistence(server.address).remedy
    command(server, "CONFIG", "SET", "save", "3600 1")
    assert "only snapshots" in persistence(server.address).found
    assert persistence(hub.server().address) == ("server", "it keeps its data in an append-only file", "")
    hub.kill()
    users = hub.folder / "secrets/users.acl"
    users.write_text(users.read_text().replace(" +info", ""))
    hub.start()
    unknown = persistence(hub.server().address)
    assert ("was not checked" in unknown.found, unknown.remedy) == (True, "")
