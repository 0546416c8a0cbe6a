import os
import subprocess
import sys

from tests.support import records
from tests.support.command import wait_for
from workers.protocol import TrialBatch
from workers.transport.task_queue import BatchSender

WORKER = """
import logging, sys, threading
from msgspec.structs import replace
from tests.support import records
from workers.transport.address import Address
from workers.transport.task_queue import consume

logging.basicConfig(level=logging.INFO)
unit = replace(records.unit(), executors=2)
consume(Address.parse(sys.argv[1]), unit, lambda _: threading.Event().wait(), lambda: None)
"""


def test_a_worker_that_holds_a_batch_dumps_nothing_when_the_server_crashes(server, tmp_path, pytestconfig):
    (temporary := tmp_path / "tmp").mkdir()
    unit, sender, log = records.unit(), BatchSender(server), tmp_path / "log"
    # Two keep it busy. The third is fetched and not acknowledged, and the worker waits for a fourth.
    sender.send([(TrialBatch(run="run-1.0", number=n, trials=(), context=""), unit) for n in range(3)])
    sender.close()
    with log.open("w") as output:
        worker = subprocess.Popen(
            [sys.executable, "-c", WORKER, str(server.address)],
            cwd=pytestconfig.rootpath,
            env={**os.environ, "TMPDIR": str(temporary)},
            stdout=output,
            stderr=output,
        )
    try:
        wait_for(lambda: log.read_text().count("received") == 3, "the batches to be fetched")
        with server.client() as client:
            os.kill(client.info("server")["process_id"], 9)
        wait_for(lambda: "Cannot connect" in log.read_text(), "the worker to try a new connection")
    finally:
        worker.kill()
        worker.wait()
    assert "EMERGENCY DUMP" not in log.read_text()
    assert not list(temporary.iterdir())
