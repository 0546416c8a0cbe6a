"""Kernels against references on seeded random problems, where specs have only a few shapes."""

import math
import random

import numpy as np
import pytest

from kernels.descriptors.coded import F32, S32, Codec, Coded
from kernels.descriptors.detection import Decay, Keypoints, Suppress
from kernels.descriptors.fixed_point import Squash
from kernels.descriptors.hashing import Fingerprint
from kernels.descriptors.reduction import Fold, Reduce
from kernels.descriptors.resampling import Regions, Resize
from kernels.descriptors.tensor import DataType
from kernels.descriptors.windows import Convolution, Image, Pool, Pooling, Slide
from suites.machines import DeviceMachine, ReferenceMachine
from suites.references.coded.hashing import fingerprint64


def image(pick, letters, **sizes):
    axes = "".join(pick.sample(letters, len(letters)))
    return Image(Coded(F32, tuple(sizes.get(letter) or pick.randint(2, 7) for letter in axes)), axes)


def convolution(pick):
    space, groups, channels = "dhw"[pick.randrange(3) :], pick.randint(1, 3), pick.randint(1, 3)
    weights = image(
        pick, f"oi{space}", o=2 * groups, i=channels, **{axis: pick.randint(1, 3) for axis in space}
    )
    slides = {
        a: Slide(
            pick.randint(1, 6), weights.size(a), pick.randint(1, 3), pick.randint(-1, 3), pick.randint(1, 2)
        )
        for a in space
    }
    src = image(pick, f"nc{space}", c=groups * channels)
    return Convolution(
        src, slides, F32, weights, Coded(F32, (2 * groups,)), groups, pick.random() < 0.5, (-1, math.inf)
    )


def pooling(pick):
    space = "dhw"[pick.randrange(3) :]
    slides = {axis: Slide(2, 3, pick.randint(1, 2), pick.randint(0, 2), pick.randint(1, 2)) for axis in space}
    return Pooling(image(pick, f"nc{space}", h=5, w=4, d=3), slides, F32, pick.choice(list(Pool)))


def resize(pick):
    options = pick.choice([(False, False), (True, False), (False, True)])
    return Resize(
        image(pick, "nchw"), pick.randint(1, 9), pick.randint(1, 9), F32, pick.random() < 0.5, *options
    )


def regions(pick):
    samples = pick.choice([None, (0, 0), (2, 3)])
    return Regions(
        image(pick, "nchw"),
        pick.randint(1, 3),
        pick.randint(1, 3),
        F32,
        Coded(F32, (4, 4)),
        (2.0, 1.5),
        samples,
    )


def suppress(pick):
    shapes = {"scores": Coded(F32, (12, 3)), "boxes": Coded(F32, (12, pick.choice([1, 3]), 4))}
    limits = {
        "most": pick.choice([-1, 5]),
        "most_in_class": pick.choice([-1, 3]),
        "by_class": pick.random() < 0.5,
    }
    how = {"decay": pick.choice(list(Decay)), "overlap": 0.3, "sigma": 0.5, "least_decayed": 0.1}
    return Suppress(first_class=pick.randrange(2), least_score=0.05, **shapes, **limits, **how)


def keypoints(pick):
    return Keypoints(image(pick, "nchw", n=3, h=4, w=4), Coded(F32, (3, 4)), F32, F32, 1e-5)


def reduce(pick):
    codec, fold = pick.choice([F32, S32]), pick.choice(list(Fold))
    src = Coded(codec, tuple(pick.randint(1, 3) for _ in range(4)))
    return Reduce(
        fold, src, frozenset(pick.sample(range(4), pick.randint(0, 2))), S32 if "arg" in fold else codec
    )


def fingerprint(pick):
    return Fingerprint(3, Coded(Codec(DataType.U8), (2, pick.randint(1, 28))))


def data(name, tensor, numbers):
    if name == "boxes":
        corners = numbers.uniform(0, 4, (*tensor.shape[:-1], 2))
        return np.concatenate([corners, corners + numbers.uniform(0.5, 6, corners.shape)], -1)
    if tensor.codec.dtype.is_integer:
        return (
            numbers.integers(0, 2, tensor.shape)
            if name == "images"
            else numbers.integers(-99, 99, tensor.shape)
        )
    return numbers.uniform(-1, 1, tensor.shape)


@pytest.mark.parametrize(
    "make", [convolution, pooling, resize, regions, suppress, keypoints, reduce, fingerprint]
)
def test_kernel_and_reference_agree(bench, make):
    for seed in range(60):
        operation, numbers = make(random.Random(seed)), np.random.default_rng(seed)
        inputs = {
            n: data(n, t, numbers).astype(t.codec.dtype.numpy_name) for n, t in operation.sources().items()
        }
        with np.errstate(all="ignore"):
            expected, got = (
                machine.run(operation, inputs) for machine in (ReferenceMachine(), DeviceMachine(bench))
            )
        for name in expected:
            np.testing.assert_allclose(
                got[name], expected[name], rtol=1e-5, atol=1e-5, err_msg=f"{name} of {operation}"
            )


@pytest.mark.parametrize("integer_bits", [0, 3, 4, 6])
@pytest.mark.parametrize("is_tanh", [False, True])
def test_the_fixed_point_curves_agree_on_every_input_and_stay_near_the_real_ones(
    bench, is_tanh, integer_bits
):
    src = np.arange(-(2**15), 2**15).astype(np.int16)
    squash = Squash(Coded(Codec(DataType.S16), src.shape), integer_bits, is_tanh)
    expected, got = (
        one.run(squash, {"src": src})["dst"] for one in (ReferenceMachine(), DeviceMachine(bench))
    )
    np.testing.assert_array_equal(got, expected)
    x = src * 2.0 ** (integer_bits - 15)
    assert np.abs(got - 2**15 * (np.tanh(x) if is_tanh else 1 / (1 + np.exp(-x)))).max() < 16


def test_fingerprints_are_farmhashs_own():
    found = [fingerprint64(bytes(range(65, 65 + length))) for length in (5, 12, 29)]
    assert found == [810150157697533163, 7391481311667217336, 4686268097695853849]
