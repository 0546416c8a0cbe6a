"""Each backward reference against finite differences of its forward one."""

import numpy as np
import pytest

from kernels.descriptors.post_ops import BENCHDNN_FUNCTIONS
from tests.support.harness import cases_of
from tests.support.references import inputs_of, outputs_of

STEP = 1e-6
WINDOWS = ["ic3iw9kw3sw2pw1", "ic2ih6iw7oh3ow5kh3kw2sh2sw1ph1pw0dh0dw1", "mb1ic2id4kd2", "ic2iw9ow2kw2sw3"]
FUNCTIONS = [name for name in BENCHDNN_FUNCTIONS if name != "round"]
FROM_DST = [f"{name}_dst" for name in ("clip_v2", "elu", "exp", "logistic", "relu", "sqrt", "tanh")]

# A command without its direction, the forward one, and the backward ones.
LAYERS = [
    *((f"--conv {{}} oc4{sizes}", "FWD_B", "BWD_D BWD_WB") for sizes in WINDOWS),
    ("--conv {} g2ic4ih5oc6kh3ph1", "FWD_B", "BWD_D BWD_WB"),
    ("--ip {} --stag=aBx4b mb3ic5ih2oc4", "FWD_B", "BWD_D BWD_WB"),
    *(
        (f"--pool {{}} --alg={a} {sizes}", "FWD_D", "BWD_D")
        for a in ("max", "avg_np", "avg_p")
        for sizes in WINDOWS
    ),
    *(
        (f"--bnorm {{}} --flags={flags} mb3ic4iw5", "FWD_D", "BWD_DW")
        for flags in ("", "CH", "GCH", "CHR", "CHA")
    ),
    *((f"--lnorm {{}} --flags={flags} 3x4x5", "FWD_D", "BWD_DW") for flags in ("", "CH", "GCH", "CHM", "GM")),
    *((f"--softmax {{}} --alg={alg} 3x4x5", "FWD_D", "BWD_D") for alg in ("SOFTMAX", "LOGSOFTMAX")),
    *(
        (f"--eltwise {{}} --alg={f} --alpha=0.3 --beta=0.7 90", "FWD_D", "BWD_D")
        for f in FUNCTIONS + FROM_DST
    ),
]


@pytest.mark.parametrize(("command", "forward", "backward"), LAYERS)
def test_gradients_match_finite_differences(command, forward, backward):
    random = np.random.default_rng(0)
    [case] = cases_of(command.format(f"--dir={forward}"))
    # Off the corners that the data is planted on.
    inputs = {n: a * random.uniform(0.9, 0.99, a.shape) + 1e-3 for n, a in inputs_of(case).items()}
    outputs = outputs_of(case, inputs)
    diff_dst = random.normal(size=outputs["dst"].shape)
    known = inputs | outputs | {"diff_dst": diff_dst, "workspace": outputs["dst"] > 0}

    gradients = {}
    for direction in backward.split():
        [back] = cases_of(command.format(f"--dir={direction}"))
        gradients |= outputs_of(back, {name: known[name] for name in inputs_of(back)})
    assert {name.removeprefix("diff_") for name in gradients} == inputs.keys() - {"mean", "variance"}
    for name, gradient in gradients.items():
        of = name.removeprefix("diff_")
        along = random.normal(size=gradient.shape)
        up, down = (
            outputs_of(case, inputs | {of: inputs[of] + step * along})["dst"] for step in (STEP, -STEP)
        )
        assert (gradient * along).sum() == pytest.approx(
            ((up - down) * diff_dst).sum() / (2 * STEP), rel=1e-6
        )
