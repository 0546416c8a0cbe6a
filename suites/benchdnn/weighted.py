"""What the conv, deconv and ip drivers share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from kernels.descriptors.convolution import Propagation
from kernels.descriptors.operation import Operand
from kernels.descriptors.tensor import Rounding, image_axes
from kernels.errors import Invalid
from suites.benchdnn import legacy, options
from suites.benchdnn.driver import Settings
from suites.benchdnn.lowering import Lowering, is_backward, masked, operand, output, renamed
from suites.benchdnn.spatial import Windowed

OPTIONS = (
    options.direction("FWD_B"),
    options.types("dt", 3, bare=True),
    options.BIAS_TYPE,
    *(options.tag(name, "any") for name in ("stag", "wtag", "dtag")),
)


class Layer(NamedTuple):
    """The forward pass's tensors, whatever the direction."""

    propagation: Propagation
    src: Operand
    wei: Operand
    dst: Operand
    bias: Operand | None

    @classmethod
    def of(cls, settings: Settings, shapes: Sequence[Sequence[int]], tags: Sequence[str]) -> "Layer":
        backward = is_backward(settings, "BWD_D", "BWD_W", "BWD_WB")
        gradient = Propagation.DATA if settings["dir"] == "BWD_D" else Propagation.WEIGHTS
        propagation, cfg = gradient if backward else Propagation.FORWARD, settings.get("cfg")
        types = legacy.configured_types(cfg) if cfg else options.each(settings["dt"], 3)
        image = ("batch", "channel")
        leading = (image, ("group", "output", "input")[len(shapes[1]) == len(shapes[0]) :], image)
        strides = options.each(settings.get("strides", ""), 3)
        axes = (image_axes(len(shape), *names) for shape, names in zip(shapes, leading, strict=True))
        src, wei, dst = map(operand, ("src", "wei", "dst"), types, axes, shapes, tags, strides)
        bias = settings.get("bia-dt", "undef")
        if settings["dir"].endswith("B"):
            bias = "f64" if "f64" in types else "s32" if "s16" in types else "f32"
        return cls(propagation, src, wei, dst, None if bias == "undef" else masked("bias", bias, dst, 2))

    @classmethod
    def of_windows(cls, settings: Settings, sizes: Windowed) -> "Layer":
        groups, channels = sizes.groups or 1, sizes.oc or 0
        if sizes.ic % groups or channels % groups:
            raise Invalid(f"{groups} groups do not divide {sizes.ic} inputs and {channels} outputs")
        leading = (groups, channels // groups, sizes.ic // groups)[sizes.groups is None :]
        shapes = (
            (sizes.mb, sizes.ic, *(window.size for window in sizes.spatial)),
            (*leading, *(window.taps for window in sizes.spatial)),
            (sizes.mb, channels, *(window.windows for window in sizes.spatial)),
        )
        return cls.of(settings, shapes, [settings.get(f"{letter}tag", "any") for letter in "swd"])

    def fields(self, lowering: Lowering) -> tuple[Operand, dict[str, Any]]:
        """The result, and the fields of a `Convolution` that hold the other tensors."""
        diff_dst = renamed(self.dst, "diff_dst")
        if self.propagation is Propagation.FORWARD:
            result, first, second = map(lowering.quantized, (self.dst, self.src, self.wei))
            more = {"bias": self.bias}
        elif self.propagation is Propagation.DATA:
            result, first, second, more = renamed(self.src, "diff_src"), diff_dst, self.wei, {}
        else:
            result, first, second = renamed(self.wei, "diff_wei"), self.src, diff_dst
            more = {"diff_bias": self.bias and output(renamed(self.bias, "diff_bias"))}
        return result, {"propagation": self.propagation, "first": first, "second": second, **more}


def channel_masks(sizes: Windowed) -> dict[str, int]:
    """For the weights, whose output channels lie along two axes if they have groups."""
    return {"per_oc": 1 if sizes.groups is None else 3}


def legacy_fields(settings: Settings, result: Operand) -> dict[str, Any]:
    """What `--attr` adds to `Lowering.build`."""
    rounding = Rounding.DOWN if "irmode=down" in settings.get("attr", "") else Rounding.NEAREST_EVEN
    return {"rounding": rounding, "ahead": legacy.post_ops(settings.get("attr", ""), result)}
