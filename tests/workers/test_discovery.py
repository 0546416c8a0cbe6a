import pytest
from msgspec.structs import replace

from kernels.errors import DriverError
from workers.discovery import Discovery, name_units
from workers.protocol import Worker
from workers.supervisor import Supervisor


def test_a_broken_driver_hides_no_other(socket, tmp_path, monkeypatch):
    (tmp_path / "broken.so").write_text("not a library")
    (tmp_path / "broken.icd").write_text(str(tmp_path / "broken.so"))
    (tmp_path / "good.icd").write_text(socket.driver.library)
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    monkeypatch.setenv("OCL_ICD_FILENAMES", socket.driver.library)
    found = Discovery([]).result()
    assert [one.facts.model for one in found.sockets].count(socket.facts.model) == 1
    assert [driver.library for driver in found.problems] == [str(tmp_path / "broken.so")]


def test_identical_cards_are_two_units(socket):
    units = name_units([socket, replace(socket, index=1)], Worker("w"), "0")
    assert [unit.id for unit in units] == [f"w:{socket.facts.model}:0", f"w:{socket.facts.model}:1"]


def test_a_device_that_has_gone_fails_its_probe(socket, caches):
    with pytest.raises(DriverError, match="no longer lists the device"):
        Supervisor(replace(socket, index=99), caches).start()
