"""The reference for training against finite differences, and its methods against each other."""

import numpy as np
import pytest

from kernels.descriptors.training import LearningMethod, Network, Training
from suites.builtin.training.case import LearningCase
from suites.checking.checker import DryRun
from suites.checking.random_data import RandomStream
from suites.references.training import data, updates

STEP = 1e-6
NETWORKS = [(Network((2, 4, 3, 2)), 1), (Network((2, 4, 3, 2), recurrent=True), 4)]


def drawn(training):
    random = np.random.default_rng(0)
    inputs = (operand for operand in training.buffers if operand.is_input)
    sizes = {"inputs": 1, "targets": 1}
    return {o.name: random.uniform(-1, 1, o.shape) * sizes.get(o.name, 0.3) for o in inputs}


def outputs_of(training, given):
    updates.in_order(training, alone := DryRun(training.tensors, given))
    return alone.outputs


@pytest.mark.parametrize("method", [LearningMethod.BPTT, LearningMethod.RTRL])
@pytest.mark.parametrize(("network", "steps"), NETWORKS)
def test_every_gradient_matches_finite_differences(network, steps, method):
    training = Training(network=network, method=method, samples=5, steps=steps)
    forward = Training(network=network, method=LearningMethod.FORWARD, samples=5, steps=steps)
    given = drawn(training)
    outputs = outputs_of(training, given)
    assert np.abs(outputs["outputs_3"]).max() < 1  # At the clamp, the slope is 1 by definition.

    def half_squared_error(layer, place, change):
        moved = given[f"first_weights_{layer}"].copy()
        moved[place] += change
        last_step = outputs_of(forward, given | {f"first_weights_{layer}": moved})["outputs_3"][0, :, -1]
        return ((given["targets"] - last_step) ** 2).sum(axis=1).mean() / 2

    for layer in network.layers:
        for place, gradient in np.ndenumerate(outputs[f"gradient_{layer}"][0]):
            fall = half_squared_error(layer, place, -STEP) - half_squared_error(layer, place, STEP)
            assert gradient == pytest.approx(fall / (2 * STEP), rel=1e-5, abs=1e-9)


@pytest.mark.parametrize("online", [True, False])
def test_the_two_recurrent_methods_learn_alike(online):
    def curve(method):
        training = LearningCase(method, online, 3, 30).operation()
        return updates.losses(training, data.fill(training, RandomStream("references", 0)))

    through_time = curve(LearningMethod.BPTT)
    np.testing.assert_allclose(through_time, curve(LearningMethod.RTRL), rtol=1e-10)
    assert through_time[-1] < through_time[0]


def test_the_perceptron_has_852_weights():
    assert Network((15, 30, 12)).weights == 852
