"""Operators that slide a window over an image."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from kernels.descriptors.operation import require
from kernels.descriptors.pooling import PoolAlgorithm
from kernels.descriptors.post_ops import Function, Operator
from kernels.descriptors.reduction import Statistic
from kernels.descriptors.tensor import Rounding
from kernels.descriptors.windows import Window
from kernels.errors import Unimplemented
from suites.graph import images
from suites.graph.lowering import UNLIMITED
from suites.graph.tensors import S32
from suites.graph.value import Value, run_operation
from suites.onnx.lowering.arithmetic import apply, linear, power, widened
from suites.onnx.lowering.call import Call, Lowering
from suites.onnx.lowering.encoding import Encoded, Target
from suites.onnx.lowering.reductions import reduced


def space_of(x: Value) -> str:
    """The letters of its spatial axes."""
    require(x.rank > 2, "an image needs at least three axes")
    if x.rank > 5:
        raise Unimplemented("clfarm has images of at most three spatial axes")
    return "dhw"[5 - x.rank :]


def _settings(call: Call, taps: Sequence[int]) -> Iterator[tuple[Window, int]]:
    """For each spatial axis: a window that lacks only its count, and the padding behind the image."""
    sizes = call[0].shape[2:]
    strides, dilations = (call.integers(name, default=[1] * len(sizes)) for name in ("strides", "dilations"))
    pads = call.integers("pads", default=[0, 0] * len(sizes))
    lengths = {len(taps), len(strides), len(dilations), len(pads) / 2}
    require(lengths == {len(sizes)}, f"its attributes must be for {len(sizes)} spatial axes")
    require(min(*taps, *strides, *dilations) > 0, "taps, strides and dilations must be at least 1")
    for axis, size in enumerate(sizes):
        yield Window(size, 0, taps[axis], strides[axis], pads[axis], dilations[axis]), pads[axis + len(sizes)]


def _padding(call: Call) -> str:
    return call.choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")


def _shared(call: Call, total: int) -> tuple[int, int]:
    """Padding ahead and behind."""
    half = max(0, total) // 2
    return (half, max(0, total) - half) if _padding(call) == "SAME_UPPER" else (max(0, total) - half, half)


def _windows(call: Call, taps: Sequence[int]) -> Iterator[Window]:
    """In `ceil_mode`, the last one may reach beyond the padding."""
    for window, behind in _settings(call, taps):
        size, stride, ahead = window.size, window.stride, window.pad
        if _padding(call).startswith("SAME"):
            ahead, behind = _shared(call, (-(-size // stride) - 1) * stride + window.extent - size)
        span = size + ahead + behind - window.extent
        rounds_up = call.integer("ceil_mode", 0) and _padding(call) == "NOTSET"
        has_one_more = rounds_up and span % stride and (span // stride + 1) * stride < size + ahead
        yield window._replace(windows=span // stride + 1 + bool(has_one_more), pad=ahead)


def _transposed_windows(call: Call, taps: Sequence[int]) -> Iterator[Window]:
    extras = call.integers("output_padding", default=[0] * len(taps))
    given = call.integers("output_shape", default=())[-len(taps) :]
    require(
        len(extras) == len(taps) and len(given) in (0, len(taps)), "it needs a size for each spatial axis"
    )
    for axis, (window, behind) in enumerate(_settings(call, taps)):
        full = (window.size - 1) * window.stride + window.extent + extras[axis]
        size, ahead = full - window.pad - behind, window.pad
        if given or _padding(call).startswith("SAME"):
            size = given[axis] if given else window.size * window.stride
            ahead = _shared(call, full - size)[0]
        yield window._replace(size=size, windows=window.size, pad=ahead)


def _convolution(call: Call, x: Encoded, filters: Encoded, bias: Encoded | None, to: Target) -> Value:
    space, groups, is_transposed = (
        space_of(x.stored),
        call.integer("group", 1),
        call.node.operator == "ConvTranspose",
    )
    leading, _, *taps = filters.stored.sizes(x.stored.rank, "the filter")
    require(groups > 0 and leading % groups == 0, f"{leading} channels do not make {groups} groups")
    windows = (_transposed_windows if is_transposed else _windows)(call, taps)

    def by_group(value: Value) -> Value:
        first, *rest = value.shape
        return value.reshape(*((groups, first // groups) if first == leading else (1, 1)), *rest)

    filters = filters.each(by_group)
    operation = images.convolution(
        x.stored.image(f"nc{space}"),
        filters.stored.image(("gio" if is_transposed else "goi") + space),
        bias and bias.stored.type,
        list(windows),
        to.codec,
        groups=groups,
        transposed=is_transposed,
    )
    bias = bias and bias.each(lambda value: value.reshape(1, -1, *[1] * len(space)))
    operation = replace(
        operation,
        first=x.on(operation.first),
        second=filters.on(operation.second),
        bias=bias and operation.bias and bias.on(operation.bias),
        result=to.on(operation.result),
        rounding=Rounding.NEAREST_EVEN,
    )
    return run_operation(x.stored.backend, operation, *x, *filters, *(bias or ()), to.scale, to.zero)[0]


def _conv(call: Call) -> Value:
    bias = Encoded.of(call[2]) if call.optional(2) else None
    return _convolution(call, Encoded.of(call[0]), Encoded.of(call[1]), bias, Target(call[0].codec))


def _conv_integer(call: Call) -> Value:
    x, filters = (Encoded.of(call[index], None, call.optional(index + 2)) for index in (0, 1))
    return _convolution(call, x, filters, None, Target(S32))


def _q_linear_conv(call: Call) -> Value:
    bias = Encoded.of(call[8], call[1].map(Operator.MUL, call[4])) if call.optional(8) else None
    return _convolution(
        call, Encoded.at(call, 0), Encoded.at(call, 3), bias, Target.at(call, 6, call[0].codec)
    )


def _quantized_conv(call: Call) -> Value:
    bias = Encoded.at(call, 6) if call.optional(6) else None
    return _convolution(
        call, Encoded.at(call, 0), Encoded.at(call, 3), bias, Target.at(call, 9, call[4].codec)
    )


def _pool(algorithm: PoolAlgorithm, call: Call, x: Value) -> Value:
    image, windows = x.image(f"nc{space_of(x)}"), list(_windows(call, call.integers("kernel_shape")))
    return x.run(images.pool(algorithm, image, windows, x.codec, UNLIMITED))[0]


def _average_pool(call: Call) -> Value:
    """As in ONNX's goldens, what `ceil_mode` adds behind the padding counts as padding too."""
    has_padding = call.integer("count_include_pad", 0)
    return _pool(PoolAlgorithm.MEAN_WITH_PADDING if has_padding else PoolAlgorithm.MEAN_INSIDE, call, call[0])


def _powers(call: Call) -> tuple[Value, float]:
    require((p := call.real("p", 2)) > 0, "p must be above 0")
    return power(apply(Function.ABS, widened(call[0])), p), p


def _lp_pool(call: Call) -> Value:
    terms, p = _powers(call)
    means = _pool(PoolAlgorithm.MEAN_WITH_PADDING, call, terms)
    return power(linear(means, math.prod(call.integers("kernel_shape"))), 1 / p).convert(call[0].codec)


def _global_pool(statistic: Statistic, call: Call) -> Value:
    return reduced(statistic, call[0], range(2, call[0].rank))


def _global_lp_pool(call: Call) -> Value:
    terms, p = _powers(call)
    return power(reduced(Statistic.SUM, terms, range(2, terms.rank)), 1 / p).convert(call[0].codec)


LOWERINGS: dict[str, Lowering] = {
    "AveragePool": _average_pool,
    "Conv": _conv,
    "ConvInteger": _conv_integer,
    "ConvTranspose": _conv,
    "GlobalAveragePool": partial(_global_pool, Statistic.MEAN),
    "GlobalLpPool": _global_lp_pool,
    "GlobalMaxPool": partial(_global_pool, Statistic.MAX),
    "LpPool": _lp_pool,
    "MaxPool": lambda call: _pool(PoolAlgorithm.MAX, call, call[0]),
    "QLinearConv": _q_linear_conv,
    "clfarm.QDQConv": _quantized_conv,
}
