"""From the nodes that work on images, in any order of axes, to operations.

Each result has its source's order.
"""

import math
from collections.abc import Mapping, Sequence

from kernels.descriptors.convolution import Convolution, Propagation
from kernels.descriptors.detection import Keypoints
from kernels.descriptors.normalization import BatchNormalization
from kernels.descriptors.operation import Operand, require
from kernels.descriptors.pooling import Pool, PoolAlgorithm
from kernels.descriptors.resampling import Regions, Resize
from kernels.descriptors.tensor import Role, nearest_f32
from kernels.descriptors.windows import Window
from suites.graph.lowering import UNLIMITED, Limits, ending
from suites.graph.tensors import Codec, Image, TensorType

BATCH_NORM_PARAMETERS = ("mean", "variance", "gamma", "beta")


def _require_windows(src: Image, spatial: Sequence[Window]) -> None:
    for letter, window in zip(src.space, spatial, strict=True):
        is_valid = min(window.size, window.windows, window.taps, window.stride, window.dilation) > 0
        require(
            is_valid,
            f"along {letter}, the window, its stride, its dilation and the output must be at least 1",
        )


def _per_channel(name: str, vector: TensorType, src: Image) -> Operand:
    return TensorType(vector.codec, (1, *vector.shape, *[1] * len(src.space))).operand(name)


def convolution(
    src: Image,
    weights: Image,
    bias: TensorType | None,
    spatial: Sequence[Window],
    to: Codec,
    limits: Limits = UNLIMITED,
    groups: int = 1,
    transposed: bool = False,
) -> Convolution:
    """In the filter, o counts the channels of all groups, and i those of one. Padding is the real number 0.

    A transposed convolution's windows slide over its result, and there is one for each element of its source.
    """
    _require_windows(src, spatial)
    inputs, channels = weights.size("i"), weights.size("o")
    require(groups > 0 and channels % groups == 0, f"{channels} channels do not make {groups} groups")
    require(
        inputs * groups == src.size("c"),
        f"the filter is for {inputs * groups} channels, and the input has {src.size('c')}",
    )
    require(not bias or bias.shape == (channels,), f"the bias must have {channels} elements")
    at, outputs = weights.letters.index("o"), channels // groups
    grouped = Image(
        weights.codec,
        (*weights.shape[:at], groups, outputs, *weights.shape[at + 1 :]),
        weights.letters.replace("o", "go"),
    )
    sizes = [window.size if transposed else window.windows for window in spatial]
    dst = src.resized(to, c=channels, **dict(zip(src.space, sizes, strict=True)))
    return Convolution(
        first=src.operand("diff_dst" if transposed else "src"),
        second=grouped.operand(
            "wei", Role.INPUT, "gio" if transposed else "goi", ("group", "output", "input")
        ),
        bias=_per_channel("bias", bias, src) if bias else None,
        propagation=Propagation.DATA if transposed else Propagation.FORWARD,
        groups=groups,
        inputs=outputs if transposed else inputs,
        outputs=inputs if transposed else outputs,
        spatial=tuple(spatial),
        **ending(dst.operand("diff_src" if transposed else "dst", Role.OUTPUT), limits),
    )


def pool(algorithm: PoolAlgorithm, src: Image, spatial: Sequence[Window], to: Codec, limits: Limits) -> Pool:
    _require_windows(src, spatial)
    for letter, window in zip(src.space, spatial, strict=True):
        require(
            max(window.pad, window.trailing_pad) < window.extent,
            f"along {letter}, a window lies wholly in the padding",
        )
    dst = src.resized(
        to, **{letter: window.windows for letter, window in zip(src.space, spatial, strict=True)}
    )
    fields = ending(dst.operand("dst", Role.OUTPUT), limits)
    return Pool(algorithm=algorithm, spatial=tuple(spatial), src=src.operand("src"), **fields)


def batch_norm(
    src: Image,
    dst: TensorType,
    parameters: Mapping[str, TensorType],
    eps: float,
    least_variance: float = math.inf,
) -> BatchNormalization:
    """With given statistics. `least_variance` is known where the variances are constants."""
    require(
        src.shape == dst.shape, f"the input's shape is {list(src.shape)}, and the output's {list(dst.shape)}"
    )
    require(
        src.codec.dtype is dst.codec.dtype,
        f"the input is {src.codec.dtype}, and the output {dst.codec.dtype}",
    )
    for name in BATCH_NORM_PARAMETERS:
        require(name in parameters, f"{name} is missing")
        shape, channels = parameters[name].shape, src.size("c")
        require(len(shape) == 1, f"{name} has {len(shape)} axes, and must have one")
        require(shape == (channels,), f"{name} has {shape[0]} elements, for {channels} channels")
    require(eps < 0 or least_variance + eps > 0, "variance + eps must be above 0")
    mean, variance, gamma, beta = (
        _per_channel(buffer, parameters[name], src)
        for name, buffer in zip(BATCH_NORM_PARAMETERS, ("mean", "variance", "scale", "shift"), strict=True)
    )
    x, result = src.operand("src"), src.resized(dst.codec).operand("dst", Role.OUTPUT)
    return BatchNormalization(
        eps=nearest_f32(eps),
        given=True,
        src=x,
        mean=mean,
        variance=variance,
        gamma=gamma,
        beta=beta,
        **ending(result),
    )


def resize(
    src: Image, height: int, width: int, to: Codec, bilinear: bool, corners: bool, centres: bool
) -> Resize:
    fields = ending(src.resized(to, h=height, w=width).operand("dst", Role.OUTPUT))
    return Resize(
        src=src.operand("src"), bilinear=bilinear, align_corners=corners, half_pixel_centers=centres, **fields
    )


def regions(
    src: Image,
    boxes: TensorType,
    bins: tuple[int, int],
    to: Codec,
    ratios: tuple[float, float],
    samples: tuple[int, int] | None,
) -> Regions:
    fields = ending(src.resized(to, n=boxes.shape[0], h=bins[0], w=bins[1]).operand("dst", Role.OUTPUT))
    return Regions(
        src=src.operand("src"), boxes=boxes.operand("boxes"), ratios=ratios, samples=samples, **fields
    )


def keypoints(
    maps: Image, boxes: TensorType, scores_to: Codec, places_to: Codec, flatness: float
) -> Keypoints:
    shape = (maps.size("n"), maps.size("c"))
    return Keypoints(
        maps=maps.operand("maps"),
        boxes=boxes.operand("boxes"),
        places=TensorType(places_to, (*shape, 2)).operand("places", Role.OUTPUT),
        flatness=flatness,
        **ending(TensorType(scores_to, shape).operand("scores", Role.OUTPUT)),
    )
