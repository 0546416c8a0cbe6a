"""Gradient descent in plain float64. It runs freely from the first weights, and gives the expected curve."""

from collections.abc import Callable

import numpy as np

from kernels.descriptors.training import STEEPNESS, LearningMethod, Network, Training
from suites.checking.approx import Array
from suites.checking.checker import Arrays

Weights = dict[int, Array]  # By layer, as are gradients.


class Pass:
    """The forward pass over `inputs`, [sample, time, unit]. What it keeps is by step and layer."""

    def __init__(self, network: Network, weights: Weights, inputs: Array) -> None:
        self.network, self.weights, self.times = network, weights, range(inputs.shape[1])
        self.read: dict[tuple[int, int], Array] = {}
        self.slopes: dict[tuple[int, int], Array] = {}
        samples, top = len(inputs), network.top
        state = {layer: np.zeros((samples, network.widths[layer])) for layer in network.layers}
        ones = np.ones((samples, 1))
        for t in self.times:
            state[0] = inputs[:, t]
            for layer in network.layers:
                above = [state[layer + 1]] if network.fed_back(layer) else []
                self.read[t, layer] = read = np.concatenate([state[layer - 1], *above, ones], axis=1)
                sums = read @ weights[layer].T
                if layer == top:
                    state[layer], self.slopes[t, layer] = sums.clip(-1.0, 1.0), ones
                else:
                    factor = STEEPNESS / (1 + STEEPNESS * np.abs(sums))
                    state[layer], self.slopes[t, layer] = sums * factor, factor * factor / STEEPNESS
        self.outputs = state[top]


def through_time(done: Pass, errors: Array) -> Weights:
    """Back-propagation, which for one step is the ordinary kind."""
    network, weights = done.network, done.weights
    gradients = {layer: np.zeros_like(weights[layer]) for layer in network.layers}
    owed: dict[tuple[int, int], Array] = {(done.times[-1], network.top): errors}
    for t in reversed(done.times):
        for layer in reversed(network.layers):
            if (t, layer) not in owed:
                continue
            deltas, below = owed[t, layer] * done.slopes[t, layer], network.widths[layer - 1]
            gradients[layer] += deltas.T @ done.read[t, layer]
            spread = deltas @ weights[layer]
            owed[t, layer - 1] = owed.get((t, layer - 1), 0.0) + spread[:, :below]
            if network.fed_back(layer):
                owed[t - 1, layer + 1] = spread[:, below:-1]
    return {layer: gradient / len(errors) for layer, gradient in gradients.items()}


def in_real_time(done: Pass, errors: Array) -> Weights:
    """Carries forward each unit's derivative by every weight, [sample, unit, weight]."""
    network, weights = done.network, done.weights
    by = {
        layer: np.zeros((len(errors), width, network.weights)) for layer, width in enumerate(network.widths)
    }
    first = {layer: network.weights_below(layer) for layer in network.layers}
    for t in done.times:
        for layer in network.layers:
            (units, inputs), below = weights[layer].shape, network.widths[layer - 1]
            total = weights[layer][:, :below] @ by[layer - 1]
            if network.fed_back(layer):
                total += weights[layer][:, below:-1] @ by[layer + 1]
            own = first[layer] + np.arange(units * inputs).reshape(units, inputs)
            total[:, np.arange(units)[:, None], own] += done.read[t, layer][:, None]
            by[layer] = total * done.slopes[t, layer][:, :, None]
    flat = np.einsum("su,suw->w", errors, by[network.top]) / len(errors)
    return {k: flat[first[k] :][: weights[k].size].reshape(weights[k].shape) for k in network.layers}


def losses(training: Training, given: Arrays) -> Array:
    """Of each epoch."""
    network = training.network
    gradients: Callable[[Pass, Array], Weights] = (
        in_real_time if training.method is LearningMethod.RTRL else through_time
    )
    weights, steps = (
        {layer: given[f"first_{name}_{layer}"].astype(np.float64) for layer in network.layers}
        for name in ("weights", "step")
    )
    inputs, targets = given["inputs"].astype(np.float64), given["targets"].astype(np.float64)
    errors = np.empty((training.epochs, *targets.shape))
    for epoch in range(training.epochs):
        for first in range(0, training.samples, training.batch):
            batch = slice(first, first + training.batch)
            done = Pass(network, weights, inputs[batch])
            errors[epoch, batch] = targets[batch] - done.outputs
            for layer, gradient in gradients(done, errors[epoch, batch]).items():
                steps[layer] = training.momentum * steps[layer] + training.rate * gradient
                weights[layer] += steps[layer]
    return np.asarray(np.mean((errors / 2) ** 2, axis=(1, 2)))
