"""The references for training against finite differences, and against each other."""

import numpy as np
import pytest

from kernels.descriptors.training import LearningMethod, Network
from suites.builtin.training.case import LearningCase
from suites.checking.checker import DryRun
from suites.checking.random_data import RandomStream
from suites.references.training import data, descent, updates
from suites.references.training.descent import Pass, in_real_time, through_time

STEP = 1e-6
NETWORKS = [(Network((2, 4, 3, 2)), 1), (Network((2, 4, 3, 2), recurrent=True), 4)]


def drawn(network, steps):
    random = np.random.default_rng(0)
    weights = {layer: random.uniform(-0.3, 0.3, network.shape(layer)) for layer in network.layers}
    return weights, random.uniform(-1, 1, (5, steps, 2)), random.uniform(-1, 1, (5, 2))


@pytest.mark.parametrize("method", [through_time, in_real_time])
@pytest.mark.parametrize(("network", "steps"), NETWORKS)
def test_every_gradient_matches_finite_differences(network, steps, method):
    weights, inputs, targets = drawn(network, steps)
    done = Pass(network, weights, inputs)
    assert np.abs(done.outputs).max() < 1  # At the clamp, the slope is 1 by definition.

    def half_squared_error(layer, place, change):
        moved = weights[layer].copy()
        moved[place] += change
        outputs = Pass(network, weights | {layer: moved}, inputs).outputs
        return ((targets - outputs) ** 2).sum(axis=1).mean() / 2

    for layer, gradient in method(done, targets - done.outputs).items():
        for place in np.ndindex(gradient.shape):
            fall = half_squared_error(layer, place, -STEP) - half_squared_error(layer, place, STEP)
            assert gradient[place] == pytest.approx(fall / (2 * STEP), rel=1e-5, abs=1e-9)


def curve(method, online, epochs):
    training = LearningCase(method, online, 3, epochs).operation()
    given = data.fill(training, RandomStream("references", 0))
    return training, given, descent.losses(training, given)


@pytest.mark.parametrize("online", [True, False])
def test_the_two_recurrent_methods_learn_alike(online):
    np.testing.assert_allclose(
        curve(LearningMethod.BPTT, online, 30)[2], curve(LearningMethod.RTRL, online, 30)[2], rtol=1e-10
    )


@pytest.mark.parametrize("online", [True, False])
@pytest.mark.parametrize("method", [LearningMethod.BACKPROP, LearningMethod.BPTT, LearningMethod.RTRL])
def test_the_reference_with_bounds_follows_the_free_one(method, online):
    training, given, losses = curve(method, online, 4)
    checker = DryRun(training.tensors, given)
    updates.in_order(training, checker)
    np.testing.assert_allclose(checker.outputs["loss"], losses, rtol=1e-7)  # One has the rate in f32.


def test_the_perceptron_has_852_weights():
    assert Network((15, 30, 12)).weights == 852
