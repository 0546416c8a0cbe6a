"""What the networks learn, and the weights with which they start."""

import itertools

import numpy as np

from kernels.descriptors.training import LearningMethod, Training
from suites.checking.checker import Arrays
from suites.checking.random_data import RandomStream


def fill(training: Training, draw: RandomStream) -> Arrays:
    network = training.network
    if training.method is LearningMethod.FORWARD:
        # Over the root of a row's length, so that some outputs are clamped and most are not.
        largest = {f"first_weights_{layer}": 2 / network.shape(layer)[1] ** 0.5 for layer in network.layers}
        read = (operand for operand in training.buffers if operand.is_input)
        return {operand.name: draw.reals(operand.shape, largest.get(operand.name, 1.0)) for operand in read}
    if network.recurrent:
        targets = np.array(list(itertools.product((-1.0, 1.0), repeat=training.steps)))
        inputs = targets
    else:
        inputs = np.linspace(-1.0, 1.0, training.samples)[:, None]
        targets = 2 * inputs**2 - 1
    given = {"inputs": inputs[:, :, None].astype(np.float32), "targets": targets.astype(np.float32)}
    for layer in network.layers:
        given[f"first_weights_{layer}"] = draw.reals(network.shape(layer), 0.3)
        given[f"first_step_{layer}"] = np.zeros(network.shape(layer), np.float32)
    return given
