"""Unit ids for unlike devices of one name, and for cards that the driver lists in another order."""

import pytest

from farm import folders
from farm.local.identities import renamed
from farm.local.machine import all_units
from farm.model.targets import matching
from kernels.drivers import Driver
from suites.model.expectations import Expectations, Expected, Line
from tests.support.records import facts
from workers.host.device_discovery import DiscoveredDevices
from workers.protocol import DeviceLocation, Heartbeat, UnitState, WorkerSettings
from workers.transport.roster import Roster

SMALL = {"name": "gfx1030", "platform": "AMD APP", "compute_units": 30, "board": "Radeon 68"}
LARGE = SMALL | {"compute_units": 40, "board": "Radeon 69"}


@pytest.fixture(autouse=True)
def _home(tmp_path, monkeypatch):
    monkeypatch.setenv("CLFARM_HOME", str(tmp_path))


def units(*cards, worker="w", roster=()):
    """Each card is its address and its facts."""
    driver = Driver("lib.so", "")
    locations = [DeviceLocation(driver, n, facts(**card), address) for n, (address, card) in enumerate(cards)]
    return list(all_units(DiscoveredDevices(locations, {}), WorkerSettings(worker), roster))


def ids(*cards, **more):
    return [unit.id for unit in units(*cards, **more)]


def test_a_card_keeps_its_number_in_any_order_and_without_its_twin():
    assert ids(("a", SMALL), ("b", SMALL)) == ["w:amd-gfx1030:0", "w:amd-gfx1030:1"]
    assert ids(("b", SMALL), ("a", SMALL)) == ["w:amd-gfx1030:1", "w:amd-gfx1030:0"]
    assert ids(("b", SMALL)) == ["w:amd-gfx1030:1"]
    assert ids(("new", SMALL), ("b", SMALL)) == ["w:amd-gfx1030:0", "w:amd-gfx1030:1"]


def test_a_machine_with_one_card_stores_nothing():
    assert ids(("a", SMALL)) == ["w:amd-gfx1030:0"]
    assert not folders.units_file().exists()


def test_unlike_cards_of_one_machine_are_no_twins_in_either_order():
    expected = ["w:amd-gfx1030:0", "w:amd-gfx1030-radeon-69-40cu-4gb:0"]
    assert ids(("a", SMALL), ("b", LARGE)) == expected
    assert ids(("b", LARGE), ("a", SMALL)) == expected[::-1]


@pytest.mark.parametrize(
    ("change", "is_twin"),
    [
        ({"compute_units": 36}, False),
        ({"memory": 3 << 31}, False),
        ({"board": "Radeon 68 XT"}, False),
        ({"memory": 15 << 28}, True),
        ({"memory": 3 << 31, "shares_memory": True}, True),
        ({"board": ""}, True),
        ({"compute_units": 64, "kind": "cpu"}, True),
    ],
)
def test_only_unlike_hardware_gets_a_suffix_on_a_farm(change, is_twin):
    [first] = units(("", SMALL), worker="a")
    [second] = units(("", SMALL | change), worker="b", roster=[first])
    assert (second.facts.model == first.facts.model) is is_twin
    assert units(("", SMALL), worker="a", roster=[first, second]) == [first]


def test_a_card_that_takes_anothers_place_keeps_the_plain_model():
    assert ids(("", LARGE), roster=units(("", SMALL))) == ["w:amd-gfx1030:0"]


def test_stored_selectors_and_baselines_still_reach_a_unit_with_a_suffix():
    both = [*(roster := units(("", SMALL), worker="a")), *units(("", LARGE), worker="b", roster=roster)]
    assert matching(both, "amd-gfx1030") == both
    assert matching(both, "b:amd-gfx1030:0") == matching(both, both[1].facts.model) == both[1:]
    baseline = Expectations("amd-gfx1030", fails=(Line("case", "", "Fail"),))
    assert Expected([baseline], both[1].facts).failure("case").status == "Fail"


def test_a_unit_that_gains_a_suffix_leaves_no_absent_unit_behind(server):
    roster, cards = Roster(server), {"a": SMALL, "b": LARGE}
    for worker, card in cards.items():  # As a release without suffixes left them.
        roster.send_heartbeat(units(("", card), worker=worker)[0], Heartbeat(UnitState.IDLE))
    known = roster.units()
    assert list(renamed(known, units(("", SMALL), worker="a", roster=known))) == []
    [(former, unit)] = renamed(known, units(("", LARGE), worker="b", roster=known))
    roster.forget(former)
    roster.send_heartbeat(unit, Heartbeat(UnitState.IDLE))
    assert [(member.unit.id, member.heartbeat.state) for member in roster.members()] == [
        ("a:amd-gfx1030:0", "idle"),
        ("b:amd-gfx1030-radeon-69-40cu-4gb:0", "idle"),
    ]


def test_a_damaged_file_is_named_and_the_units_still_work(caplog):
    folders.units_file().write_text("{")
    assert ids(("a", SMALL)) == ["w:amd-gfx1030:0"]
    assert "units.json cannot be read" in caplog.text
