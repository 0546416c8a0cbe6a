"""Runs the operations of a case that has several. Each is a problem with data of its own."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from kernels.descriptors.operation import Operation
from kernels.errors import Inconclusive, Unimplemented
from kernels.planning import plan
from suites.checking.hashing import combined
from suites.execution.problem import Problem
from suites.model.case import Finding, Harness, Outcome, Timing
from suites.model.digests import Checked

Counted = tuple[Finding, int]  # With how often its operation runs.


def run_series(
    operations: Mapping[Operation, int], seed: str, harness: Harness, may_be_inconclusive: bool = False
) -> Finding:
    """The first that is wrong decides. Times add up, each as often as its operation runs.

    With `may_be_inconclusive`, one that random data cannot judge only leaves a note.
    """
    if forced := harness.context.kernel:
        kinds = {kernel.operation for kernel in harness.context.kernels() if harness.context.allows(kernel)}
        if not (operations := Counter({op: count for op, count in operations.items() if type(op) in kinds})):
            raise Unimplemented(f"the case does not run {forced}")
    passes, notes = list[Counted](), [] if operations else ["no kernel was launched"]
    for operation, count in operations.items():
        try:
            finding = Problem(operation, seed).run(harness)
        except Inconclusive as reason:
            if not may_be_inconclusive:
                raise
            notes.append(f"random data shows nothing of its {operation.name}: {reason}")
            continue
        if finding.outcome is not Outcome.PASS:
            return finding
        passes.append((finding, count))
    whole = passes[0][0] if [count for _, count in passes] == [1] else _together(passes)
    return replace(whole, notes=_distinct((*whole.notes, *notes)))


def _distinct(words: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, words)))


def _together(passes: Sequence[Counted]) -> Finding:
    if not (findings := [finding for finding, _ in passes]):
        return Finding(Outcome.PASS, checked=Checked.REFERENCE)
    whole = Finding(
        Outcome.PASS,
        kernel="+".join(_distinct(each.kernel for each in findings)),
        bound_used=max(each.bound_used or 0.0 for each in findings),
        time_us=sum((each.time_us or 0.0) * count for each, count in passes) or None,
        flops=sum(each.flops * count for each, count in passes),
        notes=_distinct(note for each in findings for note in each.notes),
        source=plan.combined(_distinct(each.source for each in findings)),
        hard_sets=_distinct(name for each in findings for name in each.hard_sets),
        digest=combined(bytes.fromhex(each.digest or "") for each in findings).hex(),
        checked=Checked.of({each.checked for each in findings if each.checked}),
        has_atomics=any(each.has_atomics for each in findings),
        on_matrix_units=any(each.on_matrix_units for each in findings),
    )
    picks = [(each.timings[0], count) for each, count in passes if each.timings]
    if not picks:
        return whole
    time_us = sum(pick.median_us * count for pick, count in picks)
    timing = Timing(
        kernel=whole.kernel or "",
        median_us=time_us,
        spread=sum(pick.spread * pick.median_us * count for pick, count in picks) / time_us,
        laps=min(pick.laps for pick, _ in picks),
        nbytes=sum(pick.nbytes * count for pick, count in picks),
        host_clock=any(pick.host_clock for pick, _ in picks),
        source=whole.source,
        on_matrix_units=whole.on_matrix_units,
    )
    return replace(whole, timings=(timing,))
