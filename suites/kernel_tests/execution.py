"""Runs one case of a Python test: calls the test, and then fills, launches, checks and perhaps times."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from kernels.descriptors.tensor import Role
from kernels.errors import CheckerError, TestError, Unimplemented, at_place
from kernels.planning.kernel import Tunables
from kernels.planning.plan import Plan
from kernels.selection.tunings import Variant
from suites.checking.approx import Approx
from suites.checking.checker import Arrays, Checker, DryRun
from suites.checking.comparison import Tally
from suites.checking.failures import Mismatch, WrongResult
from suites.execution.runner import Runner, Work
from suites.execution.timing import timed
from suites.kernel_tests import hints
from suites.kernel_tests.expectations import Expectation
from suites.kernel_tests.instance import Instance
from suites.kernel_tests.loading import Unpacked
from suites.kernel_tests.tensors import EXACT_SET, NamedSize, TestTensor
from suites.kernel_tests.tester import Recording, Tester
from suites.model.case import Finding, Harness, Outcome, Phase
from suites.model.context import Mode
from suites.tracing.graph import Step, Trace

# A few elements may be right by chance, or hide a fault, so such a case runs on several sets of data.
_FEW_ELEMENTS, _SETS_FOR_FEW = 32, 4
_NEGLIGIBLE = 2.0**-8  # A bound around a result that is zero for all data, beside inputs of about 1.


def run_case(case: Instance, harness: Harness) -> Finding:
    context, facts = harness.context, harness.device.facts
    if context.kernel not in (None, case.test):
        raise Unimplemented(f"the run forces {context.kernel}, and this is a case of {case.test}")
    test = PreparedTest(case, harness, tunables := case.tunables(context, facts))
    finding = test.check()
    setting = str(Variant(case.test, dict(tunables)))
    if finding.outcome is not Outcome.PASS:
        return replace(finding, message=f"{finding.message}\nit ran as {setting}") if tunables else finding
    if case.tuning(context, facts):
        finding = replace(finding, notes=(*finding.notes, f"it ran as tuned, {setting}"))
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
    recording, definition = Recording(Trace(files.place)), f"{path}:{declared.line}"
    arguments = {name: _named(name, value) for name, value in case.arguments(declared).items()}
    harness.enter(Phase.TEST)
    with files.mistakes(definition):
        tester = Tester(recording, case.id, harness.device, files, path)
        files.function(case.file, case.test)(tester, **arguments, **tunables)
        for tensor in recording.tensors.values():
            if tensor.storage.format:  # Its decoder is the author's code too.
                _ = tensor.current
    harness.enter(Phase.FILL)
    _give_names(list(recording.tensors.values()))
    _check_complete(recording, definition, case.test)
    return recording


def _give_names(tensors: Sequence[TestTensor]) -> None:
    """To those that no variable has named, or one that names several in turn."""
    taken: set[str] = set()
    for number, tensor in enumerate(tensors, 1):
        if not tensor.name or tensor.name in taken:
            tensor.name = f"{tensor.name or 'tensor'} {number}"
        taken.add(tensor.name)


def _check_complete(recording: Recording, definition: str, test: str) -> None:
    if not recording.calls:
        hint = "call what t.kernel returns, with the global size, the local size and the arguments"
        raise TestError(at_place(definition, f"{test} launches nothing; {hint}"))
    if not recording.expectations:
        raise TestError(
            at_place(definition, f"{test} has no t.output or t.inout, so nothing would be checked")
        )
    given = {a.step for call in recording.calls for a in call.arguments if isinstance(a, TestTensor)}
    for step, expectation in recording.expectations.items():
        tensor = expectation.tensor
        if gap := expectation.gap:
            raise TestError(at_place(tensor.place, f"{tensor.name}: no t.expect covers {gap}"))
        if step not in given:
            raise TestError(at_place(tensor.place, f"{tensor.name} is given to no kernel"))


class PreparedTest:
    """A test that has been called, with a runner for its launches."""

    def __init__(self, case: Instance, harness: Harness, tunables: Tunables, name: str = "") -> None:
        """Its results go by `name`, or else by its kernels' entries."""
        self._recording = recording = _record(case, harness, tunables)
        self._device, self._hints, self._zeros = harness.device, list[str](), dict[str, bool]()
        # OpenCL 1.2 refuses a launch of no work items.
        plan = Plan(tuple(call.launch() for call in recording.calls if all(call.global_size)))
        name = name or "+".join(dict.fromkeys(call.entry for call in recording.calls))
        tensors = {tensor.name: tensor.stored for tensor in recording.tensors.values()}
        self.runner = Runner(harness, name, plan, Work(tensors, recording.flops))
        used = (tensor.nbytes for tensor in recording.tensors.values() if tensor.role is not Role.SCRATCH)
        self.runner.traffic = sum(used) if recording.traffic is None else recording.traffic

    def inputs(self, data_set: int) -> Arrays:
        filled = (t for t in self._recording.tensors.values() if t.role in (Role.INPUT, Role.ACCUMULATOR))
        return {tensor.name: tensor.values(data_set) for tensor in filled}

    @np.errstate(all="ignore")
    def check(self) -> Finding:
        runner, flops, tally = self.runner, self._recording.flops, Tally()
        fewest = min(each.tensor.size for each in self._recording.expectations.values())
        has_one_set = fewest >= _FEW_ELEMENTS or self._recording.trace.depends_on_data
        try:
            for data_set in range(1 if has_one_set else _SETS_FOR_FEW):
                self._check_set(self.inputs(data_set), tally)
            notes = (*self._concluded(tally), *self._notes(), *runner.notes)
        except WrongResult as wrong:
            finding = wrong.finding(runner.kernel, runner.source)
            lines = (finding.message, *self._hints, *hints.on_types(self._recording.calls, self._device))
            return replace(finding, message="\n".join(lines), flops=flops)
        passed = Finding(Outcome.PASS, "", runner.kernel, tally.bound_used, runner.time_us, flops)
        return replace(passed, notes=notes, source=runner.source)

    def _check_set(self, inputs: Arrays, tally: Tally, exact: bool = False) -> None:
        def reference(checker: Checker) -> None:
            self._reference(inputs, checker)

        self.runner.check(inputs, reference, tally, exact)

    def _concluded(self, tally: Tally) -> list[str]:
        """Where a term could hide in a bound, data whose sums are exact must pass too, if there is any."""
        for name in (name for name, is_zero in self._zeros.items() if is_zero):
            del tally.totals[name]
        if tally.hides_terms and not self._recording.trace.depends_on_data:
            inputs = self.inputs(EXACT_SET)
            (dry_run := DryRun(self.runner.tensors, inputs)).exact = True
            if self._reference(inputs, dry_run):
                self._check_set(inputs, tally := Tally(), exact=True)
        try:
            return tally.conclude()
        except CheckerError as error:
            first = next(iter(self._recording.expectations.values())).statements[0]
            raise CheckerError(at_place(first.line, str(error))) from None

    def _notes(self) -> Iterator[str]:
        for expectation in self._recording.expectations.values():
            name = expectation.tensor.name
            if expectation.is_by_hand:
                yield f"the bound of {name} was given by hand"
            for statement in expectation.statements:
                for keyword, value in statement.assumptions._asdict().items():
                    if value in ("f16", "native"):
                        yield f'the bound of {name} assumes {keyword}="{value}"'
            if self._zeros.get(name):
                yield f"{name} is zero for all data"

    def _reference(self, inputs: Arrays, checker: Checker) -> bool:
        """States each tensor to the checker. Returns whether all of them are exact."""
        recording, checked, are_exact = self._recording, dict[Step, Approx](), True

        def content(step: Step) -> Approx:
            """An output stands for what the device stored, once that has been checked."""
            tensor = recording.tensors[step]
            return (
                checked[step]
                if tensor.role is Role.OUTPUT
                else tensor.content(inputs[tensor.name], checker.exact)
            )

        for step in dict.fromkeys((*recording.used_outputs, *recording.expectations)):
            expectation = recording.expectations[step]
            tensor = expectation.tensor
            got = checker.read(tensor.name) if tensor.role is Role.OUTPUT else None
            expected = expectation.expected(content, got)
            try:
                stored = checker.expect(tensor.name, (), expectation.for_checker(expected))
            except Mismatch:
                self._hints += hints.on_mismatch(
                    expectation, recording.calls, partial(_passes, checker, expectation, content)
                )
                raise
            checked[step] = tensor.content(stored, checker.exact)
            are_exact &= not np.any(expected.error)
            self._zeros[tensor.name] = self._zeros.get(tensor.name, True) and _is_zero(expected)
        return are_exact


def _is_zero(x: Approx) -> bool:
    """As the log-softmax of one number is. Its bound is small, however large it is beside the value."""
    return bool(x.value.size and (np.abs(x.value) <= x.error / 2**20).all() and np.max(x.error) < _NEGLIGIBLE)


def _passes(checker: Checker, expectation: Expectation, content: Any, **changed: str) -> bool:
    try:
        checker.expect(
            expectation.tensor.name,
            (),
            expectation.for_checker(expectation.expected(content, None, **changed)),
        )
    except Mismatch:
        return False
    return True
