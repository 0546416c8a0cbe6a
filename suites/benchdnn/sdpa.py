"""The sdpa (scaled dot-product attention) driver."""

from typing import Any

from kernels.descriptors.attention import Attention, Causal, attention_axes
from kernels.descriptors.operation import require
from suites.benchdnn import dims, options
from suites.benchdnn.driver import Driver, Settings
from suites.benchdnn.lowering import Lowering, is_backward, masked, operand, output, renamed

_TENSORS = ("query", "key", "value", "dst")
_LAST_AXES = (("SQ", "D"), ("D", "SK"), ("SK", "DV"))
_MASK_AXES = {"buffer_1d": 1, "buffer_2d": 2, "buffer": None}  # How many of the scores' last axes it has.


class _Shapes(dims.Shapes):
    def sizes(self, descriptor: str) -> dict[str, int]:
        """`sharing` heads of the query use each of the `HK` heads of the keys."""
        query, key, value = dims.shapes(descriptor)
        if len(query) < 4:
            return {}
        sizes = {f"B{axis}": size for axis, size in enumerate(query[:-3])}
        if key[-3] == value[-3] > 0 and not query[-3] % key[-3]:
            sizes |= {"HK": key[-3], "sharing": query[-3] // key[-3]}
        return sizes | {"SQ": query[-2], "SK": key[-1], "D": query[-1], "DV": value[-1]}

    def resized(self, descriptor: str, sizes: dict[str, int]) -> str:
        """A tensor that was shared along a batch axis still is."""
        if not sizes:
            return descriptor
        old, shapes = dims.shapes(descriptor), []
        for shape, names, sharing in zip(old, _LAST_AXES, (sizes.get("sharing", 1), 1, 1), strict=True):
            batch = (sizes[f"B{axis}"] if n == old[0][axis] else n for axis, n in enumerate(shape[:-3]))
            shapes.append((*batch, sizes.get("HK", shape[-3]) * sharing, *(sizes[name] for name in names)))
        return dims.spelled(shapes)

    def normalize(self, settings: Settings, descriptor: str) -> tuple[Settings, str]:
        kept = {
            name: value for name, value in settings.items() if name != "mdt" or settings["mask"] in _MASK_AXES
        }
        return kept, descriptor


def _lower(settings: Settings, descriptor: str) -> Attention:
    lowering, shapes, kind = Lowering(settings), dims.shapes(descriptor), settings["mask"]
    rank, rows = len(shapes[0]), shapes[0][:-1]
    require(rank >= 4, "the tensors need at least four axes")
    axes, tags = attention_axes(rank), (settings[f"{name[0]}tag"] for name in _TENSORS)
    types, shapes = options.each(settings["dt"], 4), [*shapes, (*rows, shapes[2][-1])]
    query, key, value, dst = map(operand, _TENSORS, types, [axes] * 4, shapes, tags)
    scores = operand("", "f32", axes, (*rows, key.shape[-1]))
    fields: dict[str, Any] = {"query": query, "key": key, "value": value, "dropout": lowering.dropout(scores)}
    if kind in _MASK_AXES:
        fields["mask"] = masked("mask", settings["mdt"], scores, -1 << rank - (_MASK_AXES[kind] or rank))
    elif kind != "none":
        fields["causal"] = Causal(kind)
    if not is_backward(settings, "BWD_D"):
        return lowering.build(Attention, dst, **fields)
    fields |= {f"diff_{each.name}": output(renamed(each, f"diff_{each.name}")) for each in (key, value)}
    fields["diff_dst"] = renamed(dst, "diff_dst")
    return lowering.build(Attention, renamed(query, "diff_query"), **fields)


_OPTIONS = (
    options.direction("FWD_I"),
    options.types("dt", 4, bare=True),
    *(options.tag(f"{name[0]}tag", "abx") for name in _TENSORS),
    options.types("mdt"),
    options.choice("mask", "none", *_MASK_AXES, *map(str, Causal)),
    options.choice("scale", "library", "mul", "div"),  # They only say how oneDNN is given the one number.
    *options.ATTRIBUTES,
)
CURRENT = Driver("sdpa", _OPTIONS, _Shapes(3, 3), _lower)
