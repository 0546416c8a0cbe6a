"""From the attributes in a log to benchdnn's. The log lacks most values, so they are chosen here."""

import re

from suites.benchdnn.intermediate.attributes import translated
from suites.benchdnn.values import TYPES

_VALUES = {"attr-scales": "0.5", "attr-zero-points": "1", "attr-precomputed-reductions": "0"}
_DROPOUT = "0.5:12345"
_POLICIES = {"dynamic_mx": "mx", "dynamic_fp": "dynamic_fp"}
_NAMED = re.compile(r"([\w-]+):?('[^']*'|[^; ]*)")
_OF_NO_BEARING = ("attr-scratchpad", "attr-rnn-data-qparams", "attr-scratchpad-mode")


def _quantity(entry: str, usual_value: str) -> str:
    """From ARGUMENT:MASK, and then any of a value, a type, groups, and the way that a scale is computed."""
    argument, mask, *parts = f"{entry}:".split(":")
    policy = next((_POLICIES[part] for part in parts if part in _POLICIES), "common" if mask == "0" else mask)
    value = next((part for part in parts if re.fullmatch(r"-?[0-9.]+(e[-+]?[0-9]+)?", part)), usual_value)
    kept = [part for part in parts if part in TYPES or re.fullmatch(r"[0-9]+x[0-9]+", part)]
    return ":".join((argument, policy, *([value] if policy == "common" else []), *kept))


def options_of(text: str, scaled: str) -> dict[str, str]:
    """An older output scale becomes a scale of the argument `scaled`, which multiplies the result too."""
    given = {
        "attr-" + name.removeprefix("attr-").replace("_", "-"): value for name, value in _NAMED.findall(text)
    }
    options = {name: value.strip("'") for name, value in given.items() if name not in _OF_NO_BEARING}
    if output_scale := options.pop("attr-oscale", ""):
        options["attr-scales"] = f"{options.get('attr-scales', '')}+{scaled}:{output_scale}".lstrip("+")
    for name in _VALUES.keys() & options:
        entries = re.split(r"(?<!e)\+|(?<=[0-9*])_(?=src|wei|dst)", options[name])
        options[name] = "+".join(_quantity(entry, _VALUES[name]) for entry in entries)
    if post_ops := options.get("attr-post-ops"):
        options["attr-post-ops"] = translated({"attr-post-ops": post_ops})["attr-post-ops"]
    if "attr-dropout" in options:
        mask_tag = options["attr-dropout"].partition(":")[0]
        options["attr-dropout"] = f"{_DROPOUT}:{mask_tag if mask_tag.isalpha() else 'any'}"
    return options
