"""What the options of the current dialect mean, worked out apart from the descriptor and the reference."""

import numpy as np
import pytest

from kernels.errors import Invalid, Unimplemented
from suites.checking.checker import DryRun
from suites.checking.random_data import RandomStream
from suites.references import reference_of
from suites.references.rnn.data import fill
from tests.support.harness import cases_of


def operation(options):
    [case] = cases_of(f"--rnn {options}")
    return case.operation()


def rehearsed(options):
    """The inputs and the reference's outputs, each of the first layer and direction or of the first step."""
    rnn = operation(options)
    inputs = fill(rnn, RandomStream(options, 0))
    checker = DryRun(rnn.tensors, inputs)
    reference_of(rnn).run(checker)
    first = {"layer": (0, 0), "time": (0,), "column": ()}
    return {
        name: array.astype(np.float64)[first[rnn.tensors[name].axes[0]]]
        for name, array in (inputs | checker.outputs).items()
    }


def products(x, h, given):
    return [np.einsum("bi,igc->gbc", a, given[f"weights_{kind}"]) for a, kind in ((x, "layer"), (h, "iter"))]


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def test_the_output_gate_peeks_at_the_new_cell_state():
    t = rehearsed("--alg=VANILLA_LSTM --with-peephole=true mb3sic5")
    z = sum(products(t["src_layer"], t["src_iter"], t)) + t["bias"][:, None]
    c, peephole = t["src_iter_c"], t["weights_peephole"]
    c = sigmoid(z[1] + peephole[1] * c) * c + sigmoid(z[0] + peephole[0] * c) * np.tanh(z[2])
    np.testing.assert_allclose(t["dst_layer"], sigmoid(z[3] + peephole[2] * c) * np.tanh(c))


def test_attention_takes_from_the_update_gate():
    t = rehearsed("--alg=LBR_AUGRU mb3sic5")
    (x, h), b = products(t["src_layer"], t["src_iter"], t), t["bias"]
    update = (1 - t["attention"]) * sigmoid(x[0] + h[0] + b[0])
    candidate = np.tanh(x[2] + b[2] + sigmoid(x[1] + h[1] + b[1]) * (h[2] + b[3]))
    np.testing.assert_allclose(t["dst_layer"], update * t["src_iter"] + (1 - update) * candidate)


@pytest.mark.parametrize(("prop", "divisor"), [("FWD_I", 8), ("BWD_DW", 64)])
def test_a_linear_lstm(prop, divisor):
    t = rehearsed(f"--alg=VANILLA_LSTM --skip-nonlinear=true --prop={prop} mb3sic8")
    z = sum(products(t["src_layer"], t["src_iter"], t)) + t["bias"][:, None]
    i, f, g, o = z * np.arange(1, 5)[:, None, None] / divisor
    np.testing.assert_allclose(t["dst_layer"], o * (f * t["src_iter_c"] + i * g) * 5 / divisor)


@pytest.mark.parametrize(("data", "scale", "zero", "low"), [("u8", 63.5, 28, 0), ("s8", 32, 0, -128)])
def test_an_int8_gru_quantises_its_state_and_the_reset_one(data, scale, zero, low):
    def stored(real):
        return np.clip(np.rint(scale * real) + zero, low, low + 255) - zero

    t = rehearsed(f"--alg=VANILLA_GRU --cfg=f32{data}f32f32 --scaling=per_oc mb9sic8")
    x, h, b = t["src_layer"] - zero, stored(t["src_iter"]), t["bias"][:, None]
    divisor = scale * 64 * (1 + np.arange(24) / 24).reshape(3, 1, 8)
    u, r, _ = sigmoid(sum(products(x, h, t)) / divisor + b)
    g = np.tanh(sum(products(x, stored(r * h / scale), t)) / divisor + b)[2]
    np.testing.assert_allclose(t["dst_layer"], stored(u * h / scale + (1 - u) * g) / scale)


def test_an_int8_projection_rounds_its_ties_to_even():
    t = rehearsed("--alg=VANILLA_LSTM --with-projection=true --cfg=u8u8u8u8 mb40sic8dhc12dic24")
    quotients = (t["unprojected"][0] - 28) @ t["weights_projection"] / 64
    assert (quotients % 2 == 0.5).any()
    np.testing.assert_array_equal(t["dst_layer"], np.clip(np.rint(quotients) + 28, 0, 255))


@pytest.mark.parametrize(
    ("cfg", "types"),
    [
        ("bf16", "bf16 bf16 bf16 bf16 bf16 bf16"),
        ("f16f32", "f16 f16 f16 f32 f32 f16"),
        ("u8u8u8f32", "u8 u8 s8 f32 f32 f32"),
        ("f32s8f32s8", "s8 f32 s8 f32 f32 s8"),
    ],
)
def test_the_types_of_a_configuration(cfg, types):
    tensors = operation(f"--alg=VANILLA_LSTM --cfg={cfg} sic2").tensors
    names = "src_layer src_iter weights_iter bias dst_iter_c dst_layer".split()
    assert [tensors[name].dtype for name in names] == types.split()


def test_tags_and_strides_change_the_memory():
    tensors = operation("--prop=BWD_DW --tag=ntc:ldgoi:tnc --trivial-strides=false t2mb3sic5slc7").tensors
    assert tensors["src_layer"].strides == (7, 15, 1)
    assert tensors["diff_src_layer"].strides == (7, 14, 1)
    assert tensors["dst_layer"].strides == (16, 5, 1)
    assert tensors["src_iter"].strides == (18, 18, 6, 1)
    assert tensors["weights_layer"].strides == tensors["diff_weights_layer"].strides == (35, 35, 1, 35, 7)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ("--attr-post-ops=relu", Unimplemented, "--attr-post-ops=relu"),
        ("--cfg=u8u8u8u8 --prop=BWD_DW", Unimplemented, "--cfg=u8u8u8u8"),
        ("--tag=ab:any:any", Invalid, "tag ab"),
        ("--with-peephole=true", Invalid, "only an LSTM"),
        ("--alg=LBR_AUGRU --direction=sum", Invalid, "AUGRU"),
    ],
)
def test_a_refusal_names_its_option(options, error, words):
    with pytest.raises(error, match=words):
        operation(f"{options} sic2")
