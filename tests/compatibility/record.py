"""Has an installed clfarm write the files of its release's folder. README.md says how to run it."""

import hashlib
import json
import lzma
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import redis

from tests.support.help import commands

SUITES = ("smoke", "selector", "layers", "operations", "primitives", "runtime", "training")
CORPUS_SOURCES = (
    "benchdnn/current/*/test_*_smoke",
    "benchdnn/legacy/rnn",
    "benchdnn/legacy/test_conv_tails",
    "nnapi/specs",
)
FAILING_CASE = "benchdnn/current/matmul/f32/2x19:19x3"
# `clfarm tune` tries these only on a device that is no CPU.
GPU_KERNELS = {
    "matmul_blocked": "selector/matmul/f32/b1m9n5k4",
    "lstm_gemm_blocked": "selector/lstm_gemm/f32/b9i4h2",
}


def clfarm(*arguments, status=0):
    done = subprocess.run(["clfarm", *arguments], capture_output=True, text=True)
    assert done.returncode == status, f"{arguments}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def objects(*arguments):
    output = subprocess.run(["clfarm", *arguments], capture_output=True, text=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def digest(listing):
    """The corpus is no part of this project, so of its ids only this is kept."""
    ids = sorted(listing.split())
    return {"count": len(ids), "sha256": hashlib.sha256("\n".join(ids).encode()).hexdigest()}


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


class Recording:
    def __init__(self, folder):
        self.folder, self.home, self.runs, self.outputs = folder, Path(os.environ["CLFARM_HOME"]), {}, {}
        (folder / "printed").mkdir(exist_ok=True)

    def write(self, name, value):
        (self.folder / name).write_text(json.dumps(value, indent=1) + "\n")

    def keep(self, name, *arguments, status=0):
        (self.folder / "printed" / name).write_text(clfarm(*arguments, status=status))

    def keep_for_replay(self, name, *arguments, status=0):
        """Of a command that only reads history, and so prints the same on any machine."""
        self.keep(name, *arguments, status=status)
        self.outputs[name] = {"arguments": arguments, "status": status}

    def run(self, name, *arguments, status=0):
        clfarm("run", *arguments, status=status)
        self.name_latest_run(name, status)

    def name_latest_run(self, name, status):
        self.runs[name] = objects("show", "--json", "-")[0]["run"]
        self.keep_for_replay(f"show-{name}.jsonl", "show", self.runs[name], "--json", "-", status=status)

    def local_runs(self):
        with running("clfarm", "run", "unfinished.toml", stdout=subprocess.DEVNULL) as process:
            wait_for(lambda: objects("show", "--json", "-"))
            process.send_signal(signal.SIGINT)
            assert process.wait() == 3
        self.name_latest_run("unfinished", status=3)
        self.run("crashed", "--benchdnn", "--matmul 3x4:4x5", "--kernels", "crashing", status=1)
        for name in ("perf", "perf-again"):
            self.run(name, "--benchdnn", "--matmul 32x16:16x32", "--kernels", "pack", "--mode", "perf")
        self.run("green", "green.toml")
        self.run("failing", "products.batch", "--kernels", "faulty", "--label", "commit=def", status=1)

    def investigations(self):
        self.keep("shrink.jsonl", "shrink", FAILING_CASE, "--json")
        self.keep("experiment.jsonl", "experiment", FAILING_CASE, "--json")
        clfarm("baseline", "--out", "../baseline")
        for old in ("baseline", "reproducer"):
            shutil.rmtree(self.folder / old, ignore_errors=True)
        shutil.copytree("../baseline", self.folder / "baseline")
        clfarm("repro", FAILING_CASE, "--out", "reproducer")
        # The driver's binary is large, and repro.py does not read it.
        shutil.copytree("reproducer", self.folder / "reproducer", ignore=shutil.ignore_patterns("*.bin"))
        again = subprocess.run([sys.executable, "reproducer/repro.py"], capture_output=True, text=True)
        assert again.returncode == 1, again
        (self.folder / "printed/repro.txt").write_text(again.stdout)

    def farm(self):
        with ExitStack() as stack:
            server = stack.enter_context(farm_server())
            worker = stack.enter_context(running("clfarm", "worker", "--config", "worker.toml"))
            wait_for(lambda: any(unit["state"] == "idle" for unit in objects("devices", "--json")))
            self._sweeps(server)
            clfarm("tune", "--benchdnn", "--matmul 3x24:24x32", "--kernels", "pack", "--most", "1")
            self.keep("farm-tunings.jsonl", "tunings", "--json")
            orders = self._orders(server)
            server.hset("farm:orders", mapping=orders)
            clfarm("drain", "lab", "--reason", "a new fan")
            worker.terminate()
            wait_for(lambda: objects("devices", "--json")[0]["state"] in ("absent", "drained"))
            worker.wait()
            self.keep("farm-devices.jsonl", "devices", "--json")
            self.keep("schedules.jsonl", "schedule", "list", "--json")
            self.write("server.json", lasting_keys(server))

    def _sweeps(self, server):
        with serving("--metrics", "0") as said:
            times = ("--timezone", "Europe/Oslo", "--deadline", "6h")
            clfarm("schedule", "add", "nightly", "nightly.toml", "--cron", "30 2 * * *", *times)
            clfarm("schedule", "add", "weekly", "nightly.toml", "--cron", "@weekly", "--timezone", "UTC")
            plan = Path("nightly.toml").read_text()
            for name, pack, status in (("sweep", "pack", 0), ("broken-sweep", "faulty", 1)):
                Path("nightly.toml").write_text(plan.replace("pack", pack))
                clfarm("schedule", "run", "nightly")
                clfarm("watch", "nightly", status=status)
                wait_for(lambda: not server.hlen("farm:orders"))
                self.name_latest_run(name, status)
            Path("nightly.toml").write_text(plan)
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(re.search(r"http\S+", said)[0]) as page:
                (self.folder / "printed/metrics.txt").write_bytes(page.read())

    def _orders(self, server):
        """`serve` is killed as soon as it has each, so that all the work is still to do."""
        orders = {}

        def place(name, *arguments):
            with serving():
                self.runs[name] = clfarm(*arguments).strip()
            placed = server.hgetall("farm:orders")
            assert placed, f"{name} finished too soon"
            orders.update(placed)
            server.delete("farm:orders")

        place("detached", "run", "products.batch", "--kernels", "pack", "--detach")
        place("detached-program", "run", "--benchdnn", "--lrn ic3 ic5", "--program", "dnn", "--detach")
        self.history()
        place("ordered-sweep", "schedule", "run", "weekly")  # The stored history knows nothing of it.
        return orders

    def history(self):
        with closing(sqlite3.connect(self.home / "history.sqlite")) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            lines = [*connection.iterdump(), f"PRAGMA user_version = {version};"]
        (self.folder / "history.sql").write_text("\n".join(lines) + "\n")

    def readings(self):
        """What the release makes of the stored history, in a home that has nothing else."""
        shutil.rmtree(self.home / "reports")
        for file in self.home.glob("history.sqlite*"):
            file.unlink()
        with closing(sqlite3.connect(self.home / "history.sqlite")) as connection:
            connection.executescript((self.folder / "history.sql").read_text())
        runs, keep = self.runs, self.keep_for_replay
        for name in ("failing", "crashed", "broken-sweep"):
            keep(f"triage-{name}.jsonl", "triage", runs[name], "--json")
        keep("compare.jsonl", "compare", runs["green"], runs["failing"], "--json", status=1)
        keep("compare-perf.jsonl", "compare", runs["perf"], runs["perf-again"], "--json")
        keep("history.jsonl", "history", FAILING_CASE, "--json")
        self.keep("runs.txt", "runs")
        self.keep("failing.csv", "report", runs["failing"], "--csv", "-")
        self.keep("failing.xml", "show", runs["failing"], "--junit", "-", status=1)
        self.keep("plan.jsonl", "run", "plan.toml", "--config", "worker.toml", "--json", "-")
        device = objects("devices", "--device", "cpu", "--json")[0]
        about = {"folder": str(Path.cwd()), "device": device, "failing_case": FAILING_CASE}
        self.write("recording.json", {**about, "runs": runs, "outputs": self.outputs})


@contextmanager
def farm_server():
    """Commands use it for as long as it runs."""
    socket = Path("../farm.sock").resolve()
    command = (shutil.which("valkey-server") or "redis-server", "--port", "0", "--unixsocket", socket)
    with running(*command, "--save", "", stdout=subprocess.DEVNULL):
        wait_for(socket.exists)
        os.environ["CLFARM_URL"] = f"unix://{socket}"
        yield redis.Redis(unix_socket_path=str(socket), decode_responses=True)
        del os.environ["CLFARM_URL"]


def lasting_keys(server):
    read = {"hash": server.hgetall, "string": server.get, "set": lambda key: sorted(server.smembers(key))}
    return {key: read[server.type(key)](key) for key in sorted(server.scan_iter()) if server.ttl(key) == -1}


@contextmanager
def serving(*options):
    """Gives what it said at its start."""
    with running("clfarm", "serve", *options, stderr=subprocess.PIPE) as serve:
        said = ""
        while "serving" not in said:
            assert serve.poll() is None, said
            said += serve.stderr.readline()
        yield said
    time.sleep(8)  # Until the server has forgotten it.


def record_interface(recording):
    ids = {suite: clfarm("list", suite).split() for suite in SUITES}
    (recording.folder / "case_ids.json.xz").write_bytes(lzma.compress(json.dumps(ids).encode()))
    lines = (f"{' '.join(('clfarm', *command))}: {' '.join(flags)}\n" for command, flags in commands(clfarm))
    (recording.folder / "commands.txt").write_text("".join(lines))


def record_corpus(recording):
    corpus = Path(os.environ["CLFARM_CORPUS"])
    digests = {name: digest(clfarm("list", *sorted(corpus.glob(name)))) for name in CORPUS_SOURCES}
    recording.write("corpus_ids.json", digests)


def record_tunings(recording):
    recording.keep("tune.jsonl", "tune", "tuned.toml", "--device", "cpu", "--most", "2", "--json")
    for kernel, case in GPU_KERNELS.items():
        clfarm("tune", "--case", case, "--kernel", kernel, "--device", "oclgrind", "--most", "2")
    shutil.copy(recording.home / "tunings.jsonl", recording.folder)
    recording.keep("tunings.jsonl", "tunings", "--json")
    recording.keep(
        "explain.jsonl", "explain", "--benchdnn", "--matmul 40x48:48x36", "--device", "cpu", "--json"
    )


def record_history(recording):
    recording.local_runs()
    recording.investigations()
    recording.farm()
    recording.readings()


def record_order(recording):
    """A sweep that `serve` was killed in. The farm has no worker, so all the work is still to do."""
    with farm_server() as server:
        with serving():
            clfarm("schedule", "add", "early", "nightly.toml", "--cron", "0 0 29 2 *", "--timezone", "UTC")
            clfarm("schedule", "run", "early")
        recording.write("server.json", lasting_keys(server))


PARTS = {
    "interface": record_interface,
    "corpus": record_corpus,
    "tunings": record_tunings,
    "history": record_history,
    "order": record_order,
}


def main(part, folder, scratch):
    folder, scratch = Path(folder).resolve(), Path(scratch).resolve()
    shutil.copytree(folder / "inputs", scratch / "inputs")
    os.chdir(scratch / "inputs")
    os.environ["CLFARM_HOME"] = str(scratch / "home")
    PARTS[part](Recording(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
