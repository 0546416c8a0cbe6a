"""Two ways to carry out one operation after another: on a device, and by the references."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

import numpy as np

from kernels.descriptors.tensor import DataType, Operation, Role
from kernels.errors import Unimplemented
from kernels.planning.plan import combined
from kernels.runtime.device import RunTime
from suites.checking.approx import Approx
from suites.checking.checker import Arrays, Checker
from suites.checking.comparison import DeviceChecker, Tally
from suites.checking.golden import LOOSE, STRICT
from suites.execution.runner import CROWDED, Stage, StrayStore
from suites.execution.timing import measure
from suites.model.case import Bench, Finding, Outcome
from suites.model.context import Mode
from suites.model.diagnosis import Pattern
from suites.references.coded import evaluate


class Machine(Protocol):
    def run(self, operation: Operation, inputs: Arrays) -> Arrays:
        """Both are stored elements. Raises `Invalid` for an operation that contradicts itself."""


class ReferenceMachine:
    def __init__(self) -> None:
        self.operations: dict[str, Operation] = {}  # Each distinct one, by its text.

    def run(self, operation: Operation, inputs: Arrays) -> Arrays:
        if (key := repr(operation)) not in self.operations:
            operation.validate()
            self.operations[key] = operation
        return _nothing(operation) or evaluate(operation, inputs)


class DeviceMachine:
    """Each operation gets guarded memory of its own. Between them the host only keeps the bytes."""

    def __init__(self, bench: Bench, quanta: int = 1) -> None:
        """The case lets a quantised result be so many `quanta` off."""
        self._bench, self._quanta = bench, quanta
        self._done: list[tuple[Stage, Arrays]] = []
        self._forced = [one.operation for one in bench.context.kernels() if one.name == bench.context.kernel]
        self._stages: dict[str, Stage | None] = {}
        self._kernels: dict[str, None] = {}
        self._flops = 0

    def run(self, operation: Operation, inputs: Arrays) -> Arrays:
        """Raises `StrayStore` too, also for an element that was never written."""
        if not (stage := self._stage(operation)):
            return _nothing(operation)
        unwritten: Arrays = {}
        for memory in stage.run(inputs, partial(_state_outputs, operation, inputs, self._quanta)):
            unwritten = {name: memory.is_poison(name) & unwritten.get(name, True) for name in memory.outputs}
        for name, where in unwritten.items():
            if where.any():
                what = f"{where.sum()} of {where.size} elements never written"
                raise StrayStore(
                    f"{name} of {stage.kernel}: {what}, the first at {np.argwhere(where)[0].tolist()}",
                    Pattern.NEVER_WRITTEN,
                )
        self._done.append((stage, inputs))
        self._flops += operation.flops
        return memory.outputs

    def audit(
        self, operation: Operation, sets: Sequence[Arrays], reference: Callable[[Checker], None], tally: Tally
    ) -> None:
        """Holds it to a reference with bounds, on each set of inputs. Raises `Mismatch` or `StrayStore`."""
        if not (stage := self._stage(operation)):
            return
        for inputs in sets:
            for memory in stage.run(inputs, reference):
                audit = DeviceChecker(stage.tensors, inputs, memory, tally)
                reference(audit)
                audit.finish()
        self._done.append((stage, sets[0]))
        self._flops += operation.flops

    def _stage(self, operation: Operation) -> Stage | None:
        if (key := repr(operation)) not in self._stages:  # A recurrent operation repeats its steps.
            self._stages[key] = self._new_stage(operation)
        if stage := self._stages[key]:
            self._kernels[stage.kernel] = None
        return stage

    def _new_stage(self, operation: Operation) -> Stage | None:
        context = self._bench.context
        forced = context.kernel if operation.name in self._forced else None
        pick = context.select(operation, self._bench.device.facts, forced)[0]
        if _nothing(operation):
            return None
        return Stage(self._bench, pick.kernel.name, pick.plan, operation.tensors(), operation.flops)

    @property
    def kernel(self) -> str | None:
        return "+".join(self._kernels) or None

    @property
    def source(self) -> str | None:
        stages = [stage for stage in self._stages.values() if stage]
        return combined(dict.fromkeys(stage.source for stage in stages)) if stages else None

    def passed(self, bound_used: float, notes: tuple[str, ...] = ()) -> Finding:
        """The finding of a case whose results were right. In perf mode it times all that ran, as one."""
        if self._forced and self._bench.context.kernel not in self._kernels:
            raise Unimplemented(f"the case does not run {self._bench.context.kernel}")
        notes += tuple(dict.fromkeys(note for stage, _ in self._done for note in stage.notes))
        if not self.kernel:
            return Finding(
                Outcome.PASS,
                bound_used=bound_used,
                notes=(*notes, "no kernel was launched"),
            )
        time_us, timings = sum(stage.time_us or 0.0 for stage, _ in self._done), []
        if self._bench.context.mode is Mode.PERF:
            with self._bench.alone() as is_alone:
                traffic = sum(stage.traffic for stage, _ in self._done)
                timings.append(
                    measure(
                        self.kernel,
                        traffic,
                        _together([s.loaded(inputs) for s, inputs in self._done]),
                        self.source,
                    )
                )
            time_us, notes = timings[0].median_us, notes + (() if is_alone else (CROWDED,))
        return Finding(
            Outcome.PASS,
            "",
            self.kernel,
            bound_used,
            time_us,
            self._flops,
            timings=tuple(timings),
            source=self.source,
            notes=notes,
        )


def _state_outputs(operation: Operation, inputs: Arrays, quanta: int, checker: Checker) -> None:
    """No verdict rests on this: it finds the operation at fault in a model that missed its goldens."""
    for name, stored in evaluate(operation, inputs).items():
        dtype, value = checker.tensors[name].dtype, stored.astype(np.float64)
        if dtype.is_integer:
            absolute, relative = float(quanta * (dtype not in (DataType.BOOL, DataType.S32))), 0.0
        else:
            absolute, relative = STRICT if dtype is DataType.F32 else LOOSE
        checker.expect(name, (), Approx(value, absolute + relative * np.nan_to_num(np.abs(value))))


def _together(runs: list[Callable[[], RunTime]]) -> Callable[[], RunTime]:
    def run() -> RunTime:
        laps = [one() for one in runs]
        return RunTime(sum(lap.time_us for lap in laps), any(lap.host_clock for lap in laps))

    return run


def _nothing(operation: Operation) -> Arrays:
    """The outputs, if none of them has an element."""
    outputs = {name: tensor for name, tensor in operation.tensors().items() if tensor.role is Role.OUTPUT}
    if any(tensor.elements for tensor in outputs.values()):
        return {}
    return {name: np.empty(tensor.shape, tensor.dtype.numpy_name) for name, tensor in outputs.items()}
