"""The ip (inner product) driver, in both dialects."""

import itertools
import math
from functools import partial

from msgspec.structs import replace

from kernels.descriptors.convolution import InnerProduct, Propagation
from kernels.descriptors.matmul import PLAIN_TYPES, Matmul
from kernels.descriptors.tensor import Role, Tensor
from suites.benchdnn import layouts, legacy, options, spatial, weighted
from suites.benchdnn.driver import ATTRIBUTES, CONTEXTS, Dialect, Driver, Settings, suite_by_type
from suites.benchdnn.lowering import Lowering, following


def _descriptor(text: str, is_legacy: bool = False) -> tuple[str, str]:
    image, name = spatial.image(text, ("ic", "oc"), is_legacy)
    return image.spelled(is_legacy), name


def _image(descriptor: str) -> spatial.Image:
    return spatial.image(descriptor, ("ic", "oc"))[0]


def _sizes(descriptor: str) -> dict[str, int]:
    return _image(descriptor).sizes()


def _resized(_: str, sizes: dict[str, int], is_legacy: bool = False) -> str:
    return _descriptor(spatial.Image.of(sizes).spelled(is_legacy), is_legacy)[0]


def _lower(settings: Settings, descriptor: str) -> InnerProduct | Matmul:
    lowering, (batch, channels, outputs, space) = (
        Lowering(settings, {"wei": {"per_oc": 1}}),
        _image(descriptor),
    )
    assert outputs is not None
    src_tag, wei_tag, dst_tag = (settings.get(f"{one}tag", "any") for one in "swd")
    shapes = (batch, channels, *space), (outputs, channels, *space), (batch, outputs)
    # Left open, the weights run through channels and positions in the source's order.
    wei_tag = wei_tag if layouts.is_blocked(src_tag) else following(wei_tag, src_tag)
    layer = weighted.Layer.of(settings, shapes, (src_tag, wei_tag, dst_tag))
    if lowering.is_plain and not settings.get("attr") and (matmul := _as_matmul(layer)):
        return matmul
    result, fields = layer.fields(lowering)
    fields |= {"groups": 1, "inputs": channels * math.prod(space), "outputs": outputs, "spatial": ()}
    return lowering.build(InnerProduct, result, **fields, **weighted.legacy_fields(settings, result))


def _as_matrix(tensor: Tensor) -> tuple[Tensor, list[int]] | None:
    """With all axes but the first as one, if they are evenly spaced; and their order."""
    (rows, *sizes), (pitch, *strides) = tensor.shape, tensor.strides
    order = sorted((axis for axis, size in enumerate(sizes) if size > 1), key=strides.__getitem__)
    if tensor.blocks or any(strides[a] * sizes[a] != strides[b] for a, b in itertools.pairwise(order)):
        return None
    matrix = Tensor.numbered(Role.INPUT, tensor.dtype, (rows, math.prod(sizes)))
    return matrix.strided((pitch, strides[order[0]] if order else 1)), order


def _turned(matrix: Tensor) -> Tensor:
    return replace(matrix, shape=matrix.shape[::-1]).strided(matrix.strides[::-1])


def _as_matmul(layer: weighted.Layer) -> Matmul | None:
    """Then it can take a tuned kernel, or a pack's."""
    bias = None if layer.propagation is Propagation.DATA else layer.bias
    found = [_as_matrix(given.tensor) for given in (layer.src, layer.wei, layer.dst)]
    if not (found[0] and found[1] and found[2] and found[0][1] == found[1][1]):
        return None
    if any(given and given.dtype not in PLAIN_TYPES for given in (layer.src, layer.wei, layer.dst, bias)):
        return None
    src, wei, dst = found[0][0], found[1][0], found[2][0]
    if layer.propagation is Propagation.FORWARD:
        return Matmul.of(src, _turned(wei), dst, bias.tensor if bias else None)
    if layer.propagation is Propagation.DATA:
        return Matmul.of(dst, wei, src)
    return None if bias else Matmul.of(_turned(dst), src, wei)


CURRENT = Driver(
    name="ip",
    dialect=Dialect.CURRENT,
    options=(*weighted.OPTIONS, *ATTRIBUTES, *CONTEXTS, options.MINIBATCH),
    descriptor=_descriptor,
    sizes=_sizes,
    resized=_resized,
    normalize=weighted.normalize,
    suite=suite_by_type("ip", "dt"),
    lower=_lower,
)

LEGACY = Driver(
    name="ip",
    dialect=Dialect.LEGACY,
    options=(options.direction("FWD_B"), legacy.CONFIGURATION, legacy.ATTRIBUTE, options.MINIBATCH),
    descriptor=partial(_descriptor, is_legacy=True),
    sizes=_sizes,
    resized=partial(_resized, is_legacy=True),
    normalize=weighted.normalize,
    suite=suite_by_type("ip", "cfg"),
    lower=_lower,
)
