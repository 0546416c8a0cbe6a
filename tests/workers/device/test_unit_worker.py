"""A real worker, with this test as its coordinator."""

from kernels.packs.folder import read_pack
from suites.model.context import Context, digest
from tests.support.command import wait_for
from tests.support.packs import STORE, write_pack
from workers.protocol import BatchClosed, Trial, TrialBatch
from workers.transport.batch_tracker import BatchTracker
from workers.transport.roster import Roster
from workers.transport.task_queue import BatchSender


def test_a_worker_refuses_code_itself_and_checks_a_contexts_hash(clfarm, server):
    clfarm.start("worker", "--farm", server.address)
    [(unit, _), *_] = wait_for(Roster(server).members, "the worker")
    tracker, sender = BatchTracker(server, "run"), BatchSender(server)
    with_options, plain = Context(build_options=("-w",)).encoded(), Context().encoded()

    def answer(number, name, encoded):
        tracker.publish(name, encoded)
        tracker.offer(number)
        trials = (Trial(number, "selector/matmul/f32/b1m1n1k1"),)
        sender.send([(TrialBatch(run="run", number=number, trials=trials, context=name), unit)])
        return wait_for(lambda: tracker.read(0.1), "an answer")[0]

    assert "--accept-kernels" in answer(1, digest(with_options), with_options).finding.message
    assert answer(2, digest(plain), with_options) == BatchClosed(2, False, "it cannot read the run's context")


def test_a_unit_with_two_executors_goes_on_while_one_hangs(clfarm, server):
    clfarm.environment["TMPDIR"] = str(clfarm.folder)  # Or the hang would hold up other tests' timings.
    clfarm.write("worker.toml", "executors = 2\naccept-kernels = true")
    clfarm.start("worker", "--farm", server.address, "--config", "worker.toml")
    [(unit, _), *_] = wait_for(Roster(server).members, "the worker")
    tracker, sender = BatchTracker(server, "run"), BatchSender(server)
    hang = (STORE, f"while (K == 2) *(volatile __global float *)dst = sum; {STORE}")
    hanging = Context(packs=(read_pack(write_pack(clfarm.folder / "pack", hang)),), kernel="mine").encoded()

    def send(number, case):
        tracker.publish(digest(hanging), hanging)
        tracker.offer(number)
        trials = (Trial(number, f"benchdnn/current/matmul/f32/{case}"),)
        batch = TrialBatch(
            run="run", number=number, trials=trials, context=digest(hanging), timeout=600, width=2
        )
        sender.send([(batch, unit)])

    def events():
        tracker.inspect([1, 2], 0)
        return [event for event in tracker.read(0.1) if not isinstance(event, BatchClosed)]

    send(1, "1x2:2x1")
    wait_for(
        lambda: tracker.inspect([1], 0) and Roster(server).members()[0].heartbeat.phase == "run", "the hang"
    )
    send(2, "1x0:0x0" if unit.facts.kind == "gpu" else "1x3:3x1")  # A GPU runs one launch at a time.
    assert [report.trial for report in wait_for(events, "an answer")] == [2]
