"""A shared farm for tests: a server from the deployed configuration, and a link that can be cut."""

import json
import os
import select
import socket
import subprocess
import threading
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from farm import folders
from farm.history import History
from farm.local.private_server import find_server
from tests.support.command import wait_for
from workers.transport.address import Address
from workers.transport.roster import Roster
from workers.transport.server import Server, ServerError

DEPLOY = Path(__file__).parents[2] / "deploy"


def make_secrets(folder, *hosts):
    path = os.pathsep.join((os.environ["PATH"], str(folders.tools() / "bin")))
    command = [DEPLOY / "make-secrets.sh", folder, *hosts]
    subprocess.run(command, check=True, capture_output=True, env={**os.environ, "PATH": path})


class Hub:
    """The server of deploy/valkey.conf, with only its address changed."""

    def __init__(self, folder, host="127.0.0.1", prefix=()):
        self.folder, self.host, self._prefix = folder, host, prefix
        make_secrets(folder / "secrets", host)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self, *options):
        place = ["--bind", self.host, "--tls-port", str(self.port), *options]
        with (self.folder / "log").open("w") as log:
            command = [*self._prefix, find_server(), DEPLOY / "valkey.conf", *place]
            self._process = subprocess.Popen(
                command, cwd=self.folder, stdout=log, stderr=log, env={**os.environ, "LC_ALL": "C"}
            )
        wait_for(self._is_ready, "the server")

    def _is_ready(self):
        said = (self.folder / "log").read_text()
        assert self._process.poll() is None, said
        return "Ready to accept" in said

    def kill(self):
        self._process.kill()
        self._process.wait()

    def url(self, user="client", port=None, authority=None):
        authority = authority or self.folder / "secrets/ca.crt"
        return f"rediss://{user}@{self.host}:{port or self.port}/0?ssl_ca_certs={authority}"

    def password(self, user="client"):
        return (self.folder / f"secrets/{user}.password").read_text().strip()

    def login(self, user="client", port=None):
        return {"CLFARM_URL": self.url(user, port), "CLFARM_PASSWORD": self.password(user)}

    def server(self, user="client"):
        return Server(replace(Address.parse(self.url(user)), password=self.password(user)))


class Link:
    """A way to a port of this machine. While it is cut it swallows all traffic, and closes nothing."""

    def __init__(self, port):
        self.is_cut, self._far = False, port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=self._listener.accept()[:1], daemon=True).start()

    def _carry(self, near):
        with suppress(OSError), near, socket.create_connection(("127.0.0.1", self._far)) as far:
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for end in select.select([near, far], [], [])[0]:
                    if not (data := end.recv(1 << 16)):
                        return
                    if not self.is_cut:
                        (far if end is near else near).sendall(data)


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        received = self.received = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def states(server):
    with suppress(ServerError):
        return {unit.worker: heartbeat for unit, heartbeat in Roster(server).members()}
    return {}


def await_workers(server, *names):
    wait_for(
        lambda: {name for name, p in states(server).items() if p.is_healthy} >= set(names), "the workers"
    )


def stored(clfarm, what=History.done):
    """Of the latest run in that command's history."""
    with History(clfarm.folder / "home/history.sqlite") as history:
        return next((what(history, run) for run in history.runs(1)), 0)


def many_cases(count):
    """A batch of so many distinct and small cases, for a file named test_matmul."""
    shapes = (f"{n % 29 + 1}x{n // 29 % 31 + 1}:{n // 29 % 31 + 1}x{n // 899 + 1}" for n in range(count))
    return "\n".join(shapes)
