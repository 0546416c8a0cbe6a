"""The reference against PyTorch, where the definitions agree. It runs only where PyTorch is installed.

The network is built from the case's text, so that a mistake in lowering cannot cancel out.
"""

import re

import numpy as np
import pytest

from suites.checking.checker import DryRun
from suites.checking.random_data import RandomStream
from suites.references import reference_of
from suites.references.rnn.data import fill
from tests.support.harness import cases_of

torch = pytest.importorskip("torch", reason="PyTorch is no dependency of clfarm")

PROJECTED = "--alg=VANILLA_LSTM --with-projection=true"
# PyTorch's module, its options, and for each of its gates which of benchdnn's it is.
CELLS = {
    "--alg=VANILLA_RNN --activation=TANH": ("RNN", {"nonlinearity": "tanh"}, [0]),
    "--alg=VANILLA_RNN --activation=RELU": ("RNN", {"nonlinearity": "relu"}, [0]),
    "--alg=VANILLA_LSTM": ("LSTM", {}, [0, 1, 2, 3]),
    PROJECTED: ("LSTM", {}, [0, 1, 2, 3]),
    "--alg=LBR_GRU": ("GRU", {}, [1, 0, 2]),
}


def one_direction(cell, size, given, d, backwards):
    kind, options, gates = CELLS[cell]
    if cell == PROJECTED:
        options = {"proj_size": size["dic"]}
    module = getattr(torch.nn, kind)(size["slc"], size.get("dhc", size["sic"]), size["l"], **options).double()
    parameters = {}
    for layer in range(size["l"]):
        bias = given["bias"][layer, d]
        inner = torch.cat([0 * bias[:2], bias[3:]]) if kind == "GRU" else 0 * bias
        parameters |= {f"bias_ih_l{layer}": bias[gates].flatten(), f"bias_hh_l{layer}": inner.flatten()}
        for theirs, ours in (("ih", "weights_layer"), ("hh", "weights_iter")):
            parameters[f"weight_{theirs}_l{layer}"] = given[ours][layer, d][:, gates].flatten(1).T
        if cell == PROJECTED:
            parameters[f"weight_hr_l{layer}"] = given["weights_projection"][layer, d].T
    states = tuple(given[name][:, d] for name in ("src_iter", "src_iter_c") if name in given)
    x = given["src_layer"].flip(0) if backwards else given["src_layer"]
    y, last = torch.func.functional_call(module, parameters, (x, states if kind == "LSTM" else states[0]))
    return y.flip(0) if backwards else y, last if kind == "LSTM" else (last,)


@pytest.mark.parametrize("descriptor", ["l1t4mb3sic5slc7", "l3t5mb2sic6slc6"])
@pytest.mark.parametrize("direction", ["left2right", "right2left", "concat", "sum"])
@pytest.mark.parametrize("cell", CELLS)
def test_outputs_and_gradients_agree(cell, direction, descriptor):
    dialect = "legacy"
    if cell == PROJECTED:
        dialect, descriptor = "current", f"{descriptor}dhc9dic{re.search('sic(.)', descriptor)[1]}"
    [case] = cases_of(f"--rnn {cell} --direction={direction} --prop=BWD_DW {descriptor}", dialect)
    inputs = fill(case.operation(), RandomStream(case.id, 0))
    checker = DryRun(case.operation().tensors, inputs)
    reference_of(case.operation()).run(checker)

    size = {key: int(number) for key, number in re.findall(r"([a-z]+)(\d+)", descriptor)}
    given = {n: torch.tensor(array, dtype=torch.float64, requires_grad=True) for n, array in inputs.items()}
    ways = {"left2right": [False], "right2left": [True]}.get(direction, [False, True])
    ys, lasts = zip(*(one_direction(cell, size, given, d, way) for d, way in enumerate(ways)), strict=True)
    results = {"dst_layer": sum(ys) if direction == "sum" else torch.cat(ys, 2)}
    for name, states in zip(("dst_iter", "dst_iter_c"), zip(*lasts, strict=True), strict=False):
        results[name] = torch.stack(states, 1)
    sum((result * given[f"diff_{name}"]).sum() for name, result in results.items()).backward()
    for name in [name for name in given if not name.startswith("diff_")]:
        results[f"diff_{name}"] = given[name].grad + given.get(f"diff_{name}", 0)
    for name, result in results.items():
        np.testing.assert_allclose(checker.outputs[name], result.detach(), rtol=0, atol=1e-12, err_msg=name)
