"""From trials to the starts of a program that run them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from suites.model.case import Finding
from suites.model.ordinals import without_ordinal
from suites.programs import batches, case
from suites.programs.benchdnn_log import BenchdnnTranscript
from suites.programs.benchdnn_timing import TimingTranscript
from suites.programs.listing import TestList
from suites.programs.transcript import Transcript
from workers.protocol import Trial


class TrialReader(Protocol):
    def admit(self, trial: Trial) -> object:
        """Return a key that the trials in one process must share. Raises ValueError for a bad case."""

    def transcript(self, trials: Sequence[Trial], scratch: Path) -> Transcript | Finding: ...

    def idle(self, like: Trial, scratch: Path) -> Transcript | None:
        """A start with the same arguments and no case, if the program has one."""


class Tests:
    def __init__(self, tests: TestList) -> None:
        self._tests, self._names = tests, dict[int, str]()

    def admit(self, trial: Trial) -> object:
        if (test := case.parse_id(without_ordinal(trial.case))).kind is not self._tests.program.kind:
            raise ValueError(f"{test.program} is of the kind {self._tests.program.kind} here")
        self._names[trial.number] = test.name
        # A process runs each test once.
        return trial.case.partition("#")[2] if self._tests.SHARES_PROCESSES else trial.number

    def transcript(self, trials: Sequence[Trial], scratch: Path) -> Transcript | Finding:
        return self._tests.transcript([self._names[trial.number] for trial in trials], scratch)

    def idle(self, like: Trial, scratch: Path) -> Transcript | None:
        idle = self._tests.SHARES_PROCESSES and self._tests.transcript([], scratch)
        return idle if isinstance(idle, Transcript) else None


class Problems:
    """For benchdnn, which either checks or times them."""

    def __init__(self, is_timed: bool = False) -> None:
        self._kind = TimingTranscript if is_timed else BenchdnnTranscript
        self._cases: dict[int, batches.ProgramCase] = {}

    def admit(self, trial: Trial) -> object:
        problem = self._cases[trial.number] = batches.parse_id(without_ordinal(trial.case))
        return problem.words and problem.process_key

    def transcript(self, trials: Sequence[Trial], scratch: Path) -> Transcript:
        cases = [self._cases[trial.number] for trial in trials]
        return self._kind(cases[0].driver, cases)

    def idle(self, like: Trial, scratch: Path) -> Transcript | None:
        return self._kind(self._cases[like.number].driver, [])
