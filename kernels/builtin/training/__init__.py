"""Training: a launch for each layer, step and pass, each of which depends on the one before."""

import math
from collections.abc import Iterator

from kernels.builtin.basics import mean_squared_error
from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.descriptors.training import LearningMethod, Training
from kernels.devices import DeviceFacts
from kernels.planning.arguments import Argument
from kernels.planning.kernel import ANY_TENSOR, Kernel, Tunables, every_feature
from kernels.planning.plan import Launch, Plan, Program

_PROGRAM = Program(("builtin/training/training.cl",))

_Arguments = tuple[Argument, ...]
_NULL: _Arguments = (None, 0)


class _Update:
    """The launches of one batch."""

    def __init__(self, training: Training, number: int) -> None:
        self._training, self._number = training, number
        self._network, self._tensors = training.network, training.tensors

    def launches(self) -> Iterator[Launch]:
        method, layers, times = self._training.method, self._network.layers, range(self._training.steps)
        for t in times:
            for layer in layers:
                yield self._forward(layer, t)
                if method is LearningMethod.RTRL:
                    yield self._carry(layer, t)
        if method is LearningMethod.RTRL:
            yield from map(self._learn_from_derivatives, layers)
        elif method is not LearningMethod.FORWARD:
            yield from (self._backward(layer, t) for t in reversed(times) for layer in reversed(layers))
            yield from map(self._learn_from_deltas, layers)

    def _now(self, name: str, layer: int) -> _Arguments:
        return f"{name}_{layer}", self._tensors[f"{name}_{layer}"].offset(self._number)

    def _before(self, name: str, layer: int, column: int = 0) -> _Arguments:
        if not self._number:
            return f"first_{name}_{layer}", column
        return f"{name}_{layer}", self._tensors[f"{name}_{layer}"].offset(self._number - 1) + column

    def _samples(self, name: str) -> _Arguments:
        return name, self._tensors[name].offset(self._number * self._training.batch % self._training.samples)

    def _sizes(self, layer: int) -> _Arguments:
        return self._training.batch, self._training.steps, self._network.widths[layer]

    def _at_step(self, layer: int, t: int) -> _Arguments:
        return *self._sizes(layer), t, int(layer == self._network.top)

    def _sources(self, layer: int) -> _Arguments:
        below = self._now("outputs", layer - 1) if layer > 1 else self._samples("inputs")
        fed_back = self._network.fed_back(layer)
        above = self._now("outputs", layer + 1) if fed_back else _NULL
        return self._network.widths[layer - 1], *below, fed_back, *above

    def _units(self, layer: int) -> int:
        return self._training.batch * self._network.widths[layer]

    def _forward(self, layer: int, t: int) -> Launch:
        inputs = (*self._at_step(layer, t), *self._sources(layer), *self._before("weights", layer))
        outputs = (*self._now("sums", layer), *self._now("outputs", layer))
        return Launch.over(self._units(layer), _PROGRAM, "forward", *inputs, *outputs)

    def _reader(self, layer: int, column: int) -> _Arguments:
        weights = self._before("weights", layer, column)
        return *self._network.shape(layer), *weights, *self._now("deltas", layer)

    def _backward(self, layer: int, t: int) -> Launch:
        network, is_last, nobody = self._network, t == self._training.steps - 1, (0, 0, *_NULL, *_NULL)
        above = self._reader(layer + 1, 0) if layer < network.top else nobody
        below = self._reader(layer - 1, network.widths[layer - 2]) if layer > 1 and not is_last else nobody
        targets = self._samples("targets") if layer == network.top and is_last else _NULL
        own = (*self._now("sums", layer), *self._now("outputs", layer), *self._now("deltas", layer))
        arguments = (*self._at_step(layer, t), *above, *below, *targets, *own)
        return Launch.over(self._units(layer), _PROGRAM, "backward", *arguments)

    def _carry(self, layer: int, t: int) -> Launch:
        network = self._network
        inputs = (*self._at_step(layer, t), *self._sources(layer), *self._before("weights", layer))
        below = f"derivatives_{layer - 1}" if layer > 1 else None
        above = f"derivatives_{layer + 1}" if t and network.fed_back(layer) else None
        derivatives = (network.weights, network.weights_below(layer), below, above, f"derivatives_{layer}")
        arguments = (*inputs, *self._now("sums", layer), *derivatives)
        return Launch.over(self._units(layer) * network.weights, _PROGRAM, "carry", *arguments)

    def _learn(self, layer: int, entry: str, *arguments: Argument) -> Launch:
        old = (*self._before("step", layer), *self._before("weights", layer))
        new = (*self._now("gradient", layer), *self._now("step", layer), *self._now("weights", layer))
        descent = (self._training.rate, self._training.momentum, *old, *new)
        return Launch.over(math.prod(self._network.shape(layer)), _PROGRAM, entry, *arguments, *descent)

    def _learn_from_deltas(self, layer: int) -> Launch:
        arguments = (*self._sizes(layer), *self._sources(layer), *self._now("deltas", layer))
        return self._learn(layer, "learn_from_deltas", *arguments)

    def _learn_from_derivatives(self, layer: int) -> Launch:
        network, top = self._network, self._network.top
        weights = (network.weights, network.weights_below(layer), math.prod(network.shape(layer)))
        errors = (*self._samples("targets"), *self._now("outputs", top), f"derivatives_{top}")
        return self._learn(layer, "learn_from_derivatives", *self._sizes(top), *weights, *errors)


def _launches(training: Training) -> Iterator[Launch]:
    outputs, width = f"outputs_{training.network.top}", training.network.widths[-1]
    per_epoch, pitch = training.updates // training.epochs, training.steps * width
    for epoch in range(training.epochs):
        for number in range(epoch * per_epoch, (epoch + 1) * per_epoch):
            yield from _Update(training, number).launches()
        if training.method is not LearningMethod.FORWARD:
            last_steps = (outputs, epoch * training.samples * pitch + pitch - width, pitch)
            yield mean_squared_error(training.samples, width, "targets", last_steps, "loss", epoch)


class _Training(Kernel[Training]):
    def plan(self, operation: Training, device: DeviceFacts, tunables: Tunables) -> Plan:
        network, scratch = operation.network, {}
        for layer in network.layers if operation.method is LearningMethod.RTRL else ():
            axes = {"sample": operation.batch, "unit": network.widths[layer], "weight": network.weights}
            scratch[f"derivatives_{layer}"] = Tensor.of(Role.SCRATCH, DataType.F32, **axes)
        return Plan(tuple(_launches(operation)), scratch)


_F32 = {ANY_TENSOR: frozenset({DataType.F32})}

KERNELS = (_Training(name="training", operation=Training, types=_F32, features=every_feature(Training)),)
