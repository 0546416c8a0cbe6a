"""The attributes of oneDNN 1.0 to 3.1, in today's spelling. Functions raise ValueError with the reason."""

import re
from collections.abc import Callable
from functools import lru_cache

from kernels.descriptors.post_ops import BENCHDNN_FUNCTIONS
from kernels.errors import Invalid
from suites.benchdnn import attributes, options
from suites.benchdnn.driver import Option, Settings
from suites.benchdnn.values import TYPES, real

# The parts of --attr, and the options that replaced them in 1.6.
_PARTS = {
    "oscale": "attr-oscale",
    "scales": "attr-scales",
    "zero_points": "attr-zero-points",
    "post_ops": "attr-post-ops",
}
_RENAMED_FUNCTIONS = {"gelu": "gelu_tanh", "soft_relu_v2": "soft_relu", "srelu_v2": "soft_relu"}
# These had no parameters before 3.0.
_FIXED_FUNCTIONS = {
    "soft_relu": ("soft_relu", "1", "0"),
    "srelu": ("soft_relu", "1", "0"),
    "logsigmoid": ("soft_relu", "-1", "0"),
    "hardswish": ("hardswish", repr(1 / 6), "0.5"),
}
_BOUNDED_RELU = ("bounded_relu", "brelu")
FUNCTIONS = tuple(dict.fromkeys((*_RENAMED_FUNCTIONS, *_FIXED_FUNCTIONS, *_BOUNDED_RELU)))


def function(name: str, alpha: str, beta: str) -> tuple[str, str, str]:
    """Today's function and parameters for an eltwise algorithm of a release before 3.0."""
    if name in _BOUNDED_RELU:
        return "clip", "0", alpha
    return _FIXED_FUNCTIONS.get(name, (_RENAMED_FUNCTIONS.get(name, name), alpha, beta))


def _plain(text: str) -> str:
    """Without quotes, without the stars of run-time values, and with masks for policies that are gone."""
    text = re.sub(r"(?<=[0-9.f])\*(?=$|[:;+_])", "", text.strip("';").lower())
    text = text.replace("per_mb_spatial", "per_dim_023").replace("per_spatial", "per_dim_23")
    return re.sub(r"per_dim_(\d{2,})", lambda axes: str(sum(1 << int(axis) for axis in set(axes[1]))), text)


def _by_argument(text: str) -> str:
    """Up to 2.3 an underscore joins the entries, and up to 1.6 a zero point has no policy."""
    entries = attributes.entries(re.sub(r"(?<=[0-9.ec])_(?=src|wei|dst)", "+", _plain(text)))
    return "+".join(entry for entry in entries if entry.split(":")[1:2] != ["none"])


def _zero_points(text: str) -> str:
    return re.sub(r"(^|\+)(src|wei|dst):(-?\d+)(?=$|\+)", r"\1\2:common:\3", _by_argument(text))


def _output_scale(text: str) -> list[str]:
    """As a post-op."""
    policy, *value = _plain(text).split(":")
    if len(value) > 1:
        raise ValueError("an output scale reads like common:0.5 or per_oc:2")
    return [] if policy in ("", "none") else [":".join((attributes.OUTPUT_SCALE, policy, *(value or ["1"])))]


def _eltwise(name: str, *parameters: str) -> list[str]:
    """A third parameter scales the function's value."""
    alpha, beta, scale = (*parameters, *("0", "0", "1")[len(parameters) :])
    # Since 3.0 these two have parameters, of which zeros make no sense.
    is_as_today = name in ("soft_relu", "hardswish") and real(alpha)
    step = (name, alpha, beta) if is_as_today else function(name, alpha, beta)
    return [":".join(step), *([] if real(scale) == 1 else [f"linear:{scale}"])]


def _depthwise(entry: str) -> tuple[list[str], list[str]]:
    """Its post-ops and scales. It has an output scale before 3.0, and then starred ones of wei and dst."""
    parts = re.sub(r"^dw_", "dw:", _plain(entry)).split(":")
    head, scales = ":".join(parts[:3]), ":".join(parts[3:])
    if "*" not in entry:
        return [head, *_output_scale(scales)], []
    each = re.split(r":(?=common|per_|none)", scales)
    if len(each) > 2:
        raise ValueError(f"'{entry}' has more scales than those of wei and dst")
    return [head], [f"attr_post_op_dw_{name}:{s}" for name, s in zip(("wei", "dst"), each, strict=False)]


def _post_ops(text: str) -> tuple[list[str], list[str]]:
    """With the scales that they hold."""
    steps: list[str] = []
    scales: list[str] = []
    for entry in filter(None, attributes.entries(text.strip("'").lower().replace(";", "+"))):
        name, *parts = _plain(entry).split(":")
        name = re.sub(r"^eltwise_|_dst$|_use_dst_for_bwd$", "", name)
        if name == attributes.OUTPUT_SCALE:
            raise ValueError("an output scale is no post-op; give it with --attr-oscale")
        if name.startswith("dw"):
            its_steps, its_scales = _depthwise(entry)
            steps += its_steps
            scales += its_scales
        elif name in (*FUNCTIONS, *BENCHDNN_FUNCTIONS) and len(parts) <= 3:
            steps += _eltwise(name, *parts)
        elif name == "sum" and len(parts) == 2 and parts[1] in TYPES:  # It had no zero point at first.
            steps.append(f"sum:{parts[0]}:0:{parts[1]}")
        else:
            steps.append(":".join((name, *parts)))
    return steps, scales


def _parts(text: str) -> dict[str, str]:
    """Of such as `oscale=common:2;post_ops='sum;relu';`, by the options that replaced them."""
    found = {}
    for part in filter(None, re.split(r";(?=\w+=|$)", text)):
        name, _, value = part.partition("=")
        if name not in _PARTS:
            raise ValueError(f"it takes {', '.join(f'{name}=' for name in _PARTS)}, joined by ';'")
        found[_PARTS[name]] = value
    return found


@lru_cache(maxsize=256)
def _translated(oscale: str, scales: str, zero_points: str, post_ops: str) -> dict[str, str]:
    steps, more_scales = _post_ops(post_ops)
    today = {
        "attr-scales": _by_argument("+".join(filter(None, (scales.strip("'"), *more_scales)))),
        "attr-zero-points": _zero_points(zero_points),
        "attr-post-ops": "+".join((*_output_scale(oscale), *steps)),
    }
    attributes.quantities(today["attr-scales"], "f32")
    attributes.quantities(today["attr-zero-points"], "s32")
    attributes.post_ops(today["attr-post-ops"])
    return today


def translated(settings: Settings) -> dict[str, str]:
    """The same settings with today's attributes. Raises Invalid, since each value alone was checked."""
    others = dict(settings)
    given = {name: others.pop(name, "") for name in _PARTS.values()}
    if combined := others.pop("attr", ""):
        if clashing := [name for name, value in given.items() if value]:
            raise Invalid(f"--attr does not go with --{clashing[0]}")
        given |= _parts(combined)
    return others | _translated(*given.values())


def _option(name: str, spelled: Callable[[str], str] = str) -> Option:
    def parse(text: str) -> str:
        text = spelled(text.strip('"'))  # A batch may hold the quotes that a shell would need.
        translated({name: text})
        return text

    return Option(name, "", parse)


def _quoted(post_ops: str) -> str:
    """The releases that join post-ops with semicolons need quotes, which a shell may have taken off."""
    bare = post_ops.strip("'")
    return f"'{bare}'" if bare and (bare != post_ops or ";" in bare) else bare


def _combined(text: str) -> str:
    def spelled(name: str, value: str) -> str:
        return (
            "{}='{}'".format(name, value.strip("'"))
            if name.endswith(("_ops", "scales"))
            else f"{name}={value}"
        )

    parts = _parts(text)
    return ";".join(spelled(name, parts[option]) for name, option in _PARTS.items() if parts.get(option))


_WIDENED: dict[str, Callable[[str], str]] = {
    "attr-scales": str,
    "attr-zero-points": str,
    "attr-post-ops": _quoted,
}
# In place of `options.ATTRIBUTES`.
OPTIONS = (
    _option("attr", _combined),
    _option("attr-oscale"),
    *(_option(o.name, _WIDENED[o.name]) if o.name in _WIDENED else o for o in options.ATTRIBUTES),
)
