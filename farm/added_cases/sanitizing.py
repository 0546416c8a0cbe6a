"""Picks the small cases of each kernel that `--sanitize` also runs under Oclgrind."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from msgspec.structs import replace

from farm.added_cases.additions import Additions
from farm.added_cases.case_facts import operations_of, reduced, traits, work_of
from farm.model.records import Run
from farm.model.targets import asked_for
from farm.runs.launcher import Launcher
from farm.scheduler.availability import members_for
from farm.scheduler.case_list import CaseList
from farm.scheduler.workload import Workload
from kernels.devices import DeviceFacts
from kernels.errors import ClfarmError
from suites.builtin.operations.tuned import ForcedCase
from suites.builtin.selector.case import SelectorCase
from suites.kernel_tests.case import KernelTestCase
from suites.model.case import Case, Entry
from suites.model.context import Context, Mode
from suites.model.data_sets import USUAL
from workers.transport.roster import Roster

_MOST_WORK = 100_000  # Flops. Oclgrind takes up to three seconds for them.
_MOST_SMALL, _MOST_REDUCED = 12, 4  # Cases of one kernel.


def sanitized(launcher: Launcher, run: Run, workloads: Sequence[Workload]) -> Additions:
    """Without a simulator there is nothing to add, and the run's gaps say so."""
    additions = Additions()
    units = launcher.assign_targets(run).units
    for request, context, cases in workloads:
        on_simulator = request.on_simulator()
        everyone = Roster(launcher.server).members(user=launcher.user) if request.sanitize else []
        members = members_for(on_simulator, everyone)
        simulators = [unit.facts for unit, heartbeat in members if heartbeat.is_healthy]
        devices = {unit.twin_key: unit.facts for unit in asked_for(units, request)}
        if not (simulators and isinstance(cases, CaseList)):
            continue
        context = replace(context, mode=Mode.CHECK, data=USUAL)
        by_kernel: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in cases.entries():
            for kernel in {
                name: None for facts in devices.values() for name in _kernels(entry.case, context, facts)
            }:
                by_kernel[kernel].append(entry)
        by_forced: defaultdict[str | None, dict[str, Entry]] = defaultdict(dict)
        for kernel, entries in by_kernel.items():
            for entry in _small_cases(kernel, entries, context, simulators[0]):
                runs_anyway = kernel in _kernels(entry.case, context, simulators[0])
                by_forced[context.kernel if runs_anyway else kernel][entry.case.id] = entry
        for forced, chosen in by_forced.items():
            forcing = replace(on_simulator, kernel=request.kernel or forced)
            additions.add(forcing, replace(context, kernel=forced), list(chosen.values()))
    return additions


def _kernels(case: Case, context: Context, device: DeviceFacts) -> Iterator[str]:
    """Those that the case runs there. A Python test stands for its own."""
    if isinstance(case, KernelTestCase) and case.test and context.kernel in (None, case.test):
        yield f"{case.file}/{case.test}"
    own = case.kernel if isinstance(case, ForcedCase | SelectorCase) else None
    for operation in operations_of(case):
        with suppress(ClfarmError):
            picks = context.select(operation, device, own or context.kernel)
            yield from (pick.kernel.name for pick in picks[: None if isinstance(case, SelectorCase) else 1])


def _small_cases(
    kernel: str, entries: Sequence[Entry], context: Context, simulator: DeviceFacts
) -> Iterator[Entry]:
    """Large cases are cut down to the limit too, since a race between tiles needs several of them."""

    def is_simulable(case: Case) -> bool:
        is_forcible = not (context.kernel or isinstance(case, KernelTestCase) or operations_of(case)[1:])
        contexts = [context, replace(context, kernel=kernel)] if is_forcible else [context]
        return any(kernel in _kernels(case, each, simulator) for each in contexts)

    work = {entry.case.id: work_of(entry.case, context) for entry in entries}
    ordered = sorted(entries, key=lambda entry: work[entry.case.id])
    small = (
        entry for entry in reversed(ordered) if work[entry.case.id] <= _MOST_WORK and is_simulable(entry.case)
    )
    yield from islice(_diverse(small), _MOST_SMALL)
    large = _diverse(
        entry for entry in ordered if work[entry.case.id] > _MOST_WORK and is_simulable(entry.case)
    )
    smaller = (reduced(entry.case, context, _MOST_WORK, is_simulable) for entry in large)
    yield from map(Entry, islice(filter(None, smaller), _MOST_REDUCED))


def _diverse(entries: Iterator[Entry]) -> Iterator[Entry]:
    """Those with a trait that none before them has."""
    seen: set[str] = set()
    for entry in entries:
        if new := traits(entry.case) - seen:
            seen |= new
            yield entry
