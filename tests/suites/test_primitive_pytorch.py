"""The references against PyTorch, which is given each case's text and nothing of our lowering."""

import re

import numpy as np
import pytest

from kernels.errors import Invalid
from suites.benchdnn.reader import read_file
from suites.model.source import Reading
from tests.support.harness import cases_of
from tests.support.references import inputs_of, outputs_of

torch = pytest.importorskip("torch")
F = torch.nn.functional

WINDOWS = (
    "ic4iw9kw3sw2pw1 ic2ih6iw7oh3ow5kh3kw2sh2sw1ph1pw0dh0dw1 mb1ic2id4kd2 ic2iw9ow2kw2sw3 ic2ih7oh8kh3ph2"
)
COMMANDS = [
    f"--conv --dir=FWD_B,BWD_D,BWD_WB {WINDOWS.replace('ic', 'oc6ic')} {WINDOWS.replace('ic', 'g2oc6ic')}",
    f"--pool --dir=FWD_D,BWD_D --alg=max,avg_np,avg_p {WINDOWS}",
    "--bnorm --dir=FWD_D,BWD_DW --flags=,G,CH,GCH,CHR,CHA mb5ic3 ic4iw5eps0.001 mb3ic2ih4 ic2id3",
    "--lnorm --dir=FWD_D,BWD_DW --flags=,C,CH,M,CM 4x9 2x3x7",
    "--softmax --dir=FWD_D,BWD_D --alg=SOFTMAX,LOGSOFTMAX --axis=0,1,2 3x4x5",
    "--eltwise --dir=FWD_D,BWD_D --alpha=0.25 --beta=1.5 --alg=relu,elu,exp,gelu_erf,gelu_tanh,log,"
    "logistic,mish,pow,soft_relu,sqrt,square,swish,tanh,abs,linear 90",
    "--deconv --dir=FWD_B,BWD_D,BWD_WB --wtag=any,abx ic4iw5oc3kw3sw2pw1 g2ic4ih3oc6oh8kh3sh2 "
    "ic2ih4iw3oc3oh9ow5kh3kw2sh2sw1ph1pw0dh1dw1 mb1ic2id2oc1kd2sd3",
    "--gnorm --dir=FWD_D,BWD_DW --flags=,C,CH g3ic6ih3iw4 g1mb3ic2iw5eps0.001 g4mb1ic4id2",
    "--lrn --dir=FWD_D,BWD_D --alg=ACROSS,WITHIN ic7ih4iw6 ic4iw9ls3alpha0.75beta0.5k2 mb1ic6id4ls4",
    "--prelu --dir=FWD_D,BWD_DW 3x4x5:1x4x1 3x4x5:1x1x1",
    "--resampling --dir=FWD_D,BWD_D --alg=nearest,linear ic2iw5ow13 ic2ih8iw3oh4ow6 ic1id3ih1iw7od5oh2ow2",
    "--shuffle --dir=FWD_D,BWD_D --group=2,3 2x6x3x4",
    "--sdpa --dir=FWD_D,BWD_D --mask=none,buffer,buffer_1d,buffer_2d,causal_top_left,causal_bottom_right "
    "2x4x5x6:2x2x6x9:2x2x9x7 1x1x9x3:1x1x3x4:1x1x4x5",
]


class Text:
    def __init__(self, text):
        driver, *options, descriptor = text.split()
        self.driver, self.descriptor = driver[2:], descriptor.partition("n")[0]
        self.options = dict(option[2:].split("=") for option in options)
        self.keys = {key: float(value) for key, value in re.findall(r"([a-z]+)([\d.]+)", self.descriptor)}
        self.flags = self.options.get("flags", "")

    def along(self, key, default=None):
        """For each spatial axis."""
        stated = [axis for axis in "dhw" if f"i{axis}" in self.keys]
        axes = stated if len(stated) > 1 else stated * (3 - "dhw".index(stated[0]))
        return [int(self.keys[key + axis]) if key + axis in self.keys else default for axis in axes]

    def padded(self, x, value=0.0):
        """So that windows without a pad give the stated output."""
        pads = []
        for i, o, k, s, p, d in zip(*map(self.along, "iokspd", (0, 0, 0, 1, None, 0)), strict=True):
            total = (o - 1) * s + (k - 1) * (d + 1) + 1 - i
            leading = int(total / 2) if p is None else p
            pads = [leading, total - leading, *pads]
        return F.pad(x, pads, value=value)

    @property
    def steps(self):
        return {"stride": self.along("s", 1), "dilation": [gap + 1 for gap in self.along("d", 0)]}


def conv(text, t):
    weights = t["wei"].flatten(0, 1) if "g" in text.keys else t["wei"]
    function = getattr(F, f"conv{t['src'].ndim - 2}d")
    return function(
        text.padded(t["src"]), weights, *flat(t, "bias"), groups=int(text.keys.get("g", 1)), **text.steps
    )


def pool(text, t):
    x, taps, alg = t["src"], text.along("k"), text.options.get("alg", "max")
    if alg == "max":
        y = getattr(F, f"max_pool{len(taps)}d")(text.padded(x, -np.inf), taps, **text.steps)
        return y.clamp(min=float(np.finfo(np.float32).min))

    def sums(images):  # PyTorch's own mean has no dilation.
        ones = torch.ones(x.shape[1], 1, *taps, dtype=x.dtype)
        return getattr(F, f"conv{len(taps)}d")(text.padded(images), ones, groups=x.shape[1], **text.steps)

    return sums(x) / (np.prod(taps) if alg == "avg_p" else sums(torch.ones_like(x)))


def flat(t, *names):
    return [t[name].flatten() if name in t else None for name in names]


def bnorm(text, t):
    statistics = (
        [each.detach() for each in flat(t, "mean", "variance")] if "G" in text.flags else [None, None]
    )
    eps = float(np.float32(text.keys.get("eps", 1 / 16)))
    y = F.batch_norm(
        t["src"], *statistics, *flat(t, "scale", "shift"), training="G" not in text.flags, eps=eps
    )
    y = y + t["post_op0"] if "A" in text.flags else y
    return y.relu() if set("RA") & set(text.flags) else y


def lnorm(text, t):
    x, (scale, shift) = t["src"], flat(t, "scale", "shift")
    if "M" in text.flags:
        return F.rms_norm(x, x.shape[-1:], scale, 1 / 16) + (0 if shift is None else shift)
    return F.layer_norm(x, x.shape[-1:], scale, shift, 1 / 16)


def softmax(text, t):
    return (F.log_softmax if "alg" in text.options else F.softmax)(t["src"], int(text.options.get("axis", 1)))


def eltwise(text, t):
    x, alpha, beta = t["src"], float(text.options["alpha"]), float(text.options["beta"])
    special = {
        "relu": lambda: F.leaky_relu(x, alpha),
        "elu": lambda: F.elu(x, alpha),
        "gelu_erf": lambda: F.gelu(x),
        "gelu_tanh": lambda: F.gelu(x, approximate="tanh"),
        "logistic": x.sigmoid,
        "mish": lambda: F.mish(x),
        "pow": lambda: alpha * x**beta,
        "soft_relu": lambda: F.softplus(x, alpha),
        "swish": lambda: F.silu(alpha * x) / alpha,
        "linear": lambda: alpha * x + beta,
    }
    alg = text.options.get("alg", "relu")
    return special[alg]() if alg in special else getattr(x, alg)()


def deconv(text, t):
    """PyTorch cuts as much off the end as off the start, so both are cut off here."""
    weights = t["wei"].flatten(0, 1) if "g" in text.keys else t["wei"]
    function = getattr(F, f"conv_transpose{t['src'].ndim - 2}d")
    y = function(t["src"], weights, groups=int(text.keys.get("g", 1)), **text.steps)
    for axis, (outputs, pad) in enumerate(zip(text.along("o"), text.along("p"), strict=True), 2):
        leading = int((y.shape[axis] - outputs) / 2) if pad is None else pad
        y = F.pad(y, [0, 0] * (y.ndim - 1 - axis) + [-leading, outputs + leading - y.shape[axis]])
    return y + t.get("bias", 0)


def gnorm(text, t):
    eps = float(np.float32(text.keys.get("eps", 1 / 16)))
    scale, shift = flat(t, "scale", "shift")
    return F.group_norm(t["src"], int(text.keys["g"]), scale, shift, eps)


def lrn(text, t):
    """An even size covers one point less here than in PyTorch, which has no WITHIN either."""
    x, size, is_within = t["src"], int(text.keys.get("ls", 5)), "alg" in text.options
    covered, axes = size - 1 + size % 2, x.ndim - 2 if is_within else 1
    alpha = float(np.float32(np.float32(text.keys.get("alpha", 1 / 8192)) / size**axes)) * covered**axes
    beta, bias = text.keys.get("beta", 0.75), text.keys.get("k", 1)
    if not is_within:
        return F.local_response_norm(x, covered, alpha, beta, bias)
    means = getattr(F, f"avg_pool{axes}d")(F.pad(x * x, [covered // 2] * 2 * axes), covered, 1)
    return x / (bias + alpha * means) ** beta


def prelu(text, t):
    return F.prelu(t["src"], t["wei"].flatten())


def resampling(text, t):
    linear = ("linear", "bilinear", "trilinear")[t["src"].ndim - 3]
    return F.interpolate(t["src"], text.along("o"), mode=linear if "alg" in text.options else "nearest-exact")


def shuffle(text, t):
    return F.channel_shuffle(t["src"], t["src"].shape[1] // int(text.options["group"]))


def sdpa(text, t):
    query, key, kind = t["query"], t["key"].transpose(-1, -2), text.options.get("mask", "")
    mask, (queries, keys) = t["mask"].detach() if "mask" in t else None, (query.shape[2], key.shape[2])
    if kind == "causal_bottom_right":
        mask = torch.ones(queries, keys, dtype=torch.bool).tril(keys - queries)
    return F.scaled_dot_product_attention(
        query, key, t["value"], mask, is_causal=kind == "causal_top_left", enable_gqa=True
    )


def assert_agrees(case):
    text = Text(case.text)
    backward = text.options.get("dir", "").startswith("BWD")
    forward_text = re.sub(
        r"--dir=BWD\w+", "--dir=FWD_B" if "BWD_WB" in case.text else "--dir=FWD_D", case.text
    )
    [forward] = cases_of(forward_text)
    inputs = inputs_of(forward)
    tensors = {name: torch.tensor(array, requires_grad=True) for name, array in inputs.items()}
    theirs, ours = globals()[text.driver](text, tensors), outputs_of(forward, inputs)
    np.testing.assert_allclose(
        ours["dst"], theirs.detach().numpy(), rtol=1e-10, atol=1e-12, err_msg=case.text
    )
    if backward:
        needed = inputs_of(case)
        known = inputs | ours | {"diff_dst": needed["diff_dst"], "workspace": ours["dst"] > 0}
        theirs.backward(torch.tensor(known["diff_dst"]))
        for name, gradient in outputs_of(case, {name: known[name] for name in needed}).items():
            expected = tensors[name.removeprefix("diff_")].grad.numpy()
            np.testing.assert_allclose(
                gradient, expected, rtol=1e-10, atol=1e-10, err_msg=f"{case.text} {name}"
            )


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.split()[0])
def test_outputs_and_gradients_agree(command):
    for case in cases_of(command):
        assert_agrees(case)


@pytest.mark.long
@pytest.mark.parametrize("driver", ["conv", "pool", "bnorm", "lnorm", "softmax"])
def test_upstreams_plain_f32_cases_agree(corpus, driver):
    """PyTorch's layer norm takes no given statistics."""
    plain = re.compile(r"--(dir|alg|axis|flags)=")
    compared = set()
    for entry in read_file(corpus / f"benchdnn/current/{driver}/test_{driver}_ci", Reading()):
        first, *options, descriptor = entry.case.arguments
        text = " ".join([first, *filter(plain.match, options), descriptor.partition("_n")[0]])
        if text not in compared and not (driver == "lnorm" and "=G" in text):
            try:
                assert_agrees(cases_of(text)[0])
            except Invalid:
                continue
            compared.add(text)
    print(len(compared), "cases")
    assert compared
