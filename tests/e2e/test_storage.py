"""A full disk, a locked or damaged history, and a server that goes away. No stored result is lost."""

import os
import re
import shutil
import sqlite3
import subprocess

import pytest
from msgspec.structs import replace

from farm.history import History, connection, database
from kernels.errors import FarmError
from suites.model.case import Outcome
from suites.model.context import Context
from tests.support import records
from tests.support.command import read_json, wait_for
from tests.support.farm import await_workers, many_cases, stored


def resumes_whole(clfarm, count):
    clfarm("show", "--json", "before.json", status=3)
    clfarm("resume", "--json", "after.json")
    before, after = (read_json(clfarm.folder / name) for name in ("before.json", "after.json"))
    assert 0 < len(before) < len(after) == count
    assert all(result in after for result in before)


def can_mount():
    return (
        shutil.which("unshare")
        and not subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode
    )


def test_a_full_disk_stops_the_run_and_keeps_its_results(clfarm, server):
    clfarm.environment["CLFARM_URL"] = str(server.address)
    clfarm.start("worker", "--name", "w")
    await_workers(server, "w")
    if can_mount():
        script = 'mkdir small && mount -t tmpfs -o size=300k none small && CLFARM_HOME=small "$@"'
        clfarm.prefix = ["unshare", "-rm", "sh", "-c", f"{script}; s=$?; cp small/* home; exit $s", "sh"]
        advice = "free some space on its disk"
    else:
        clfarm.prefix, advice = ["sh", "-c", 'ulimit -f 500 && exec "$@"', "sh"], "its disk is full"
    done = clfarm("run", clfarm.write("test_matmul", many_cases(600)), status=3)
    clfarm.prefix = []
    assert advice in done.stderr
    assert "what it holds is safe. After that, `clfarm resume " in done.stderr
    resumes_whole(clfarm, 600)


@pytest.mark.long
def test_a_server_that_stays_away_ends_the_run_and_it_resumes_later(clfarm, hub):
    clfarm.start("worker", "--name", "w", env=clfarm.environment | hub.login("worker"))
    clfarm.environment |= hub.login()
    await_workers(hub.server(), "w")
    run = clfarm.start("run", clfarm.write("test_matmul", many_cases(400)), "--patience", "1")
    wait_for(lambda: stored(clfarm), "the first results")
    hub.kill()
    assert "incomplete: cannot reach the server" in clfarm.finish(run, status=3).stdout
    assert "cannot reach the server" in clfarm("resume", status=3).stderr
    hub.start()
    resumes_whole(clfarm, 400)


@pytest.fixture
def filled(clfarm):
    path, results = (
        clfarm.folder / "home/history.sqlite",
        [records.result(Outcome.PASS, number=n) for n in range(900)],
    )
    with History(path) as history:
        history.add(
            history.begin(records.run(finished=1.0), [(Context(), [r.case for r in results])]), results
        )
    return path


def test_a_locked_history_is_named_and_can_still_be_read(clfarm, filled, monkeypatch):
    monkeypatch.setattr(database, "_BUSY_SECONDS", 0.05)
    other = sqlite3.connect(filled)
    other.execute("BEGIN IMMEDIATE")
    with History(filled) as history, pytest.raises(FarmError, match="another program holds its lock"):
        history.update(history.find(None))
    assert "900 pass" in clfarm("show").stdout
    other.close()


def make_read_only(clfarm):
    if os.geteuid():
        (clfarm.folder / "home").chmod(0o555)
    elif can_mount():
        script = 'mount --bind home home && mount -o remount,ro,bind home && exec "$@"'
        clfarm.prefix = ["unshare", "-rm", "sh", "-c", script, "sh"]
    else:
        pytest.skip("root can write everywhere, and cannot mount here")


@pytest.mark.parametrize("state", ["closed", "in use", "copied with its log", "of format 1"])
def test_a_history_on_a_read_only_mount_is_read_whole(clfarm, filled, state):
    with History(filled) as history:
        history.update(replace(history.find(None), remarks=("the last write",)))
        if state == "of format 1":
            later = "DROP TABLE totals; DROP INDEX unusual_results; ALTER TABLE attempts DROP COLUMN finished"
            history.db.executescript(f"{later}; PRAGMA user_version = 1")
        files = {path: path.read_bytes() for path in (filled, filled.with_name("history.sqlite-wal"))}
        if state != "in use":
            history.db.close()
        for path, content in files.items() if state == "copied with its log" else ():
            path.write_bytes(content)
        make_read_only(clfarm)
        assert "run-1" in clfarm("runs").stdout
        assert re.search(r"the last write\n.* 900 pass", clfarm("show").stdout)
        for writer in (("prune", "--keep", "0", "--yes"), ("run", "--benchdnn", "--matmul 2x3:3x5")):
            assert "set CLFARM_HOME to a folder that you may write" in clfarm(*writer, status=3).stderr


def test_a_history_on_a_network_file_system_leaves_wal_mode(filled, tmp_path, monkeypatch):
    device = f"{os.major(filled.stat().st_dev)}:{os.minor(filled.stat().st_dev)}"
    monkeypatch.setattr(connection, "_MOUNTS", mounts := tmp_path / "mountinfo")
    for kind, journal in (("nfs4", "delete"), ("ext4", "wal"), ("cifs", "delete")):
        other = "20 1 999:9 / /mnt rw - nfs lab:/other rw"
        mounts.write_text(f"{other}\n21 1 {device} / /home rw shared:1 - {kind} lab:/home rw\n")
        with History(filled) as history:
            assert (history.value("PRAGMA journal_mode"), history.done(history.find(None))) == (journal, 900)


def test_of_two_resumes_at_once_one_is_told_of_the_other(clfarm):
    run = clfarm.start("run", clfarm.write("test_matmul", many_cases(300)))
    wait_for(lambda: stored(clfarm), "the first results")
    run.terminate()
    clfarm.finish(run, status=3)
    resumes = [clfarm.start("resume") for _ in range(2)]
    endings = sorted((process.wait(), process.stderr.read()) for process in resumes)
    assert [status for status, _ in endings] == [0, 2]
    assert re.fullmatch(r"error: .*; `clfarm watch \S+` follows it\n", endings[1][1])
    assert "300 pass" in clfarm("show").stdout


def test_a_damaged_history_is_named_and_left_as_it_is(clfarm, filled):
    with filled.open("r+b") as file:
        file.seek(-8192, os.SEEK_END)
        file.write(b"\xff" * 8192)
    before = filled.read_bytes()
    assert "malformed; move it aside" in clfarm("show", status=3).stderr
    assert filled.read_bytes() == before


def test_a_cache_that_cannot_be_written_is_named_and_no_driver_is_blamed(clfarm):
    (clfarm.folder / "home/cache").unlink()
    clfarm.write("home/cache", "")
    assert "cannot be written" in clfarm("run", "layers", status=3).stderr
    advice = clfarm("doctor", status=1).stdout
    assert ("FAULT cache" in advice, "upgrade" in advice) == (True, False)
