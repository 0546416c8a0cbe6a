"""What is stored, or sent between machines, keeps the names that the release gave it.

formats.json describes the release's records and keys. Add to it for a new release, and never remove from it.
"""

import json
import tempfile
from pathlib import Path

import msgspec

from farm.history.replication import CopyPosition, RunChunk
from farm.model.records import PlannedCase, Result, Run
from farm.model.request import Request
from farm.model.scoreboard import Score, Totals
from farm.remote.orders import Order
from farm.remote.presence import Claim, Peer
from farm.remote.queries import Answer, ListedRun, QueryMessage
from farm.remote.schedules import Schedule
from kernels.selection.tunings import Tuning
from suites.model.case import Finding
from suites.model.context import Context
from tests.support import formats, records
from workers.locks.device_lock import DeviceLock
from workers.locks.memory_budget import MemoryBudget
from workers.protocol import DeviceLocation, Event, Heartbeat, TrialBatch, Unit
from workers.transport.task_queue import BatchSender

RECORDS = {
    "answer": Answer,
    "batch": TrialBatch,
    "case": PlannedCase,
    "context": Context,
    "copy-chunk": RunChunk,
    "copy-position": CopyPosition,
    "event": Event,
    "finding": Finding,
    "heartbeat": Heartbeat,
    "listed-run": ListedRun,
    "order": Order,
    "presence": Peer,
    "query": QueryMessage,
    "request": Request,
    "result": Result,
    "run": Run,
    "schedule": Schedule,
    "score": Score,
    "totals": Totals,
    "tuning": Tuning,
    "unit": Unit,
}
RELEASE = json.loads(Path(__file__).with_name("formats.json").read_text("utf-8"))


def required(lines):
    return {line for line in lines if line.endswith(" is required")}


def test_every_tag_field_and_value_of_the_release_is_still_read():
    assert set(RELEASE["records"]) - required(RELEASE["records"]) <= set(formats.describe(RECORDS))


def test_no_record_of_the_release_needs_a_field_that_it_did_not_have():
    owners = {line.partition(":")[0].rpartition(".")[0] for line in RELEASE["records"]}
    added = required(formats.describe(RECORDS)) - required(RELEASE["records"])
    assert not [line for line in added if line.rpartition(".")[0] in owners]


def test_the_server_keys_of_the_release_are_still_used():
    assert set(RELEASE["keys"]) <= set(formats.server_keys(Path(__file__).parents[2]))


def test_the_task_the_queue_and_the_claim_keep_their_names(server):
    unit, sender, claim = records.unit(), BatchSender(server), Claim(server, "run-1")
    sender.send([(TrialBatch(run="run-1.0", number=0, trials=(), context=""), unit)])
    sender.close()
    assert claim.take()
    with server.client() as client:
        assert client.exists("farm:present:run-1")
        message = msgspec.json.decode(client.lpop(f"farm:queue:{unit.id}"))
    claim.release()
    assert message["headers"]["task"] == "clfarm.run_batch"


def test_the_lock_files_keep_their_names(tmp_path, monkeypatch):
    """Workers of two releases may share a host, and must exclude each other."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    gpu = records.facts()
    DeviceLock(DeviceLocation(None, 0, gpu), records.Waits())
    budget = MemoryBudget("host", 64, records.Waits())
    budget.take(1)
    budget.release()
    names = ["cores.gate", "cores.lock", "memory.host.gate", *(f"memory.host.{n}" for n in range(64))]
    names += [f"{gpu.model}.0.{part}" for part in ("gate", "lock", "launches")]
    assert {path.name for path in tmp_path.iterdir()} == {f"clfarm.{name}" for name in names}
