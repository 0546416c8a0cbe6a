"""Tests use a real server and a real driver. CLFARM_TEST_DEVICE picks the device; by default, a CPU."""

import gc
import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from farm.local.machine import all_units, discover
from farm.local.private_server import find_server, private_server
from farm.model.targets import matching
from kernels.runtime.cache import cache_name
from tests.support.chromium import chromium, find_chromium
from tests.support.command import Clfarm
from tests.support.farm import Hub
from tests.support.harness import LocalHarness
from workers.transport.server import Server


def pytest_configure():
    gc.set_threshold(100_000)  # As in the command, or the collector would keep walking all that is imported.


def pytest_runtest_setup(item):
    if item.get_closest_marker("long") and not os.environ.get("CLFARM_TEST_LONG"):
        pytest.skip("it is long; set CLFARM_TEST_LONG")


@pytest.fixture(scope="session")
def caches(tmp_path_factory):
    """One folder for all tests and all of xdist's processes, so that each program is built few times."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "caches"
    folder.mkdir(exist_ok=True)
    return folder


@pytest.fixture(scope="session", autouse=True)
def _own_home(tmp_path_factory):
    os.environ["CLFARM_HOME"] = str(tmp_path_factory.mktemp("home"))
    for name in "CLFARM_URL CLFARM_PASSWORD CLFARM_PASSWORD_FILE CLFARM_NOTIFY FORCE_COLOR COLUMNS".split():
        os.environ.pop(name, None)
    if not os.environ.get("CLFARM_TEST_LONG"):  # Measuring a command's coverage makes it take 60% longer.
        os.environ.pop("COVERAGE_PROCESS_CONFIG", None)


@pytest.fixture(scope="session")
def location():
    """The device under test. From here on its driver is the only one that is found."""
    units = all_units(discover().result())
    wanted = matching(list(units), os.environ.get("CLFARM_TEST_DEVICE", "cpu"))
    assert wanted, "there is no such OpenCL device; `clfarm setup` installs one"
    os.environ.update(units[wanted[0]].driver.environment(os.environ))
    os.environ.pop("OCL_ICD_FILENAMES", None)
    return units[wanted[0]]


@pytest.fixture(scope="session")
def harness(location, caches):
    """It shares its compiled programs with the commands that the tests start."""
    return LocalHarness.on(location, caches / cache_name(location.facts))


@pytest.fixture
def server():
    program = find_server()
    assert program, "there is no Redis or Valkey server; `clfarm setup` installs one"
    with private_server(program) as address:
        yield Server(address)


@pytest.fixture
def clfarm(location, caches, tmp_path):
    with Clfarm(tmp_path, caches) as command:
        yield command


@pytest.fixture(scope="session")
def corpus():
    """Upstream's batches and specs, which are no part of this project."""
    folder = Path(os.environ.get("CLFARM_CORPUS", Path(__file__).parents[2] / "shared" / "corpus"))
    if not folder.is_dir():
        pytest.skip("the corpus of upstream files is not here; CLFARM_CORPUS names its folder")
    return folder


@pytest.fixture
def tab(browser):
    yield browser
    browser.open("about:blank")  # Or a dashboard's page would go on asking for itself.


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    if not find_chromium():
        pytest.skip("Chromium is not on the PATH")
    with chromium(tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.fixture
def hub(tmp_path):
    (tmp_path / "hub").mkdir()
    with Hub(tmp_path / "hub") as hub:
        yield hub


@pytest.fixture
def machine(location, caches, tmp_path):
    """Makes further commands, each with an empty home and working folder of its own."""
    with ExitStack() as stack:

        def another(name, **environment):
            (tmp_path / name).mkdir()
            command = stack.enter_context(Clfarm(tmp_path / name, caches))
            command.environment |= environment
            return command

        yield another
