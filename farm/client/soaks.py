"""Soaks the units of a farm, or of this machine."""

import logging
import os

from farm.client.client import Client
from farm.config.durations import seconds_in
from farm.config.options import Options
from farm.runs.scratch import scratch_farm
from farm.scheduler.workload import workloads_of
from farm.triage.soak import Soak
from kernels.errors import InputError
from suites.model.data_sets import USUAL

_LOWEST_PRIORITY = 19
# A device without matrix units is spared their products, which are unsupported there.
_DEFAULT_CASES = {
    "sources": ["smoke"],
    "case": [
        f"operations/kernel={kernel}/benchdnn/current/matmul/{types}/1024x2048:2048x1024"
        for kernel, types in (
            ("matmul_matrix", "f16"),
            ("matmul_matrix", "bf16"),
            ("fused_matmul_matrix", "s8:s8:s32"),
        )
    ],
}
_log = logging.getLogger(__name__)


def soak(client: Client, options: Options, duration: str) -> Soak:
    seconds = seconds_in(duration, "--for")
    has_cases = any(options.get(name) for name in ("sources", "benchdnn", "case"))
    plan = client.plan({**({} if has_cases else _DEFAULT_CASES), **options, "data": USUAL})
    if any(part.program or part.fuzz for part in plan.parts):
        raise InputError(
            "a soak compares the bits of kernels, so its plan can have no program and no fuzzing"
        )
    workloads = workloads_of(plan.parts)
    if not client.address:  # Another local run has a farm of its own, so only the system can put it first.
        os.nice(_LOWEST_PRIORITY)
    with scratch_farm(plan.whole, client.address, workloads) as launcher:
        _log.info("soaking for %s; Ctrl-C ends it early, with a report", duration)
        (soaked := Soak(workloads, seconds)).run(launcher)
    return soaked
