import pytest
from msgspec.structs import replace

from farm.local.identities import identified
from kernels.errors import DriverError
from workers.device.supervisor import Supervisor
from workers.host.device_discovery import DeviceDiscovery, name_units
from workers.progress import Progress
from workers.protocol import WorkerSettings


def test_a_broken_driver_hides_no_other(location, tmp_path, monkeypatch):
    (tmp_path / "broken.so").write_text("not a library")
    (tmp_path / "broken.icd").write_text(str(tmp_path / "broken.so"))
    (tmp_path / "good.icd").write_text(location.driver.library)
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    monkeypatch.setenv("OCL_ICD_FILENAMES", location.driver.library)
    found = DeviceDiscovery([]).result()
    assert [each.facts.model for each in found.locations].count(location.facts.model) == 1
    assert [driver.library for driver in found.problems] == [str(tmp_path / "broken.so")]


def test_identical_cards_are_two_units(location):
    units = name_units(identified([location, replace(location, index=1)], "w"), WorkerSettings("w"), "0")
    assert [unit.id for unit in units] == [f"w:{location.facts.model}:0", f"w:{location.facts.model}:1"]


@pytest.mark.parametrize(
    ("cores", "kinds", "counts"),
    [(64, "gpu cpu simulator", [16, 4, 1]), (6, "gpu gpu cpu", [3, 3, 4]), (1, "gpu gpu cpu", [1, 1, 1])],
)
def test_units_get_executors_by_the_hosts_cores(location, monkeypatch, cores, kinds, counts):
    monkeypatch.setattr("workers.host.device_discovery.host_cores", lambda: cores)
    locations = [
        replace(location, index=n, facts=replace(location.facts, kind=kind))
        for n, kind in enumerate(kinds.split())
    ]
    assert [
        unit.executors for unit in name_units(identified(locations, "w"), WorkerSettings("w"), "0")
    ] == counts
    assert {
        unit.executors
        for unit in name_units(identified(locations, "w"), WorkerSettings("w", executors=2), "0")
    } == {2}


def test_a_device_that_has_gone_fails_its_probe(location, caches):
    with pytest.raises(DriverError, match="no longer lists the device"):
        Supervisor(replace(location, index=99), caches, 1, Progress()).start()
