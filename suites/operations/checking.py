"""Holds an operation on coded tensors to its reference and bounds."""

from functools import partial

import numpy as np

from kernels.descriptors.coded import CodedOperation
from suites.case import Bench, Finding, Outcome, Phase
from suites.checking.audit import Mismatch, Tally
from suites.machines import DeviceMachine
from suites.operations.data import data_sets
from suites.references.coded import bounds
from suites.staging import StrayStore, require_room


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
