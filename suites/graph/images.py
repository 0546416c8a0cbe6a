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
from kernels.descriptors.resampling import Regions, Resampling
from kernels.descriptors.tensor import Role, nearest_f32
from kernels.descriptors.windows import Window
from kernels.errors import Invalid
from suites.graph.lowering import UNLIMITED, Limits, result_fields
from suites.graph.tensors import Codec, ImageType, TensorType

BATCH_NORM_PARAMETERS = ("mean", "variance", "gamma", "beta")
_FILTER_AXES = ("group", "output", "input")


def _require_windows(src: ImageType, spatial: Sequence[Window]) -> None:
    for letter, window in zip(src.space, spatial, strict=True):
        if min(window.size, window.windows, window.taps, window.stride, window.dilation) < 1:
            what = "the window, its stride, its dilation and the output"
            raise Invalid(f"along {letter}, {what} must be at least 1")


def _per_channel(name: str, vector: TensorType, src: ImageType) -> Operand:
    return TensorType(vector.codec, (1, *vector.shape, *[1] * len(src.space))).operand(name)


def _in_groups(weights: ImageType, groups: int) -> ImageType:
    at, channels = weights.letters.index("o"), weights.size("o")
    require(groups > 0 and channels % groups == 0, f"{channels} channels do not make {groups} groups")
    shape = (*weights.shape[:at], groups, channels // groups, *weights.shape[at + 1 :])
    return ImageType(weights.codec, shape, weights.letters.replace("o", "go"))


def convolution(
    src: ImageType,
    weights: ImageType,
    bias: TensorType | None,
    spatial: Sequence[Window],
    to: Codec,
    limits: Limits = UNLIMITED,
    groups: int = 1,
    transposed: bool = False,
) -> Convolution:
    """In the filter, o counts the channels of all groups, and i those of one. Padding is the real number 0.

    If it has an axis g, both count those of one group.

    A transposed convolution's windows slide over its result, and there is one for each element of its source.
    """
    _require_windows(src, spatial)
    weights = weights if "g" in weights.letters else _in_groups(weights, groups)
    inputs, outputs = weights.size("i"), weights.size("o")
    if inputs * groups != src.size("c"):
        raise Invalid(f"the filter is for {inputs * groups} channels, and the input has {src.size('c')}")
    channels = groups * outputs
    require(not bias or bias.shape == (channels,), f"the bias must have {channels} elements")
    sizes = [window.size if transposed else window.windows for window in spatial]
    dst = src.resized(to, c=channels, **dict(zip(src.space, sizes, strict=True)))
    return Convolution(
        first=src.operand("diff_dst" if transposed else "src"),
        second=weights.operand("wei", leading="gio" if transposed else "goi", axes=_FILTER_AXES),
        bias=_per_channel("bias", bias, src) if bias else None,
        propagation=Propagation.DATA if transposed else Propagation.FORWARD,
        groups=groups,
        inputs=outputs if transposed else inputs,
        outputs=inputs if transposed else outputs,
        spatial=tuple(spatial),
        **result_fields(dst, limits, name="diff_src" if transposed else "dst"),
    )


def pool(
    algorithm: PoolAlgorithm, src: ImageType, spatial: Sequence[Window], to: Codec, limits: Limits
) -> Pool:
    _require_windows(src, spatial)
    windows = dict(zip(src.space, spatial, strict=True))
    for letter, window in windows.items():
        if max(window.pad, window.trailing_pad) >= window.extent:
            raise Invalid(f"along {letter}, a window lies wholly in the padding")
    fields = result_fields(src.resized(to, **{letter: w.windows for letter, w in windows.items()}), limits)
    return Pool(algorithm=algorithm, spatial=tuple(spatial), src=src.operand("src"), **fields)


def batch_norm(
    src: ImageType,
    dst: TensorType,
    parameters: Mapping[str, TensorType],
    eps: float,
    least_variance: float = math.inf,
) -> BatchNormalization:
    """With given statistics. `least_variance` is known where the variances are constants."""
    if src.shape != dst.shape:
        raise Invalid(f"the input's shape is {list(src.shape)}, and the output's {list(dst.shape)}")
    if src.codec.dtype is not dst.codec.dtype:
        raise Invalid(f"the input is {src.codec.dtype}, and the output {dst.codec.dtype}")
    for name in BATCH_NORM_PARAMETERS:
        require(name in parameters, f"{name} is missing")
        shape, channels = parameters[name].shape, src.size("c")
        require(len(shape) == 1, f"{name} has {len(shape)} axes, and must have one")
        require(shape == (channels,), f"{name} has {shape[0]} elements, for {channels} channels")
    require(eps < 0 or least_variance + eps > 0, "variance + eps must be above 0")
    return BatchNormalization(
        eps=nearest_f32(eps),
        given=True,
        mean=_per_channel("mean", parameters["mean"], src),
        variance=_per_channel("variance", parameters["variance"], src),
        gamma=_per_channel("scale", parameters["gamma"], src),
        beta=_per_channel("shift", parameters["beta"], src),
        src=src.operand("src"),
        **result_fields(src.resized(dst.codec)),
    )


def resize(
    src: ImageType, height: int, width: int, to: Codec, bilinear: bool, corners: bool, centres: bool
) -> Resampling:
    fields = result_fields(src.resized(to, h=height, w=width))
    x = src.operand("src")
    return Resampling(data=x, linear=bilinear, align_corners=corners, half_pixel_centers=centres, **fields)


def regions(
    src: ImageType,
    boxes: TensorType,
    bins: tuple[int, int],
    to: Codec,
    ratios: tuple[float, float],
    samples: tuple[int, int] | None,
) -> Regions:
    fields = result_fields(src.resized(to, n=boxes.shape[0], h=bins[0], w=bins[1]))
    x = src.operand("src")
    return Regions(src=x, boxes=boxes.operand("boxes"), ratios=ratios, samples=samples, **fields)


def keypoints(
    maps: ImageType, boxes: TensorType, scores_to: Codec, places_to: Codec, flatness: float
) -> Keypoints:
    shape = (maps.size("n"), maps.size("c"))
    return Keypoints(
        maps=maps.operand("maps"),
        boxes=boxes.operand("boxes"),
        places=TensorType(places_to, (*shape, 2)).operand("places", Role.OUTPUT),
        flatness=flatness,
        **result_fields(TensorType(scores_to, shape), name="scores"),
    )
