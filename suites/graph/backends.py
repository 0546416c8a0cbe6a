"""Ways to carry out one operation after another: on a device, by the references, or only on paper."""

from collections import Counter
from functools import partial
from typing import Any, Protocol

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from kernels.descriptors.operation import Operation
from kernels.descriptors.tensor import DataType, Role
from kernels.errors import Unimplemented
from kernels.planning.plan import combined
from kernels.runtime.device import RunTime
from suites.checking.approx import Approx
from suites.checking.checker import Arrays, Checker, DryRun
from suites.checking.failures import StrayStore
from suites.checking.golden import LOOSE, STRICT
from suites.execution.runner import Runner, digest_of_all, fitting
from suites.execution.timing import measure, timed
from suites.model.case import Finding, Harness, Outcome, Timing
from suites.model.context import Mode
from suites.model.diagnosis import Pattern
from suites.model.digests import Checked
from suites.references import reference_of


class Backend(Protocol):
    def run(self, operation: Operation, inputs: Arrays) -> Arrays:
        """Inputs and outputs hold elements as they are stored. The operation must be valid."""


def evaluate(operation: Operation, inputs: Arrays) -> Arrays:
    """The reference's outputs, as they are stored."""
    reference_of(operation).run(dry_run := DryRun(operation.tensors, inputs))
    tensors = operation.tensors
    return {name: values.astype(tensors[name].dtype.numpy_name) for name, values in dry_run.outputs.items()}


class ReferenceBackend:
    def __init__(self) -> None:
        self.operations: dict[Operation, None] = {}  # Each distinct one, in order.

    def run(self, operation: Operation, inputs: Arrays) -> Arrays:
        self.operations[operation] = None
        return _empty_outputs(operation) or evaluate(operation, inputs)


class ConstantBackend:
    """For a graph's shapes and constants. An operation with any other input runs on that one's backend."""

    def run(self, operation: Operation, inputs: Arrays) -> Arrays:
        return _empty_outputs(operation) or evaluate(operation, inputs)


def placeholder(dtype: DataType, shape: tuple[int, ...]) -> NDArray[Any]:
    """Zeros that take no memory."""
    return np.broadcast_to(np.zeros((), dtype.numpy_name), shape)


class PlanningBackend:
    """It computes nothing, and only counts the operations."""

    def __init__(self) -> None:
        self.operations = Counter[Operation]()

    def run(self, operation: Operation, inputs: Arrays) -> Arrays:
        if not _empty_outputs(operation):
            self.operations[operation] += 1
        outputs = ((name, tensor) for name, tensor in operation.tensors.items() if tensor.role is Role.OUTPUT)
        return {name: placeholder(tensor.dtype, tensor.shape) for name, tensor in outputs}


class DeviceBackend:
    """Each operation gets guarded memory of its own. Between them the host only keeps the bytes."""

    def __init__(self, harness: Harness, quanta: int = 1) -> None:
        """`quanta` is how many steps a quantised result may be off."""
        self._harness, self._quanta = harness, quanta
        self._done: list[tuple[Runner, Arrays]] = []
        forced = filter(harness.context.allows, harness.context.kernels()) if harness.context.kernel else ()
        self._forced = {kernel.name: kernel.operation for kernel in forced}
        self._runners: dict[Operation, Runner] = {}
        self._flops = 0

    def run(self, operation: Operation, inputs: Arrays) -> Arrays:
        """Raises `StrayStore` too, also for an element that was never written."""
        use = partial(self._outputs, operation=operation, inputs=inputs)
        if runner := self._runners.get(operation):  # A recurrent operation repeats its steps.
            outputs = use(runner)
        else:
            context = self._harness.context
            forced = context.kernel if type(operation) in self._forced.values() else None
            candidates = context.select(operation, self._harness.device.facts, forced)
            if empty := _empty_outputs(operation):
                return empty
            runner, outputs = next(fitting(self._harness, operation, candidates, use))
        self._done.append((runner, inputs))
        self._flops += operation.flops
        return outputs

    def _outputs(self, runner: Runner, operation: Operation, inputs: Arrays) -> Arrays:
        self._runners[operation] = runner
        unwritten: Arrays = {}
        for memory in runner.run(inputs, partial(_expect_reference, operation, inputs, self._quanta)):
            unwritten = {name: memory.is_poison(name) & unwritten.get(name, True) for name in memory.outputs}
        for name, where in unwritten.items():
            if where.any():
                what = f"{where.sum()} of {where.size} elements never written"
                message = f"{name} of {runner.kernel}: {what}, the first at {np.argwhere(where)[0].tolist()}"
                raise StrayStore(message, Pattern.NEVER_WRITTEN)
        return memory.outputs

    @property
    def operations(self) -> list[Operation]:
        """Each distinct one that has run, in order."""
        return list(self._runners)

    @property
    def kernel(self) -> str | None:
        return "+".join(dict.fromkeys(runner.kernel for runner in self._runners.values())) or None

    @property
    def source(self) -> str | None:
        sources = dict.fromkeys(runner.source for runner in self._runners.values())
        return combined(sources) if sources else None

    @property
    def digest(self) -> str | None:
        """Of all that has run."""
        return digest_of_all(self._runners.values())

    def passed(self, bound_used: float, notes: tuple[str, ...] = ()) -> Finding:
        """The finding of a case whose results were right. In perf mode it times all that ran, as one."""
        if self._forced and not any(runner.kernel in self._forced for runner in self._runners.values()):
            raise Unimplemented(f"the case does not run {self._harness.context.kernel}")
        notes += tuple(dict.fromkeys(note for runner, _ in self._done for note in runner.notes))
        if not self.kernel:
            return Finding(
                Outcome.PASS,
                bound_used=bound_used,
                notes=(*notes, "no kernel was launched"),
                checked=Checked.REFERENCE,
            )
        time_us = sum(runner.time_us or 0.0 for runner, _ in self._done)
        finding = Finding(
            Outcome.PASS, "", self.kernel, bound_used, time_us, self._flops, source=self.source, notes=notes
        )
        has_atomics = any(runner.has_atomics for runner in self._runners.values())
        finding = replace(finding, digest=self.digest, checked=Checked.REFERENCE, has_atomics=has_atomics)
        is_timed = self._harness.context.mode is Mode.PERF
        return timed(finding, self._harness, self._timing) if is_timed else finding

    def _timing(self) -> list[Timing]:
        runs = [runner.loaded(inputs) for runner, inputs in self._done]

        def run_all() -> RunTime:
            times = [run() for run in runs]
            return RunTime(sum(time.time_us for time in times), any(time.host_clock for time in times))

        traffic = sum(runner.traffic for runner, _ in self._done)
        return [measure(self.kernel or "", traffic, run_all, self.source)]


def _expect_reference(operation: Operation, inputs: Arrays, quanta: int, checker: Checker) -> None:
    """No verdict rests on this. It finds the operation at fault in a model that missed its goldens."""
    for name, stored in evaluate(operation, inputs).items():
        dtype, value = checker.tensors[name].dtype, stored.astype(np.float64)
        if dtype.is_integer:
            absolute, relative = 0.0 if dtype in (DataType.BOOL, DataType.S32) else float(quanta), 0.0
        else:
            absolute, relative = STRICT if dtype is DataType.F32 else LOOSE
        checker.expect(name, (), Approx(value, absolute + relative * np.nan_to_num(np.abs(value))))


def _empty_outputs(operation: Operation) -> Arrays:
    """The outputs, if none of them has an element."""
    outputs = {name: tensor for name, tensor in operation.tensors.items() if tensor.role is Role.OUTPUT}
    if any(tensor.elements for tensor in outputs.values()):
        return {}
    return {name: np.empty(tensor.shape, tensor.dtype.numpy_name) for name, tensor in outputs.items()}
