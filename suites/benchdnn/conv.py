"""The conv driver, in both dialects."""

from kernels.descriptors.convolution import Convolution, Propagation
from kernels.descriptors.operation import Operand
from kernels.descriptors.post_ops import SumPostOp
from kernels.descriptors.tensor import image_axes
from kernels.descriptors.windows import Window
from kernels.errors import Invalid
from suites.benchdnn import legacy, options, spatial, weighted
from suites.benchdnn.attributes import DepthwiseEntry
from suites.benchdnn.driver import Dialect, Driver, Settings
from suites.benchdnn.lowering import Lowering, operand, renamed

_WINDOWS = spatial.Windows(convolution=True)
_ALGORITHM = options.algorithm("direct", "wino", "auto", prefix="convolution_", bare=False)


def _lower(settings: Settings, descriptor: str) -> Convolution:
    sizes = _WINDOWS.read(descriptor)[0]
    masks = {"wei": weighted.channel_masks(sizes), "attr_post_op_dw_wei": {"per_oc": 3}}
    lowering = Lowering(settings, masks)
    layer, groups = weighted.Layer.of_windows(settings, sizes), sizes.groups or 1
    inputs, outputs = sizes.ic // groups, layer.dst.shape[1] // groups
    result, fields = layer.fields(lowering)
    fields |= {"groups": groups, "inputs": inputs, "outputs": outputs, "spatial": sizes.spatial}
    fused = next((n for n, entry in enumerate(lowering.entries) if isinstance(entry, DepthwiseEntry)), None)
    if fused is None or layer.propagation is not Propagation.FORWARD:
        return lowering.build(Convolution, result, **fields, **weighted.legacy_fields(settings, result))
    steps = lowering.post_ops(result, lowering.entries[:fused])
    if any(isinstance(step, SumPostOp) for step in steps):
        raise Invalid("ahead of dw there is no destination to sum with")
    ending = lowering.ending(result, steps)
    then = _depthwise(settings, lowering, fused, ending["result"], layer)
    return lowering.checked(Convolution(**ending, **fields, then=then))


def _depthwise(
    settings: Settings, lowering: Lowering, number: int, src: Operand, first: weighted.Layer
) -> Convolution:
    """The convolution of the post-op with that number. Its source is the first one's result."""
    entry, (batch, channels, *space) = lowering.entries[number], src.shape
    assert isinstance(entry, DepthwiseEntry)
    windows = tuple(Window(n, -(-n // entry.stride), entry.taps, entry.stride, entry.pad) for n in space)
    filters = (channels, 1, 1, *[entry.taps] * len(space))
    wei = operand("dw_wei", first.wei.dtype, image_axes(len(filters), "group", "output", "input"), filters)
    shape = (batch, channels, *(window.windows for window in windows))
    dst = operand("dw_dst", entry.dtype, src.tensor.axes, shape, settings["dtag"])
    dst = lowering.scaled(dst, "attr_post_op_dw_dst")
    return Convolution(
        **lowering.ending(dst, lowering.post_ops(dst, lowering.entries[number + 1 :], number + 1)),
        first=src,
        second=lowering.scaled(wei, "attr_post_op_dw_wei"),
        bias=first.bias and renamed(first.bias, "dw_bias"),
        propagation=Propagation.FORWARD,
        groups=channels,
        inputs=1,
        outputs=1,
        spatial=windows,
    )


_OPTIONS = (
    *weighted.OPTIONS,
    options.strides("SRC", "WEI", "DST"),
    _ALGORITHM,
    *options.ATTRIBUTES,
    options.MINIBATCH,
)
_LEGACY_OPTIONS = (
    options.direction("FWD_B"),
    legacy.CONFIGURATION,
    _ALGORITHM,
    legacy.ATTRIBUTE,
    options.MINIBATCH,
)
CURRENT = Driver("conv", _OPTIONS, _WINDOWS, _lower)
LEGACY = Driver("conv", _LEGACY_OPTIONS, _WINDOWS, _lower, Dialect.LEGACY, has_match=True)
