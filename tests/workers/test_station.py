"""A real worker, with this test as its coordinator."""

from suites.context import Context, digest
from tests.support.command import wait_for
from workers.delivery import Sender
from workers.ledger import Ledger
from workers.protocol import Batch, Closed, Trial
from workers.roster import Roster


def test_a_worker_refuses_code_itself_and_checks_a_contexts_hash(clfarm, server):
    clfarm.start("worker", "--farm", server.address)
    [(unit, _), *_] = wait_for(Roster(server).members, "the worker")
    ledger, sender = Ledger(server, "run"), Sender(server)
    with_options, plain = Context(build_options=("-w",)).encoded(), Context().encoded()

    def answer(number, name, encoded):
        ledger.publish(name, encoded)
        ledger.offer(number)
        trials = (Trial(number, "selector/matmul/f32/b1m1n1k1"),)
        sender.send(Batch(run="run", number=number, trials=trials, context=name), unit)
        return wait_for(lambda: ledger.read(0.1), "an answer")[0]

    assert "--accept-kernels" in answer(1, digest(with_options), with_options).finding.message
    assert answer(2, digest(plain), with_options) == Closed(2, False, "it cannot read the run's context")
