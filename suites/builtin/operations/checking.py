"""Holds an operation on coded tensors to its reference and bounds."""

from functools import partial

import numpy as np

from kernels.descriptors.coded import CodedOperation
from suites.builtin.operations.data import data_sets
from suites.checking.comparison import Mismatch, Tally
from suites.execution.runner import StrayStore, require_room
from suites.graph.backends import DeviceMachine
from suites.model.case import Bench, Finding, Outcome, Phase
from suites.references.coded import bounds


@np.errstate(all="ignore")
def check(operation: CodedOperation, seed: str, bench: Bench) -> Finding:
    machine, tally = DeviceMachine(bench), Tally()
    bench.enter(Phase.FILL, operation.name, operation.flops)
    bench.reserve(*require_room(operation.tensors(), bench.device.facts))
    try:
        machine.audit(operation, data_sets(operation, seed), partial(bounds.run, operation), tally)
    except StrayStore as fault:
        return fault.finding(machine.kernel)
    except Mismatch as wrong:
        facts = (str(wrong), machine.kernel, wrong.bound_used)
        return Finding(Outcome.FAIL, *facts, diagnosis=wrong.diagnosis, source=machine.source)
    return machine.passed(tally.bound_used, tuple(tally.conclude()))
