"""Runs one case of a Python test: calls the test, and then fills, launches, checks and perhaps times."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from kernels.descriptors.tensor import Role
from kernels.errors import Inconclusive, Unimplemented, at_place
from kernels.planning.kernel import Tunables
from kernels.selection.tunings import Variant
from suites.checking.checker import Arrays, DryRun
from suites.checking.comparison import Tally
from suites.checking.failures import Mismatch, WrongResult
from suites.execution.hard_sets import domain_notes, with_hard_sets
from suites.execution.runner import Runner, Work
from suites.execution.timing import timed
from suites.kernel_tests import hints
from suites.kernel_tests.hard_sets import hard_sets
from suites.kernel_tests.instance import Instance
from suites.kernel_tests.launches import Scratch
from suites.kernel_tests.loading import Unpacked
from suites.kernel_tests.recording import Recording
from suites.kernel_tests.reference import TracedReference
from suites.kernel_tests.tensors import EXACT_SET, NamedSize
from suites.kernel_tests.tester import Tester
from suites.kernel_tests.written_blocks import WrittenBlocks
from suites.model.case import Finding, Harness, Outcome, Phase
from suites.model.context import Mode
from suites.model.data_sets import HardSet, chosen
from suites.tracing.graph import Trace

# A few elements may be right by chance, or hide a fault, so such a case runs on several sets of data.
_FEW_ELEMENTS, _SETS_FOR_FEW = 32, 4


def run_case(case: Instance, harness: Harness) -> Finding:
    context, facts = harness.context, harness.device.facts
    if context.kernel not in (None, case.test):
        raise Unimplemented(f"the run forces {context.kernel}, and this is a case of {case.test}")
    test = PreparedTest(case, harness, case.tunables(context, facts))
    if (finding := test.check()).outcome is not Outcome.PASS:
        return finding
    if context.mode is Mode.PERF and finding.time_us:
        return timed(finding, harness, lambda: [test.runner.measure(test.inputs(0))])
    return finding


def _named(name: str, value: Any) -> Any:
    if type(value) is not int:
        return value
    (size := NamedSize(value)).name = name
    return size


@np.errstate(all="ignore")  # Poison is NaN, and an exact result has a bound of zero.
def _record(case: Instance, harness: Harness, tunables: Tunables) -> Recording:
    """Calls the test."""
    declared, folder = case.declared(harness.context), case.folder(harness.context)
    files, path = Unpacked.of(folder, harness.device.cache), folder.tests[case.file]
    recording, definition = Recording(case.id, Trace(files.place)), f"{path}:{declared.line}"
    arguments = {name: _named(name, value) for name, value in case.arguments(declared).items()}
    harness.enter(Phase.TEST)
    with files.mistakes(definition):
        files.function(case.file, case.test)(
            Tester(recording, harness.device, files, path), **arguments, **tunables
        )
        for tensor in recording.tensors.values():
            if tensor.storage.format and tensor.role is Role.INPUT:  # Its decoder is the author's code too.
                _ = tensor.current
    harness.enter(Phase.FILL)
    recording.finish(case.test, definition)
    return recording


def _definition(case: Instance, harness: Harness, name: str, recording: Recording) -> str:
    """All that the test can have drawn its expectations from, and what it declared of the kernel."""
    folder = Unpacked.of(case.folder(harness.context), harness.device.cache).digest
    statements = (each for expectation in recording.expectations.values() for each in expectation.statements)
    declared = [(each.assumptions, each.tolerance, each.defines_nan) for each in statements]
    facts = (
        msgspec.json.encode(harness.device.facts, order="deterministic") if recording.reads_device else b""
    )
    tensors = [tensor.stored for tensor in recording.tensors.values()]
    return repr((folder, case.id, name, harness.context.build_options, declared, tensors, facts))


class PreparedTest:
    """A test that has been called, with a runner for its launches."""

    def __init__(self, case: Instance, harness: Harness, tunables: Tunables) -> None:
        self._recording = recording = _record(case, harness, tunables)
        self._harness, self._references = harness, list[TracedReference]()
        entries = "+".join(dict.fromkeys(call.entry for call in recording.calls))
        name = str(Variant(case.test, dict(tunables))) if tunables else entries  # As `--kernel` takes it.
        tensors = {tensor.name: tensor.stored for tensor in recording.tensors.values()}
        work = Work(tensors, recording.flops, _definition(case, harness, name, recording))
        self.runner = Runner(harness, name, recording.plan(), work)
        counted = (t for t in recording.tensors.values() if not isinstance(t, Scratch | WrittenBlocks))
        self.runner.traffic = (
            sum(t.nbytes for t in counted) if recording.traffic is None else recording.traffic
        )

    def inputs(self, data_set: int) -> Arrays:
        filled = (t for t in self._recording.tensors.values() if t.role in (Role.INPUT, Role.ACCUMULATOR))
        return {tensor.name: tensor.values(data_set) for tensor in filled}

    @np.errstate(all="ignore")
    def check(self) -> Finding:
        recording, runner, tally = self._recording, self.runner, Tally()
        fewest = min(expectation.tensor.size for expectation in recording.expectations.values())
        has_one_set = fewest >= _FEW_ELEMENTS or recording.trace.depends_on_data
        try:
            for data_set in range(1 if has_one_set else _SETS_FOR_FEW):
                self._check_with(TracedReference(recording, self.inputs(data_set)), tally)
            notes = (*self._notes(tally), *runner.notes)
        except WrongResult as wrong:
            finding = runner.described(wrong.finding())
            of_launches = hints.on_launches(recording.calls, self._harness.device, finding)
            lines = (finding.message, *self._references[-1].hints, *hints.on_pattern(finding), *of_launches)
            return replace(finding, message="\n".join(dict.fromkeys(lines)), flops=recording.flops)
        passed = Finding(Outcome.PASS, "", runner.kernel, tally.bound_used, runner.time_us, recording.flops)
        passed = replace(passed, notes=tuple(dict.fromkeys(notes)))
        finding = with_hard_sets(passed, runner, self._harness, self._hard_sets())
        if finding.failed_on:
            lines = (finding.message, *self._references[-1].hints, hints.ON_HARD_DATA)
            return replace(finding, message="\n".join(lines))
        return finding

    def _hard_sets(self) -> Iterator[tuple[HardSet, Arrays, TracedReference]]:
        recording = self._recording
        wanted = chosen(self._harness.context.data, recording.seed, is_users=True)
        for hard_set, inputs in hard_sets(recording, self._references[0].inputs, wanted):
            self._references.append(reference := TracedReference(recording, inputs))
            yield hard_set, inputs, reference

    def _check_with(self, reference: TracedReference, tally: Tally, exact: bool = False) -> None:
        self._references.append(reference)
        self.runner.check(reference.inputs, reference, tally, exact)

    def _notes(self, tally: Tally) -> Iterator[str]:
        """On what the pass does not prove. Raises `Inconclusive` if it would prove nothing."""
        expectations = list(self._recording.expectations.values())
        for name in tally.zeros:
            del tally.totals[name]
            yield f"{name} is zero for all data"
        for blocks in self._recording.written_blocks:
            del tally.totals[blocks.name]
        try:
            has_half_sums = "f16" in self._recording.declared_sums
            exact_tally = self._with_exact_sums() if tally.hides_terms or has_half_sums else None
            yield from (exact_tally or tally).conclude()
        except Inconclusive as error:
            raise Inconclusive(at_place(expectations[0].statements[0].line, str(error))) from None
        for expectation in expectations:
            yield from expectation.notes()
        floats = (t for t in self._recording.tensors.values() if not t.stored.dtype.is_integer)
        yield from domain_notes({tensor.name: tensor.domain for tensor in floats if tensor.domain})

    def _with_exact_sums(self) -> Tally | None:
        """Checks data of 1 and -1, whose sums are exact. Gives the tally if no term can hide there."""
        if self._recording.trace.depends_on_data:
            return None
        reference = TracedReference(self._recording, self.inputs(EXACT_SET))
        try:
            self._check_with(reference, tally := Tally(), exact=True)
        except Mismatch:
            (dry_run := DryRun(self.runner.tensors, reference.inputs)).exact = True
            reference(dry_run)
            if reference.is_exact:
                raise
            return None  # A right kernel may scale each term, where the expression scales their sum.
        return None if tally.hides_terms or tally.is_loose else tally
