"""States a test's expectations to a checker, for one set of data."""

from functools import partial

import numpy as np

from kernels.descriptors.tensor import Role
from suites.checking.approx import Approx
from suites.checking.checker import Arrays, Checker
from suites.checking.failures import Mismatch
from suites.kernel_tests import hints
from suites.kernel_tests.expectations import Expectation
from suites.kernel_tests.recording import Recording
from suites.tracing.graph import Step

_NEGLIGIBLE = 2.0**-8  # A bound around a result that is zero for all data, beside inputs of about 1.
_ROUGH = 1 / 8  # Of the mean value. No lack of precision explains a larger mean error.


class TracedReference:
    """Its attributes describe its latest call."""

    def __init__(self, recording: Recording, inputs: Arrays) -> None:
        self._recording, self.inputs = recording, inputs
        self.is_exact = False
        self.hints: list[str] = []  # On a mismatch.

    def __call__(self, checker: Checker) -> None:
        recording, checked = self._recording, dict[Step, Approx]()
        self.is_exact = True
        content = partial(self._content, checker, checked)
        for step in dict.fromkeys((*recording.used_outputs, *recording.expectations)):
            expectation = recording.expectations[step]
            tensor = expectation.tensor
            expected = expectation.expected(
                content, checker.read(tensor.name) if tensor.role is Role.OUTPUT else None
            )
            try:
                stored = checker.expect(tensor.name, (), expectation.for_checker(expected))
            except Mismatch:
                explains = partial(self._explains, checker, checked, expectation)
                self.hints = list(hints.on_mismatch(expectation, recording.calls, explains))
                raise
            checked[step] = tensor.content(stored, checker.exact)
            self.is_exact &= not np.any(expected.error)
            if _is_all_but_zero(expected):
                checker.note_zero(tensor.name)
        for blocks in recording.written_blocks:  # Their bytes have been checked as fields.
            checker.expect(blocks.name, (), Approx(checker.read(blocks.name)))

    def _content(self, checker: Checker, checked: dict[Step, Approx], step: Step) -> Approx:
        """An output stands for what the device stored, once that has been checked."""
        if (tensor := self._recording.tensors[step]).role is Role.OUTPUT:
            return checked[step]
        return tensor.content(self.inputs[tensor.name], checker.exact)

    def _explains(
        self, checker: Checker, checked: dict[Step, Approx], expectation: Expectation, **changed: str
    ) -> bool:
        """Whether the device's numbers are right under other assumptions, and not only by a vast bound."""
        expected = expectation.expected(partial(self._content, checker, checked), None, **changed)
        try:
            got = checker.expect(expectation.tensor.name, (), expectation.for_checker(expected))
        except Mismatch:
            return False
        is_finite = np.isfinite(expected.value)
        return bool(
            np.abs(got - expected.value)[is_finite].sum() <= _ROUGH * np.abs(expected.value)[is_finite].sum()
        )


def _is_all_but_zero(x: Approx) -> bool:
    return bool(0 < np.max(x.error, initial=0.0) < _NEGLIGIBLE and (np.abs(x.value) <= x.error / 2**20).all())
