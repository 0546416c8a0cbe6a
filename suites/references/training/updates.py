"""Each update, with its bounds, from the weights that the one before left.

So rounding errors never pile up, and the thousandth epoch is held to the same bounds as the first.
"""

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.tensor import nearest_f32
from kernels.descriptors.training import STEEPNESS, LearningMethod, Training
from suites.checking.approx import Approx, Array
from suites.checking.checker import Arrays, Checker, DryRun
from suites.checking.sums import Factor, Sum
from suites.references.basics import mean_squared_errors

_ALL = slice(None)


def in_order(training: Training, checker: Checker) -> None:
    """The first that is wrong is the first to fail."""
    for number in range(training.updates):
        _Updates(training, checker, number, number + 1).run()


def losses(training: Training, given: Arrays) -> Array:
    """Of each epoch, when the reference runs alone from the first weights."""
    in_order(training, alone := DryRun(training.tensors, given))
    return alone.outputs["loss"]


def all_at_once(training: Training, checker: Checker) -> None:
    """Far quicker, but only for a checker that already holds a device's results."""
    _Updates(training, checker, 0, training.updates).run()


def _divisor(sums: Array) -> Approx:
    return Approx(np.abs(sums)) * STEEPNESS + 1.0


def _product(total: Sum, exact: Array, inexact: Approx) -> Sum:
    carried = np.abs(exact) @ inexact.error
    return total.product(exact, Factor(inexact.value)).add(Approx(np.zeros_like(carried), carried))


class _Updates:
    """Every array's first axis is the update."""

    def __init__(self, training: Training, checker: Checker, first: int, last: int) -> None:
        self.training, self.network, self.checker = training, training.network, checker
        self.span, self.times = slice(first, last), range(training.steps)
        numbers = np.arange(first * training.batch, last * training.batch)
        self.samples = numbers.reshape(-1, training.batch) % training.samples
        self.inputs = checker.read("inputs")[self.samples]
        self.weights = {layer: self._before("weights", layer) for layer in self.network.layers}
        self.sources: dict[tuple[int, int], Array] = {}  # By step and layer.

    def run(self) -> None:
        for t in self.times:
            for layer in self.network.layers:
                self._forward(layer, t)
        if self.training.method is LearningMethod.FORWARD:
            return
        outputs = self._read("outputs", self.network.top, self.times[-1])
        errors = Approx(self.checker.read("targets")[self.samples]) - outputs
        gradients = self._in_real_time if self.training.method is LearningMethod.RTRL else self._through_time
        for layer, total in gradients(errors).items():
            self._descend(layer, total / float(self.training.batch))
        self._loss()

    def _before(self, name: str, layer: int) -> Array:
        first, last = self.span.start, self.span.stop
        if first:
            return self.checker.read(f"{name}_{layer}", slice(first - 1, last - 1))
        later = [self.checker.read(f"{name}_{layer}", slice(0, last - 1))] if last > 1 else []
        return np.concatenate([self.checker.read(f"first_{name}_{layer}")[None], *later])

    def _read(self, name: str, layer: int, t: int) -> Array:
        return self.checker.read(f"{name}_{layer}", self.span, _ALL, t)

    def _expect(self, name: str, layer: int, expected: Approx, *index: int | slice) -> Array:
        return self.checker.expect(f"{name}_{layer}", (self.span, *index), expected)

    def _forward(self, layer: int, t: int) -> None:
        below = self._read("outputs", layer - 1, t) if layer > 1 else self.inputs[:, :, t]
        above = np.zeros((*self.samples.shape, self.network.fed_back(layer)))
        if t and above.size:
            above = self._read("outputs", layer + 1, t - 1)
        self.sources[t, layer] = sources = np.concatenate([below, above, np.ones_like(below[..., :1])], 2)
        total = Sum().product(sources, Factor(self.weights[layer].swapaxes(1, 2))).total()
        sums = self._expect("sums", layer, total, _ALL, t)
        is_top = layer == self.network.top
        outputs = Approx(sums.clip(-1.0, 1.0)) if is_top else Approx(sums) * STEEPNESS / _divisor(sums)
        self._expect("outputs", layer, outputs, _ALL, t)

    def _slopes(self, layer: int, t: int) -> Approx:
        sums = self._read("sums", layer, t)
        if layer == self.network.top:
            return Approx(np.ones_like(sums))
        return Approx(np.full_like(sums, STEEPNESS)) / (_divisor(sums) * _divisor(sums))

    def _through_time(self, errors: Approx) -> dict[int, Approx]:
        network, deltas = self.network, dict[tuple[int, int], Array]()
        for t in reversed(self.times):
            for layer in reversed(network.layers):
                total = Sum()
                if layer < network.top:
                    fed_forward = self.weights[layer + 1][..., : network.widths[layer]]
                    total.product(deltas[t, layer + 1], Factor(fed_forward))
                elif t == self.times[-1]:
                    total.add(errors)
                if (t + 1, layer - 1) in deltas:
                    fed_back = self.weights[layer - 1][..., network.widths[layer - 2] : -1]
                    total.product(deltas[t + 1, layer - 1], Factor(fed_back))
                expected = total.total() * self._slopes(layer, t)
                deltas[t, layer] = self._expect("deltas", layer, expected, _ALL, t)
        totals = {layer: Sum() for layer in network.layers}
        for (t, layer), delta in deltas.items():
            totals[layer].product(delta.swapaxes(1, 2), Factor(self.sources[t, layer]))
        return {layer: total.total() for layer, total in totals.items()}

    def _in_real_time(self, errors: Approx) -> dict[int, Approx]:
        """Derivatives, [update, sample, unit, weight], are too many to keep, so their bounds are carried."""
        network, derivatives = self.network, dict[int, Approx]()
        for t in self.times:
            for layer in network.layers:
                units, below = network.widths[layer], network.widths[layer - 1]
                own = np.zeros((*self.samples.shape, units, network.weights))
                rows = np.arange(units)[:, None]
                own[:, :, rows, self._columns(layer)] = self.sources[t, layer][:, :, None]
                total, weights = Sum().add(own), self.weights[layer][:, None]
                if layer > 1:
                    _product(total, weights[..., :below], derivatives[layer - 1])
                if t and network.fed_back(layer):
                    _product(total, weights[..., below:-1], derivatives[layer + 1])
                derivatives[layer] = total.total() * self._slopes(layer, t)[..., None]
        terms, total = derivatives[network.top] * errors[..., None], Sum()
        for sample, unit in np.ndindex(errors.value.shape[1:]):
            total.add(terms[:, sample, unit])
        flat = total.total()
        return {layer: flat[:, self._columns(layer)] for layer in network.layers}

    def _columns(self, layer: int) -> NDArray[np.intp]:
        """Where each of the layer's weights stands among those of the network."""
        units, inputs = self.network.shape(layer)
        return self.network.weights_below(layer) + np.arange(units * inputs).reshape(units, inputs)

    def _descend(self, layer: int, expected: Approx) -> None:
        # A kernel gets its constants as f32.
        rate, momentum = nearest_f32(self.training.rate), nearest_f32(self.training.momentum)
        gradient = Approx(self._expect("gradient", layer, expected))
        step = self._expect("step", layer, Approx(self._before("step", layer)) * momentum + gradient * rate)
        self._expect("weights", layer, Approx(self.weights[layer]) + step)

    def _loss(self) -> None:
        """Of the epochs that end among these updates."""
        per_epoch = self.training.samples // self.training.batch
        first, last = self.span.start // per_epoch, self.span.stop // per_epoch
        if first < last:
            updates = slice(first * per_epoch, last * per_epoch)
            outputs = self.checker.read(f"outputs_{self.network.top}", updates, _ALL, self.times[-1])
            targets = self.checker.read("targets").ravel()
            loss = mean_squared_errors(targets, outputs.reshape(last - first, -1))
            self.checker.expect("loss", (slice(first, last),), loss)
