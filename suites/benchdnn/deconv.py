"""The deconv (transposed convolution) driver."""

from msgspec.structs import replace

from kernels.descriptors.convolution import TRANSPOSED, Deconvolution, Propagation
from kernels.descriptors.operation import Operand
from suites.benchdnn import options, spatial, weighted
from suites.benchdnn.driver import Driver, Settings
from suites.benchdnn.lowering import Lowering

_WINDOWS = spatial.Windows(convolution=True, is_transposed=True)


def _inputs_first(weights: Operand, axis: int, is_dense: bool) -> Operand:
    """benchdnn has the output channels along that axis, and the input channels behind them."""
    weights = weights.swapped(axis, axis + 1)
    return replace(weights, tensor=replace(weights.tensor, placement=None)) if is_dense else weights


def _lower(settings: Settings, descriptor: str) -> Deconvolution:
    sizes = _WINDOWS.read(descriptor)[0]
    lowering = Lowering(settings, {"wei": weighted.channel_masks(sizes)})
    layer, groups = weighted.Layer.of_windows(settings, sizes), sizes.groups or 1
    result, fields = layer.fields(lowering)
    axis, is_dense = int(sizes.groups is not None), settings["wtag"] == "any"
    if layer.propagation is Propagation.WEIGHTS:
        result = _inputs_first(result, axis, is_dense)
        fields["first"], fields["second"] = fields["second"], fields["first"]
    else:
        fields["second"] = _inputs_first(fields["second"], axis, is_dense)
    fields |= {
        "propagation": TRANSPOSED[layer.propagation],
        "groups": groups,
        "inputs": layer.dst.shape[1] // groups,
        "outputs": sizes.ic // groups,
        "spatial": tuple(window.transposed() for window in sizes.spatial),
    }
    return lowering.build(Deconvolution, result, **fields)


_OPTIONS = (
    *weighted.OPTIONS,
    options.algorithm("direct", "wino", "auto", prefix="deconvolution_", bare=False),
    *options.ATTRIBUTES,
    options.MINIBATCH,
)
CURRENT = Driver("deconv", _OPTIONS, _WINDOWS, _lower)
