"""Runs an operation on a device and checks it: select, fill, build, run, compare, and perhaps time."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from kernels.descriptors.tensor import Operation
from kernels.errors import CheckerError
from kernels.selection.selector import Candidate
from suites.checking.checker import Arrays
from suites.checking.comparison import DeviceChecker, Mismatch, Tally
from suites.checking.random_data import RandomStream, telling_data
from suites.execution.runner import CROWDED, Stage, StrayStore, require_room
from suites.execution.timing import measure
from suites.model.case import Bench, Finding, Outcome, Phase
from suites.model.context import Mode
from suites.references import REFERENCES


class Data(Struct, frozen=True):
    random: list[Arrays]
    exact: Arrays | None = None  # With sums that no order rounds, where a term would hide in the bound.
    notes: tuple[str, ...] = ()  # On what it cannot show.
    wide: Arrays | None = None  # It may saturate the result, so it can fail a case but proves no pass.


class Problem(Struct, frozen=True):
    """What most cases come down to. The seed alone decides the data."""

    operation: Operation
    seed: str
    kernel: str | None = None  # The only one that may run.

    def data(self) -> Data:
        operation, reference = self.operation, REFERENCES[self.operation.name]
        fill, exact = (
            partial(reference.fill, operation),
            reference.exact_fill(operation, RandomStream(self.seed, -1)),
        )
        if reference.may_degenerate(operation):
            sets, notes = telling_data(
                operation.tensors(), self.seed, fill, partial(reference.run, operation)
            )
        else:
            sets, notes = [fill(RandomStream(self.seed, 0))], []
        if not sets:
            raise CheckerError("every draw of data overflows f32 or shows nothing")
        return Data(
            sets, exact, tuple(notes), reference.wide_fill(operation, sets[0], RandomStream(self.seed, -2))
        )

    def run(self, bench: Bench, every_kernel: bool = False) -> Finding:
        """Runs the selector's pick, or every eligible kernel. The first that is wrong decides."""
        context, operation = bench.context, self.operation
        candidates = context.select(operation, bench.device.facts, self.kernel or context.kernel)
        timed = context.mode is Mode.PERF
        with np.errstate(all="ignore"):  # Poison is NaN, and an exact result has a bound of zero.
            return self._run(bench, candidates if every_kernel or timed else candidates[:1], timed)

    def _run(self, bench: Bench, candidates: Sequence[Candidate], timed: bool) -> Finding:
        operation, names = self.operation, tuple(candidate.kernel.name for candidate in candidates)
        bench.enter(Phase.FILL, names[0], operation.flops)
        require_room(operation.tensors(), bench.device.facts)
        stages = [
            Stage(bench, c.kernel.name, c.plan, operation.tensors(), operation.flops) for c in candidates
        ]
        data, findings = self.data(), []
        for stage in stages:
            findings.append(self.check(stage, data))
            if findings[-1].outcome is not Outcome.PASS:
                return findings[-1]
        bound_used = max(finding.bound_used or 0.0 for finding in findings)
        finding = replace(findings[0], bound_used=bound_used, also_passed=names[1:])
        if not (timed and finding.time_us):
            return finding
        with bench.alone() as is_alone:
            timings = tuple(
                measure(stage.kernel, stage.traffic, stage.loaded(data.random[0]), stage.source)
                for stage in stages
            )
        notes = () if is_alone else (CROWDED,)
        return replace(finding, time_us=timings[0].median_us, timings=timings, notes=finding.notes + notes)

    def check(self, stage: Stage, data: Data) -> Finding:
        finding = partial(Finding, kernel=stage.kernel, source=stage.source, flops=self.operation.flops)
        tally, exact_tally = Tally(), Tally()
        try:
            for inputs in data.random:
                self._audit(stage, inputs, tally)
            if data.exact:
                self._audit(stage, data.exact, exact_tally, exact=True)
            if data.wide:
                self._audit(stage, data.wide, Tally())
        except StrayStore as fault:
            return replace(fault.finding(stage.kernel), source=stage.source)
        except Mismatch as mismatch:
            return finding(
                Outcome.FAIL, str(mismatch), bound_used=mismatch.bound_used, diagnosis=mismatch.diagnosis
            )
        notes = (*data.notes, *(exact_tally if data.exact else tally).conclude(), *stage.notes)
        return finding(Outcome.PASS, bound_used=tally.bound_used, time_us=stage.time_us, notes=notes)

    def _audit(self, stage: Stage, inputs: Arrays, tally: Tally, exact: bool = False) -> None:
        reference = partial(REFERENCES[self.operation.name].run, self.operation)
        checked = None
        for memory in stage.run(inputs, reference, exact):
            if checked is None or not memory.has_outputs_of(checked):
                audit = DeviceChecker(stage.tensors, inputs, checked := memory, tally, exact)
                reference(audit)
                audit.finish()
