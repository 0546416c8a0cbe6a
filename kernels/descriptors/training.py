"""Epochs of gradient descent on a small network, with the workspace through which each update is checked."""

from enum import StrEnum
from typing import ClassVar

from msgspec import Struct

from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.errors import Invalid

# Of Elliott's function, a z / (1 + |a z|), which every layer but the last has. The last clamps z to [-1, 1].
STEEPNESS = 1.75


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


class Method(StrEnum):
    FORWARD = "forward"  # No learning.
    BACKPROP = "backprop"
    BPTT = "bptt"  # Back-propagation through time.
    RTRL = "rtrl"  # Real-time recurrent learning.


class Training(Struct, frozen=True, kw_only=True):
    """step = momentum * the step before + rate * gradient, and the step is added to the weights.

    The gradient is the mean over a batch of (target - output) * d output / d weight, at a sample's last step.
    """

    name: ClassVar[str] = "training"

    network: Network
    method: Method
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
        passes = {Method.FORWARD: 1, Method.RTRL: 1 + self.network.weights}.get(self.method, 3)
        return 2 * self.network.weights * self.steps * self.samples * self.epochs * passes

    def validate(self) -> None:
        if min(*self.network.widths, self.network.top, self.samples, self.steps, self.epochs) < 1:
            raise Invalid("every size must be at least 1")
        if self.steps > 1 and not self.network.fed_back(1):
            raise Invalid("only a recurrent network with a hidden layer takes several steps")
        if self.method is Method.BACKPROP and self.network.recurrent:
            raise Invalid("a recurrent network learns by bptt or rtrl")

    def features(self) -> frozenset[str]:
        return frozenset({self.method.value})

    def tensors(self) -> dict[str, Tensor]:
        network, f32 = self.network, DataType.F32
        tensors = {
            "inputs": Tensor.of(Role.INPUT, f32, sample=self.samples, time=self.steps, unit=network.widths[0])
        }
        by_unit, by_weight, given = ["sums", "outputs"], [], ["weights"]
        if self.method is not Method.FORWARD:
            tensors["targets"] = Tensor.of(Role.INPUT, f32, sample=self.samples, unit=network.widths[-1])
            tensors["loss"] = Tensor.of(Role.OUTPUT, f32, epoch=self.epochs)
            by_unit += ["deltas"] * (self.method is not Method.RTRL)  # The gradients of the sums.
            by_weight, given = ["gradient", "step", "weights"], ["weights", "step"]
        for layer in network.layers:
            units, inputs = network.shape(layer)
            for name in given:
                tensors[f"first_{name}_{layer}"] = Tensor.of(Role.INPUT, f32, unit=units, input=inputs)
            for names, axes in (
                (by_unit, {"sample": self.batch, "time": self.steps, "unit": units}),
                (by_weight, {"unit": units, "input": inputs}),
            ):
                tensors |= {
                    f"{n}_{layer}": Tensor.of(Role.OUTPUT, f32, update=self.updates, **axes) for n in names
                }
        return tensors
