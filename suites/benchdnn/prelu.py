"""The prelu driver."""

from kernels.descriptors.elementwise import Prelu
from kernels.descriptors.tensor import numbered_axes
from suites.benchdnn import dims, options
from suites.benchdnn.driver import Driver, Option, Settings
from suites.benchdnn.layouts import spelled_tag
from suites.benchdnn.lowering import Lowering, following, is_backward, operand, output, renamed


def _lower(settings: Settings, descriptor: str) -> Prelu:
    lowering, shapes, types = Lowering(settings), dims.shapes(descriptor), options.each(settings["sdt"], 2)
    axes, (src_tag, wei_tag) = numbered_axes(len(shapes[0])), settings["stag"].split(":")
    src = operand("src", types[0], axes, shapes[0], src_tag)
    wei = operand("wei", types[1], axes, shapes[1], following(wei_tag, src_tag))
    if not is_backward(settings, "BWD_DW"):
        return lowering.build(Prelu, renamed(src, "dst"), src=src, weights=wei)
    gradients = {"diff_dst": renamed(src, "diff_dst"), "diff_weights": output(renamed(wei, "diff_wei"))}
    return lowering.build(Prelu, renamed(src, "diff_src"), (), src=src, weights=wei, **gradients)


_OPTIONS = (
    options.direction("FWD_D"),
    options.types("sdt", 2, bare=True),
    Option("stag", "abx:any", options.several(spelled_tag, (2,), fold=False)),
    *options.ATTRIBUTES,
)
CURRENT = Driver("prelu", _OPTIONS, dims.Shapes(2, 2), _lower)
