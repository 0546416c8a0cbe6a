"""The conv driver, in both dialects."""

from functools import partial

from kernels.descriptors.convolution import Convolution, Propagation
from kernels.descriptors.operation import Operand
from kernels.descriptors.post_ops import SumPostOp
from kernels.descriptors.tensor import image_axes
from kernels.descriptors.windows import Window
from kernels.errors import Invalid
from suites.benchdnn import legacy, options, spatial, weighted
from suites.benchdnn.attributes import DepthwiseEntry
from suites.benchdnn.driver import ATTRIBUTES, CONTEXTS, Dialect, Driver, Settings, suite_by_type
from suites.benchdnn.lowering import Lowering, operand, renamed

_ALGORITHM = options.algorithm("direct", "wino", "auto", prefix="convolution_", bare=False)


def _lower(settings: Settings, descriptor: str) -> Convolution:
    sizes = spatial.windowed(descriptor, True)[0]
    groups, channels = sizes.groups or 1, sizes.oc or 0
    by_channel = {"per_oc": 1 if sizes.groups is None else 3}
    lowering = Lowering(settings, {"wei": by_channel, "attr_post_op_dw_wei": {"per_oc": 3}})
    if sizes.ic % groups or channels % groups:
        raise Invalid(f"{groups} groups do not divide {sizes.ic} inputs and {channels} outputs")
    inputs, outputs = sizes.ic // groups, channels // groups
    shapes = (
        (sizes.mb, sizes.ic, *(window.size for window in sizes.spatial)),
        (*[groups] * (sizes.groups is not None), outputs, inputs, *(window.taps for window in sizes.spatial)),
        (sizes.mb, channels, *(window.windows for window in sizes.spatial)),
    )
    layer = weighted.Layer.of(settings, shapes, [settings.get(f"{one}tag", "any") for one in "swd"])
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
    windows = tuple(
        Window(size, -(-size // entry.stride), entry.taps, entry.stride, entry.pad) for size in space
    )
    filters = (channels, 1, 1, *[entry.taps] * len(space))
    wei = operand("dw_wei", first.wei.dtype, image_axes(len(filters), "group", "output", "input"), filters)
    shape = (batch, channels, *(window.windows for window in windows))
    dst = lowering.scaled(
        operand("dw_dst", entry.dtype, src.tensor.axes, shape, settings["dtag"]), "attr_post_op_dw_dst"
    )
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


CURRENT = Driver(
    name="conv",
    dialect=Dialect.CURRENT,
    options=(
        *weighted.OPTIONS,
        options.strides("SRC", "WEI", "DST"),
        _ALGORITHM,
        *ATTRIBUTES,
        *CONTEXTS,
        options.MINIBATCH,
    ),
    descriptor=partial(spatial.parse_windowed, True),
    sizes=partial(spatial.windowed_sizes, True),
    resized=partial(spatial.resized_windowed, True),
    normalize=weighted.normalize,
    suite=suite_by_type("conv", "dt"),
    lower=_lower,
)

LEGACY = Driver(
    name="conv",
    dialect=Dialect.LEGACY,
    options=(
        options.direction("FWD_B"),
        legacy.CONFIGURATION,
        _ALGORITHM,
        legacy.ATTRIBUTE,
        options.MINIBATCH,
    ),
    has_match=True,
    descriptor=partial(spatial.parse_windowed, True),
    sizes=partial(spatial.windowed_sizes, True),
    resized=partial(spatial.resized_windowed, True),
    normalize=weighted.normalize,
    suite=suite_by_type("conv", "cfg"),
    lower=_lower,
)
