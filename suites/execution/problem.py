"""Runs an operation on a device and checks it: select, fill, build, run, compare, and perhaps time."""

from functools import partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from kernels.descriptors.batches import batch_axis
from kernels.descriptors.operation import Operation
from kernels.planning.kernel import Domains
from kernels.planning.plan import Sums
from suites.checking.comparison import Tally
from suites.checking.failures import WrongResult
from suites.execution.data import DataSets, data_sets, hard_sets, in_domains
from suites.execution.hard_sets import domain_notes, with_hard_sets
from suites.execution.projection import Projection
from suites.execution.repetition import RepeatingRunner
from suites.execution.room import require_room
from suites.execution.runner import Runner, fitting
from suites.execution.timing import timed
from suites.model.case import Finding, Harness, Outcome, Phase
from suites.model.context import Context, Mode
from suites.model.data_sets import DATA_VERSION, chosen
from suites.model.digests import Checked
from suites.references import reference_of


class Problem(Struct, frozen=True):
    """What most cases come down to. The seed alone decides the data."""

    operation: Operation
    seed: str
    kernel: str | None = None  # The only one that may run.
    with_edge_cases: bool = False
    whole: Operation | None = None  # It runs in the operation's place, and repeats it along its batch.

    def data(self, version: int = DATA_VERSION, for_matrix_units: bool = False) -> DataSets:
        return data_sets(self.operation, self.seed, self.with_edge_cases, version, for_matrix_units)

    def projection(self, context: Context) -> Projection | None:
        """The first version of the data has no exact set for it."""
        is_allowed = context.data_version > 1 and not (context.recheck or self.whole)
        return Projection.of(self.operation, self.seed) if is_allowed else None

    @np.errstate(all="ignore")  # Poison is NaN, and an exact result has a bound of zero.
    def run(self, harness: Harness, every_kernel: bool = False) -> Finding:
        """Runs the selector's pick, or every eligible kernel. The first that is wrong decides."""
        context, is_timed = harness.context, harness.context.mode is Mode.PERF
        operation, batch = self.whole or self.operation, batch_axis(self.operation) if self.whole else None
        candidates = context.select(operation, harness.device.facts, self.kernel or context.kernel)
        harness.enter(Phase.FILL, candidates[0].kernel.name, operation.flops)
        require_room(
            operation.tensors, harness.device.facts, (RepeatingRunner if batch else Runner).host_copies
        )
        new_runner = partial(RepeatingRunner, self.operation, batch) if batch else Runner
        truncates = any(candidate.sums is not Sums.F32 for candidate in candidates)
        data, projection = self.data(context.data_version, truncates), self.projection(context)
        runners, findings = list[Runner](), list[Finding]()
        domains = {candidate.kernel.name: candidate.kernel.within for candidate in candidates}

        def check(runner: Runner) -> Finding:
            runner.projection = None if domains[runner.kernel] else projection
            return self._check_all(runner, harness, data, domains[runner.kernel])

        for runner, finding in fitting(harness, operation, candidates, check, new_runner):
            if finding.outcome is not Outcome.PASS:
                return finding
            runners.append(runner)
            findings.append(finding)
            if not (every_kernel or is_timed):
                break
        bound_used = max(finding.bound_used or 0.0 for finding in findings)
        others = tuple(runner.kernel for runner in runners[1:])
        checked = Checked.of({finding.checked for finding in findings if finding.checked})
        finding = replace(findings[0], bound_used=bound_used, also_passed=others, checked=checked)
        if is_timed and finding.time_us:
            return timed(finding, harness, lambda: (runner.measure(data.random[0]) for runner in runners))
        return finding

    def _check_all(self, runner: Runner, harness: Harness, data: DataSets, within: Domains) -> Finding:
        """On the usual data, and then on the hard sets that the case gets with that kernel."""
        operation, wanted = self.operation, chosen(harness.context.data, self.seed, runner.is_users)
        # A manifest calls a source by its own name, also where it shares the result's buffer.
        names = {
            operand.alias or operand.name: operand.name for operand in operation.buffers if operand.is_read
        }
        domains = {names[name]: ends for name, ends in within.items() if name in names}
        runner.watches_starts |= bool(wanted)
        finding = self.check(runner, data.within(domains, operation.tensors))
        if finding.outcome is not Outcome.PASS:
            return finding
        reference, hard = reference_of(operation).run, hard_sets(operation, self.seed, data.random[0], wanted)
        sets = ((name, in_domains(inputs, domains, operation.tensors), reference) for name, inputs in hard)
        return with_hard_sets(
            replace(finding, notes=(*finding.notes, *domain_notes(domains))), runner, harness, sets
        )

    def check(self, runner: Runner, data: DataSets) -> Finding:
        reference, flops = reference_of(self.operation).run, (self.whole or self.operation).flops
        tally, exact_tally = Tally(), Tally()
        try:
            for inputs in data.random:
                runner.check(inputs, reference, tally)
            if data.exact:
                runner.check(data.exact, reference, exact_tally, exact=True)
            for inputs in data.extreme:
                runner.check(inputs, reference, Tally())
        except WrongResult as wrong:
            return replace(runner.described(wrong.finding()), flops=flops)
        notes = (*data.notes, *(exact_tally if data.exact else tally).conclude(), *runner.notes)
        passed = Finding(Outcome.PASS, "", runner.kernel, tally.bound_used, runner.time_us, flops)
        return replace(runner.described(passed), notes=notes)
