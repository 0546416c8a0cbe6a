"""Epochs of gradient descent on a small network, with the workspace through which each update is checked."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from kernels.descriptors.operation import Operand, Operation, Size, operands_of
from kernels.descriptors.schema import Schema, TensorSpec, numbered
from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.errors import Invalid

# Of Elliott's function, a z / (1 + |a z|), which every layer but the last has. The last clamps z to [-1, 1].
STEEPNESS = 1.75
_NAMED_LAYERS = 4  # A manifest has names for so many.


class Network(Struct, frozen=True):
    """Layer 0 is the input. A recurrent network's hidden layers also read the one above, a step late."""

    widths: tuple[int, ...]
    recurrent: bool = False

    @property
    def top(self) -> int:
        return len(self.widths) - 1

    @property
    def layers(self) -> range:
        """Those that have weights."""
        return range(1, len(self.widths))

    def fed_back(self, layer: int) -> int:
        """How many units of the layer above it reads."""
        return self.widths[layer + 1] if self.recurrent and layer < self.top else 0

    def shape(self, layer: int) -> tuple[int, int]:
        """Of its weights. A unit's row has those for the layer below, those for the one above, and a bias."""
        return self.widths[layer], self.widths[layer - 1] + self.fed_back(layer) + 1

    def weights_below(self, layer: int) -> int:
        return sum(units * inputs for units, inputs in map(self.shape, range(1, layer)))

    @property
    def weights(self) -> int:
        return self.weights_below(self.top + 1)


class LearningMethod(StrEnum):
    FORWARD = "forward"  # No learning.
    BACKPROP = "backprop"
    BPTT = "bptt"  # Back-propagation through time.
    RTRL = "rtrl"  # Real-time recurrent learning.


def _by_layer(*names: str) -> str:
    return " ".join(numbered(f"{name}_{{}}", _NAMED_LAYERS, first=1) for name in names)


class Training(Operation, frozen=True, kw_only=True):
    """Epochs of gradient descent on a small network. It writes every update, so that each can be checked.

    step = momentum * the step before + rate * gradient, and the step is added to the weights.
    The gradient is the mean over a batch of (target - output) * d output / d weight, at a sample's last step.
    """

    name = "training"
    schema = Schema(
        tensors={
            "inputs": TensorSpec("[samples, steps, width_0]"),
            "targets": TensorSpec("[samples, the last layer's width]"),
            _by_layer("first_weights", "first_step"): TensorSpec(
                "A row for each unit: for the layer below, for the layer above if recurrent, and a bias."
            ),
            _by_layer("sums", "outputs", "deltas"): TensorSpec("[update, sample, step, unit]"),
            _by_layer("gradient", "step", "weights"): TensorSpec("[update, unit, input]"),
            "loss": TensorSpec("[epochs]"),
        },
        sizes={
            "layers": "Those that have weights.",
            numbered("width_{}", _NAMED_LAYERS + 1): "The units of a layer, and 0 where there is none.",
            "samples steps epochs": "Samples in an epoch, steps in a sample, and epochs.",
            "rate momentum": "As in the formula.",
        },
        features={
            "backprop bptt rtrl": "It learns by that method. Without one, there is only the forward pass.",
            "recurrent": "A hidden layer also reads the one above, a step late.",
            "online": "There is an update after each sample, and not after each epoch.",
        },
    )

    network: Network
    method: LearningMethod
    samples: int
    steps: int = 1  # Of a sample.
    epochs: int = 1
    online: bool = False  # An update after each sample, and not after each epoch.
    rate: float = 0.0
    momentum: float = 0.0

    @property
    def batch(self) -> int:
        return 1 if self.online else self.samples

    @property
    def updates(self) -> int:
        return self.epochs * self.samples // self.batch

    @property
    def flops(self) -> int:
        weights = self.network.weights
        passes = {LearningMethod.FORWARD: 1, LearningMethod.RTRL: 1 + weights}.get(self.method, 3)
        return 2 * weights * self.steps * self.samples * self.epochs * passes

    def validate(self) -> None:
        if min(*self.network.widths, self.network.top, self.samples, self.steps, self.epochs) < 1:
            raise Invalid("every size must be at least 1")
        if self.steps > 1 and not self.network.fed_back(1):
            raise Invalid("only a recurrent network with a hidden layer takes several steps")
        if self.method is LearningMethod.BACKPROP and self.network.recurrent:
            raise Invalid("a recurrent network learns by bptt or rtrl")

    def sizes(self) -> dict[str, Size]:
        widths = (*self.network.widths, *[0] * _NAMED_LAYERS)[: _NAMED_LAYERS + 1]
        return {
            "layers": self.network.top,
            "samples": self.samples,
            "steps": self.steps,
            "epochs": self.epochs,
            **{f"width_{layer}": width for layer, width in enumerate(widths)},
            "rate": float(self.rate),
            "momentum": float(self.momentum),
        }

    def feature_flags(self) -> dict[str, object]:
        learns = self.method is not LearningMethod.FORWARD
        return {self.method: learns, "recurrent": self.network.recurrent, "online": self.online}

    def with_batch(self, length: int) -> Self | None:
        return replace(self, samples=length) if self.method is LearningMethod.FORWARD else None

    def operands(self) -> Iterable[Operand | None]:
        network, f32 = self.network, DataType.F32
        samples = Tensor.of(Role.INPUT, f32, sample=self.samples, time=self.steps, unit=network.widths[0])
        tensors = {"inputs": samples}
        by_unit, by_weight, given = ["sums", "outputs"], [], ["weights"]
        if self.method is not LearningMethod.FORWARD:
            tensors["targets"] = Tensor.of(Role.INPUT, f32, sample=self.samples, unit=network.widths[-1])
            tensors["loss"] = Tensor.of(Role.OUTPUT, f32, epoch=self.epochs)
            by_unit += [] if self.method is LearningMethod.RTRL else ["deltas"]  # The gradients of the sums.
            by_weight, given = ["gradient", "step", "weights"], ["weights", "step"]
        for layer in network.layers:
            units, inputs = network.shape(layer)
            for name in given:
                tensors[f"first_{name}_{layer}"] = Tensor.of(Role.INPUT, f32, unit=units, input=inputs)
            for names, axes in (
                (by_unit, {"sample": self.batch, "time": self.steps, "unit": units}),
                (by_weight, {"unit": units, "input": inputs}),
            ):
                output = Tensor.of(Role.OUTPUT, f32, update=self.updates, **axes)
                tensors |= {f"{name}_{layer}": output for name in names}
        return operands_of(tensors)


OPERATIONS = (Training,)
