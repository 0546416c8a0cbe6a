"""What the drivers of the legacy dialect share: `--cfg`, and the one option that holds all attributes."""

import re

from suites.benchdnn.driver import Option

_TYPE = "(f32|s32|s16|s8|u8)"


def _configuration(text: str) -> str:
    """A suffix picks benchdnn's own data and thresholds."""
    if not re.fullmatch(rf"(f32|{_TYPE * 4})(_wino|_full|_no_limits)?", text.lower()):
        raise ValueError("it takes f32, or the types of src, wei, dst and the sums, as in u8s8f32s32")
    return text.lower()


def configured_types(configuration: str) -> list[str]:
    """Of src, wei and dst."""
    return (re.findall(_TYPE, configuration) * 3)[:3]


def attribute_parts(text: str) -> dict[str, str]:
    """Of such as `irmode=down;oscale=common:2;post_ops='sum;relu'`, less those that say nothing."""
    parts = {}
    for part in filter(None, re.split(r";(?=(?:irmode|oscale|post_ops)=|$)", text.strip('"'))):
        name, _, value = part.partition("=")
        parts[name] = value = value.strip("'").lower()
        if name not in ("irmode", "oscale", "post_ops"):
            raise ValueError("it takes irmode=, oscale= and post_ops=, joined by ';'")
        if name == "irmode" and value not in ("nearest", "down"):
            raise ValueError("irmode is nearest or down")
        if name == "oscale" and not re.fullmatch(r"(none|common|per_oc)(:\d*\.?\d+(e-?\d)?)?", value):
            raise ValueError("oscale is none, common or per_oc, perhaps with a number, as in per_oc:2.25")
    return {
        name: value
        for name, value in sorted(parts.items())
        if value not in ("", "nearest") and not value.startswith("none")
    }


def _attribute(text: str) -> str:
    parts = attribute_parts(text).items()
    return ";".join(f"{name}='{value}'" if name == "post_ops" else f"{name}={value}" for name, value in parts)


CONFIGURATION = Option("cfg", "f32", _configuration, bare=True)
ATTRIBUTE = Option("attr", "", _attribute)
