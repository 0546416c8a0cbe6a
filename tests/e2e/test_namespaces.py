"""A hub and three workers, each with a network and a disk of its own."""

import os
import secrets
import shutil
import subprocess
from collections import Counter
from contextlib import ExitStack

import pytest

from suites.catalog import BUILT_IN
from tests.support.command import read_json, wait_for
from tests.support.farm import Hub, make_secrets

SUITES = [name for name in BUILT_IN if name != "large"]
pytestmark = pytest.mark.skipif(
    not (os.environ.get("CLFARM_TEST_LONG") and os.geteuid() == 0 and shutil.which("ip")),
    reason="it takes minutes, and needs root, iproute2 and CLFARM_TEST_LONG=1",
)

WORKERS = ("w1", "w2", "w3")
HUB = "10.231.0.1"
# Puts the machine's folder at /mnt, and hides all others. `ip netns exec` keeps these mounts to itself.
ISOLATE = 'mount --bind "$0" /mnt && mount -t tmpfs none "$1" && cd /mnt && shift && exec "$@"'


def ip(*arguments):
    subprocess.run(["ip", *" ".join(arguments).split()], check=True)


@pytest.fixture
def network():
    """The namespace of each machine. Only the hub's bridge joins them, and nothing joins them to ours."""
    spaces = {name: f"clfarm-{secrets.token_hex(3)}-{name}" for name in ("hub", *WORKERS, "laptop")}
    with ExitStack() as stack:
        for number, (name, space) in enumerate(spaces.items(), 1):
            ip(f"netns add {space}")
            stack.callback(ip, f"netns delete {space}")
            ip(f"-n {space} link set lo up")
            if name == "hub":
                ip(f"-n {space} link add eth0 type bridge")
            else:
                ip(f"-n {spaces['hub']} link add {name} type veth peer name eth0 netns {space}")
                ip(f"-n {spaces['hub']} link set {name} master eth0 up")
            ip(f"-n {space} address add 10.231.0.{number}/24 dev eth0")
            ip(f"-n {space} link set eth0 up")
        yield {name: ["ip", "netns", "exec", space] for name, space in spaces.items()}


def test_all_suites_run_over_tls_on_machines_that_share_nothing(network, machine, tmp_path):
    (tmp_path / "server").mkdir()
    with Hub(tmp_path / "server", HUB, network["hub"]) as hub:

        def join(name, user):
            login = {"CLFARM_URL": hub.url(user, authority="ca.crt"), "CLFARM_PASSWORD_FILE": "password"}
            command = machine(name, **login, CLFARM_HOME="/mnt/own", TMPDIR="/mnt")
            command.prefix = [*network[name], "sh", "-c", ISOLATE, command.folder, tmp_path.parent]
            shutil.copy(hub.folder / "secrets/ca.crt", command.folder)
            command.write("password", hub.password(user) + "\n")
            return command

        join("hub", "client").start("serve")
        labs = {name: join(name, "worker") for name in WORKERS}
        for name, lab in labs.items():
            lab.start("worker", "--name", name)
        laptop = join("laptop", "client")
        wait_for(lambda: laptop("devices").stdout.count(" idle") == len(WORKERS), "the workers")

        run = laptop("run", *SUITES, "--require", "cpu=3", "--detach").stdout.strip()
        laptop.start("watch", run, "--json", "out.json", stdout=None, stderr=None).wait(3600)
        laptop("show", run)
        results = read_json(laptop.folder / "out.json")
        assert [result["case"] for result in results] == laptop("list", *SUITES).stdout.split()
        print(Counter(result["worker"] for result in results))
        assert {result["worker"] for result in results} == set(WORKERS)

        lab = labs["w1"]
        lab.write("password", "wrong")
        assert "refused the password for the user worker" in lab("worker", status=3).stderr
        make_secrets(tmp_path / "impostor", HUB)
        shutil.copy(tmp_path / "impostor/ca.crt", lab.folder)
        assert "certificate that is not trusted" in lab("worker", status=3).stderr
