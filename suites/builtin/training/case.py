"""The suite's cases: training/forward/SIZES, and training/METHOD/online|offline/SIZES."""

import re
from dataclasses import asdict, dataclass, replace

import msgspec

from kernels.descriptors.operation import Operation
from kernels.descriptors.training import LearningMethod, Network, Training
from suites.execution.case import ProblemCase
from suites.model.case import Case, Entry, Finding, Harness
from suites.model.source import Listed, Source

_NUMBER = "([0-9]{1,9})"


@dataclass(frozen=True, slots=True)
class ForwardCase(ProblemCase):
    """A multilayer perceptron's forward pass."""

    samples: int
    inputs: int
    hidden: int
    outputs: int

    suite = "training/forward"

    @property
    def id(self) -> str:
        return f"{self.suite}/b{self.samples}i{self.inputs}h{self.hidden}o{self.outputs}"

    def sizes(self) -> dict[str, int]:
        return asdict(self)

    def resized(self, sizes: dict[str, int]) -> "ForwardCase":
        return replace(self, **sizes)

    def lowered(self) -> Training:
        network = Network((self.inputs, self.hidden, self.outputs))
        return Training(network=network, method=LearningMethod.FORWARD, samples=self.samples)


@dataclass(frozen=True, slots=True)
class LearningCase:
    """Back-propagation learns a parabola. The recurrent methods learn to recall a sequence of three signs."""

    method: LearningMethod
    online: bool
    hidden: int
    epochs: int

    @property
    def suite(self) -> str:
        return f"training/{self.method}"

    @property
    def id(self) -> str:
        return f"{self.suite}/{'online' if self.online else 'offline'}/h{self.hidden}e{self.epochs}"

    @property
    def limit(self) -> float:
        """Of the last epoch's loss."""
        return 1e-3 if self.method is LearningMethod.BACKPROP else 1e-5

    def sizes(self) -> dict[str, int]:
        return {"hidden": self.hidden, "epochs": self.epochs}

    def resized(self, sizes: dict[str, int]) -> "LearningCase":
        return LearningCase(self.method, self.online, sizes["hidden"], sizes["epochs"])

    def operation(self) -> Training:
        recurrent = self.method is not LearningMethod.BACKPROP
        training = Training(
            network=Network((1, self.hidden, self.hidden, 3 if recurrent else 1), recurrent),
            method=self.method,
            samples=8 if recurrent else 9,
            steps=3 if recurrent else 1,
            epochs=self.epochs,
            online=self.online,
            rate=0.01 if recurrent else 0.1,
            momentum=0.25 if self.online else 0.8,
        )
        training.validate()
        return training

    def operations(self) -> list[Operation]:
        """Its first epoch, since all come down to the same launches."""
        return [msgspec.structs.replace(self.operation(), epochs=1)]

    def run(self, harness: Harness) -> Finding:
        from suites.builtin.training.learning import TrainingRun

        return TrainingRun(self.operation(), self.limit, harness).run()


_CASES: tuple[Case, ...] = (
    ForwardCase(1, 15, 30, 12),
    ForwardCase(7, 65, 129, 33),
    *(LearningCase(LearningMethod.BACKPROP, online, 16, 1000) for online in (True, False)),
    *(
        LearningCase(method, online, 8, epochs)
        for method in (LearningMethod.BPTT, LearningMethod.RTRL)
        for online, epochs in ((True, 200), (False, 500))
    ),
)


def sources() -> list[Source]:
    return [Listed([Entry(case) for case in _CASES])]


def parse_id(case_id: str) -> ForwardCase | LearningCase:
    if found := re.fullmatch(f"training/forward/b{_NUMBER}i{_NUMBER}h{_NUMBER}o{_NUMBER}", case_id):
        return ForwardCase(*map(int, found.groups()))
    if found := re.fullmatch(f"training/(backprop|bptt|rtrl)/(online|offline)/h{_NUMBER}e{_NUMBER}", case_id):
        return LearningCase(LearningMethod(found[1]), found[2] == "online", int(found[3]), int(found[4]))
    raise ValueError("it must read like training/forward/b1i15h30o12 or training/bptt/online/h8e200")
