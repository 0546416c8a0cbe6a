"""Trains a network on the device, some epochs at a time, and checks every update."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from kernels.descriptors.training import Training
from suites.checking.approx import Approx, Array
from suites.checking.checker import Arrays
from suites.checking.comparison import DeviceChecker, Tally
from suites.checking.failures import Mismatch, WrongResult
from suites.checking.generated import Index
from suites.checking.memory import Memory
from suites.checking.quantized import Quantized
from suites.checking.random_data import RandomStream
from suites.execution.room import require_room
from suites.execution.runner import Runner, digest_of_all
from suites.execution.timing import timed
from suites.model.case import Curve, Finding, Harness, Outcome, Phase
from suites.model.context import Mode
from suites.references.training import data, updates

# Between two read-backs. A wide network gets fewer, since each update's weights are kept.
_MOST_EPOCHS, _MOST_WEIGHTS = 25, 1 << 20
_CURVE_POINTS = 100
# Two right trainings drift apart, so the limit binds only where the reference is this far below it.
_MARGIN = 10


class _Tracker(DeviceChecker):
    """Knows what it was checking when it stopped."""

    def expect(self, name: str, index: Index, expected: Approx | Quantized) -> Array:
        self.name, self.place = name, index[0]
        return super().expect(name, index, expected)


class TrainingRun:
    def __init__(self, training: Training, limit: float, harness: Harness) -> None:
        self._training, self._limit, self._harness = training, limit, harness
        self._runners: dict[int, Runner] = {}  # By their number of epochs.
        self._tally, self._losses, self._time_us = Tally(), list[float](), 0.0
        weights = training.network.weights * training.updates // training.epochs
        self._most = min(training.epochs, _MOST_EPOCHS, max(1, _MOST_WEIGHTS // weights))

    @np.errstate(all="ignore")
    def run(self) -> Finding:
        training, harness = self._training, self._harness
        runner = self._runner(replace(training, epochs=self._most))
        # Not from the case's id, so that the two recurrent methods start alike and their curves compare.
        given = data.fill(training, RandomStream(f"training {training.network.widths}", 0))
        try:
            finding = self._train(given)
        except WrongResult as fault:
            message = f"in the epochs from {len(self._losses) + 1}: {fault}"
            finding = replace(fault.finding(runner.kernel), message=message)
        harness.enter(Phase.CHECK, runner.kernel, training.flops)
        expected = updates.losses(replace(training, epochs=max(1, len(self._losses))), given)
        digest = digest_of_all(self._runners.values())
        finding = replace(runner.described(finding), digest=digest, curve=self._curve(expected))
        if finding.outcome is not Outcome.PASS:
            return finding
        notes = (*self._tally.conclude(), *runner.notes)
        if not expected[-1] * _MARGIN <= self._limit:
            notes += (f"the reference's loss ends at {expected[-1]:.2g}, so the limit is not checked",)
        elif not self._losses[-1] <= self._limit:
            message = f"the loss ends at {self._losses[-1]:.2g}, above the limit of {self._limit:g}"
            return replace(finding, outcome=Outcome.FAIL, message=message)
        finding = replace(finding, time_us=self._time_us, flops=training.flops, notes=notes)
        if harness.context.mode is not Mode.PERF:
            return finding
        first_epochs = replace(training, epochs=self._most)  # They stand for all.
        return timed(replace(finding, flops=first_epochs.flops), harness, lambda: [runner.measure(given)])

    def _runner(self, part: Training) -> Runner:
        if part.epochs not in self._runners:
            context, facts = self._harness.context, self._harness.device.facts
            pick = context.select(part, facts, context.kernel)[0]
            self._harness.enter(Phase.FILL, pick.kernel.name, part.flops)
            require_room(part.tensors, facts)
            self._runners[part.epochs] = Runner(self._harness, pick.kernel.name, pick.plan, part)
        return self._runners[part.epochs]

    def _train(self, given: Arrays) -> Finding:
        while left := self._training.epochs - len(self._losses):
            part = replace(self._training, epochs=min(left, self._most))
            runner = self._runner(part)
            [memory] = runner.run(given, partial(updates.in_order, part))
            try:
                checker = DeviceChecker(runner.tensors, given, memory, self._tally)
                updates.all_at_once(part, checker)
                checker.finish()
            except Mismatch:
                return self._divergence(part, runner, given, memory)
            self._losses += memory.outputs["loss"].tolist()
            self._time_us += runner.time_us or 0.0
            given = {
                name: memory.outputs[name.removeprefix("first_")][-1] if name.startswith("first_") else array
                for name, array in given.items()
            }
        return Finding(Outcome.PASS, bound_used=self._tally.bound_used)

    def _divergence(self, part: Training, runner: Runner, given: Arrays, memory: Memory) -> Finding:
        tracker = _Tracker(runner.tensors, given, memory, Tally())
        try:
            updates.in_order(part, tracker)
        except Mismatch as mismatch:
            assert isinstance(tracker.place, slice)
            is_loss = tracker.name == "loss"
            sound = tracker.place.start * (part.samples if is_loss else part.batch) // part.samples
            where = "the loss" if is_loss else f"layer {tracker.name.rpartition('_')[2]}"
            message = f"diverges in epoch {len(self._losses) + sound + 1}, in {where}: {mismatch}"
            self._losses += memory.outputs["loss"].tolist()
            return replace(mismatch.finding(runner.kernel), message=message)
        raise AssertionError("the updates are wrong together, and right one by one")

    def _curve(self, expected: Array) -> Curve | None:
        """It ends where the device's does, or ahead of a loss that is no number."""
        got = np.array(self._losses)
        if not (count := int(np.cumprod(np.isfinite(got + expected[: len(got)])).sum())):
            return None
        kept = np.linspace(0, count - 1, min(count, _CURVE_POINTS)).round().astype(int)
        four_digits = (tuple(float(f"{loss:.4g}") for loss in losses[kept]) for losses in (got, expected))
        return Curve(tuple((kept + 1).tolist()), *four_digits)
