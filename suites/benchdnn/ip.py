"""The ip (inner product) driver, in both dialects."""

import itertools
import math

from msgspec.structs import replace

from kernels.descriptors.convolution import InnerProduct, Propagation
from kernels.descriptors.matmul import PLAIN_TYPES, Matmul
from kernels.descriptors.tensor import Role, Tensor
from suites.benchdnn import layouts, legacy, options, weighted
from suites.benchdnn.driver import Dialect, Driver, Settings
from suites.benchdnn.images import Images
from suites.benchdnn.lowering import Lowering, following

_IMAGES = Images("ic", "oc")


def _lower(settings: Settings, descriptor: str) -> InnerProduct | Matmul:
    lowering = Lowering(settings, {"wei": {"per_oc": 1}})
    batch, channels, space, outputs, *_ = _IMAGES.read(descriptor)[0]
    assert outputs is not None
    src_tag, wei_tag, dst_tag = (settings.get(name, "any") for name in ("stag", "wtag", "dtag"))
    shapes = (batch, channels, *space), (outputs, channels, *space), (batch, outputs)
    # Left open, the weights run through channels and positions in the source's order.
    wei_tag = wei_tag if layouts.is_blocked(src_tag) else following(wei_tag, src_tag)
    layer = weighted.Layer.of(settings, shapes, (src_tag, wei_tag, dst_tag))
    if lowering.is_plain and not settings.get("attr") and (matmul := _as_matmul(layer)):
        return replace(matmul, allows_tf32=lowering.allows_tf32)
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


_OPTIONS = (*weighted.OPTIONS, *options.ATTRIBUTES, options.MINIBATCH)
_LEGACY_OPTIONS = (options.direction("FWD_B"), legacy.CONFIGURATION, legacy.ATTRIBUTE, options.MINIBATCH)
CURRENT = Driver("ip", _OPTIONS, _IMAGES, _lower)
LEGACY = Driver("ip", _LEGACY_OPTIONS, Images("ic", "oc", legacy=True), _lower, Dialect.LEGACY)
