"""The backward reference against finite differences of the forward one."""

import numpy as np
import pytest
from msgspec.structs import replace

from kernels.descriptors.rnn import Activation, Cell, Direction, Rnn
from suites.checking.checker import DryRun
from suites.checking.random_data import RandomStream
from suites.references import reference_of
from suites.references.rnn.data import fill

CELLS = [(Cell.VANILLA, activation) for activation in Activation] + [
    (c, Activation.TANH) for c in list(Cell)[1:]
]
STEP = 1e-6


def outputs(rnn, inputs):
    checker = DryRun(rnn.tensors, inputs)
    reference_of(rnn).run(checker)
    return checker.outputs


def check_gradients(rnn):
    inputs = {
        name: array.astype(np.float64) for name, array in fill(rnn, RandomStream("gradients", 0)).items()
    }
    gradients = outputs(rnn, inputs)
    forward = replace(rnn, backward=False)
    results = [name for name in forward.tensors if name.startswith("dst_")]

    def loss(name, change):
        moved = outputs(forward, inputs | {name: inputs[name] + change})
        return sum((moved[result] * inputs[f"diff_{result}"]).sum() for result in results)

    random = np.random.default_rng(0)
    for name in inputs.keys() & forward.tensors.keys():
        gradient = gradients[f"diff_{name}"] - inputs.get(f"diff_{name}", 0)  # Less what it was added to.
        for _ in range(2):
            direction = random.standard_normal(inputs[name].shape)
            slope = (loss(name, STEP * direction) - loss(name, -STEP * direction)) / (2 * STEP)
            assert (gradient * direction).sum() == pytest.approx(slope, rel=1e-6, abs=1e-8), name


@pytest.mark.parametrize("direction", Direction)
@pytest.mark.parametrize(("cell", "activation"), CELLS)
def test_a_deep_network(cell, activation, direction):
    sizes = {"layers": 2, "steps": 3, "batch": 2, "input_width": 3, "state_width": 3, "hidden": 3}
    check_gradients(
        Rnn(cell=cell, activation=activation, direction=direction, relu_slope=0.25, backward=True, **sizes)
    )


@pytest.mark.parametrize("direction", [Direction.RIGHT_TO_LEFT, Direction.CONCAT])
@pytest.mark.parametrize(("peephole", "projection"), [(True, None), (False, 3), (True, 3)])
def test_peepholes_and_a_projection(peephole, projection, direction):
    sizes = {"layers": 2, "steps": 3, "batch": 2, "input_width": 3, "state_width": 3}
    options = {"peephole": peephole, "projection": projection, "hidden": 5 if projection else 3}
    check_gradients(Rnn(cell=Cell.LSTM, direction=direction, backward=True, **sizes, **options))


@pytest.mark.parametrize("cell", [Cell.GRU, Cell.LBR_GRU])
def test_attention(cell):
    sizes = {"layers": 1, "steps": 3, "batch": 2, "input_width": 4, "state_width": 3, "hidden": 3}
    check_gradients(Rnn(cell=cell, attention=True, backward=True, **sizes))


@pytest.mark.parametrize("cell", [Cell.VANILLA, Cell.LSTM, Cell.LBR_GRU])
def test_unequal_widths(cell):
    sizes = {"layers": 1, "steps": 1, "batch": 2, "input_width": 4, "state_width": 5, "hidden": 3}
    check_gradients(Rnn(cell=cell, backward=True, accumulate=False, **sizes))
