"""The deployed server: who gets in, what each may do, and where secrets must not show."""

import base64
import json
import sys
from pathlib import Path

import pytest

from tests.support.command import wait_for
from tests.support.farm import await_workers, make_secrets
from workers.transport.message_filter import MOST_BYTES
from workers.transport.roster import Roster
from workers.transport.server import ServerError
from workers.transport.task_queue import TASK


def test_each_refusal_names_its_cause(clfarm, hub):
    make_secrets(clfarm.folder / "other", hub.host)
    for url, password, words in (
        (hub.url(), "wrong", "refused the password for the user client"),
        (hub.url(), "", "CLFARM_PASSWORD"),
        (
            hub.url(authority=clfarm.folder / "other/ca.crt"),
            hub.password(),
            "certificate that is not trusted",
        ),
        (hub.url().partition("?")[0], hub.password(), "certificate that is not trusted"),
        (f"redis://client@{hub.host}:{hub.port}", hub.password(), "for TLS, write rediss://"),
    ):
        environment = clfarm.environment | {"CLFARM_PASSWORD": password}
        said = clfarm("devices", "--farm", url, env=environment, status=3).stderr
        assert words in said
        assert hub.password() not in said
    assert (
        "lost.crt, and there is no such"
        in clfarm("devices", "--farm", hub.url(authority="lost.crt"), status=2).stderr
    )


def test_a_worker_can_touch_neither_schedules_nor_history_and_nobody_the_server(hub):
    for user, command in (
        ("worker", ("HSET", "farm:schedules", "a", "b")),
        ("worker", ("SMEMBERS", "farm:present")),
        ("worker", ("SET", "farm:context:a", "b")),
        ("client", ("SET", "elsewhere", "b")),
        ("client", ("CONFIG", "GET", "dir")),
        ("client", ("FLUSHALL",)),
    ):
        with (
            pytest.raises(ServerError, match=r"[Nn]o permissions"),
            hub.server(user).client() as client,
        ):
            client.execute_command(*command)


def test_bad_messages_stop_nothing_and_no_password_shows(clfarm, hub):
    server, password = hub.server(), hub.password("worker")
    with (clfarm.folder / "log").open("w") as log:
        url = hub.url("worker").replace("@", f":{password}@")
        clfarm.start("worker", "--name", "w", "--farm", url, stderr=log)
    await_workers(server, "w")
    [(unit, _)] = Roster(server).members()

    def call(body, task=TASK):
        return json.dumps({"body": base64.b64encode(body).decode(), "headers": {"task": task}})

    messages = [
        b"\xff",
        "{}",
        "[" * 100_000,
        call(b"[]"),
        call(b'[["{}"], {}, {}]'),
        call(b"", "celery.chain"),
    ]
    with server.client() as client:
        for message in (*messages, call(b" " * (MOST_BYTES * 3 // 4 + 3))):
            client.lpush(f"farm:queue:{unit.id}", message)
    wait_for(
        lambda: (clfarm.folder / "log").read_text().count("dropped a malformed") == 7, "all to be dropped"
    )

    clfarm.environment |= {
        "CLFARM_URL": hub.url(),
        "CLFARM_PASSWORD_FILE": str(hub.folder / "secrets/client.password"),
    }
    assert [result["outcome"] for result in clfarm.results("--benchdnn", "--rnn sic2")] == ["pass"]
    said = (clfarm.folder / "log").read_text()
    assert "starting another" not in said
    assert password not in said
    if sys.platform == "linux":
        assert all(password not in Path(f"/proc/{pid}/cmdline").read_text() for pid in clfarm.processes())
        assert (executors := clfarm.processes("workers.executor"))
        assert all(password.encode() not in Path(f"/proc/{pid}/environ").read_bytes() for pid in executors)
