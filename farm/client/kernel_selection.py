"""Explains which kernel the selector picks for a case, and tunes that choice."""

import logging
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from farm.analysis import explanation
from farm.client.client import Client
from farm.config.contexts import context_of
from farm.config.options import Options
from farm.config.plans import plan_of
from farm.history.tuning_store import tunings_of
from farm.model.targets import chosen
from farm.runs.display import DisplayFactory
from farm.runs.scratch import scratch_farm
from farm.scheduler.case_list import CaseList
from farm.scheduler.workload import workloads_of
from farm.tuning.rounds import TuningResult, TuningRounds
from kernels.errors import FarmError, InputError, Invalid, Unimplemented
from suites.model.case import Lowered

_log = logging.getLogger(__name__)


def explain(client: Client, options: Options) -> Iterator[tuple[str, list[explanation.Explanation]]]:
    """Yield a case's id and an explanation for each device, for each operation of each case."""
    request = plan_of(options).whole
    cases, context = CaseList(request.selection), context_of(request)
    if cases.tests:
        raise InputError("a Python test names its own kernels, so there is no choice to explain")
    if not (units := chosen(list(client.units(request.devices)), request.devices)):
        raise FarmError("there is no device to explain it for; `clfarm doctor` says why")
    context = replace(context, tunings=tunings_of(units, client.server))
    for case in cases.cases():
        try:
            operations = case.operations() if isinstance(case, Lowered) else []
        except (Invalid, Unimplemented) as error:
            _log.info("%s is %s, and reaches no selector: %s", case.id, type(error).__name__.lower(), error)
            continue
        for operation in operations:
            yield case.id, list(explanation.explain(operation, units, context))


def tune(
    client: Client, options: Options, most: int, display_for: DisplayFactory | None
) -> Iterator[TuningResult]:
    """Yield each result once it is stored. At the end, raise `FarmError` if cases were left untuned."""
    plan, gaps, has_winner, is_red = client.plan(options), [], False, False
    if program := next((part.program for part in plan.parts if part.program), None):
        raise InputError(f"the plan runs the program {program}, and only kernels can be tuned")
    workloads = workloads_of(plan.parts)
    with scratch_farm(plan.whole, client.address) as launcher:
        for workload in workloads:
            rounds = TuningRounds(workload, launcher, display_for)
            for result in rounds.results(workload.cases.numbered(Counter()), most):
                has_winner |= bool(result.search and result.search.winner)
                is_red |= result.is_red
                yield result
            gaps += rounds.gaps
    if not is_red and (gaps or not has_winner):
        raise FarmError("; ".join(dict.fromkeys(gaps)) or "no case had a kernel to tune")
