import shutil

import pytest

from tests.compatibility.stored import RELEASE, objects


@pytest.fixture
def inputs(clfarm):
    """The release's packs, plans and configuration, in the command's working folder."""
    shutil.copytree(RELEASE / "inputs", clfarm.folder, dirs_exist_ok=True)


@pytest.fixture
def cpu(clfarm, harness):
    """The device under test, as `clfarm devices --json` gives it, with the name that its driver gives it."""
    device = objects(clfarm("devices", "--json").stdout)[0]
    if device["kind"] != "cpu":
        pytest.skip("the release's files were recorded on a CPU")
    return device | {"name": harness.device.facts.name}
