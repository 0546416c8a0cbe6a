import pytest

from farm import folders
from farm.local.installer import Need, commands
from kernels.errors import InputError


@pytest.fixture
def on_path(tmp_path, monkeypatch):
    def put(*names):
        for name in names:
            (tmp_path / name).touch(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    return put


def test_conda_comes_first_and_needs_no_root(on_path):
    on_path("apt-get", "sudo", "mamba")
    [command] = commands([Need.SERVER, Need.DRIVER])
    assert command[0].endswith("mamba")
    assert command[-2:] == ["valkey-server", "pocl-cpu"]
    assert str(folders.tools()) in command


def test_apt_gets_only_what_is_missing(on_path):
    on_path("apt-get", "sudo")
    assert commands([Need.SERVER])[-1][-2:] == ["--no-install-recommends", "redis-server"]


def test_without_a_package_manager_it_says_what_to_install(on_path):
    with pytest.raises(InputError, match="lacks a Redis or Valkey server and a CPU OpenCL driver"):
        commands(list(Need))
