"""Finds the kernels of a new run whose source is not the one that earlier runs tested."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from farm.analysis.sources import brought_sources
from farm.history import History
from farm.history.columns import Columns
from farm.model.records import PlannedCase, Run
from kernels.devices import DeviceFacts
from kernels.errors import ClfarmError
from kernels.selection.selector import Candidate
from suites.catalog import needs_data, parse_case
from suites.model.case import Lowered, Outcome
from suites.model.context import Context
from suites.model.ordinals import without_ordinal


def changed_brought(context: Context, earlier: Iterable[Context]) -> set[str]:
    """Its packs' kernels and its Python tests that none of the earlier contexts had as they are."""
    known = list(map(brought_sources, earlier))
    allowed = {kernel.name for kernel in context.kernels() if context.allows(kernel)}
    return {
        name
        for name, files in brought_sources(context).items()
        if (name in allowed or name.startswith("python/")) and all(each.get(name) != files for each in known)
    }


def changed_built_in(context: Context, history: History, earlier: Run) -> set[str]:
    """Those for which one of that run's cases now gives another program."""
    columns, changed = Columns(history, earlier), set[str]()
    built_in = {kernel.name for kernel in context.kernels() if not kernel.origin}
    examples = {
        attempt.kernel: (unit, numbers[0])
        for unit, attempt, numbers in columns.executions()
        if attempt.outcome is Outcome.PASS and attempt.kernel in built_in
    }
    for kernel, (unit, number) in examples.items():
        then = history.context_of(earlier.part_of(number))
        for result in history.results_of(earlier, number):
            is_example = result.unit == unit and result.finding.source and not needs_data(result.case.id)
            picks = list(picks_of(result.case, then, [unit.facts])) if is_example else []
            is_its_pick = [pick.kernel.name for pick in picks] == [kernel]
            if is_its_pick and picks[0].plan.fingerprint() != result.finding.source:
                changed.add(picks[0].kernel.name)
    return changed


def picks_of(case: PlannedCase, context: Context, devices: Sequence[DeviceFacts]) -> Iterator[Candidate]:
    """The kernels that the case gets, where that can be known without running it."""
    with suppress(ClfarmError):
        parsed = parse_case(without_ordinal(case.id), case.data)
        forced = getattr(parsed, "kernel", None) or context.kernel
        for operation in parsed.operations() if isinstance(parsed, Lowered) else ():
            for device in devices:
                with suppress(ClfarmError):
                    yield context.select(operation, device, forced)[0]
