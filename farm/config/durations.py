"""Reads a length of time, such as 90m."""

import re

from kernels.errors import InputError

_UNITS = {"w": 7 * 86400, "d": 86400, "h": 3600, "m": 60, "s": 1}


def seconds_in(duration: str, option: str) -> float:
    amount = r"([0-9]{1,6}(?:\.[0-9]+)?) ?([wdhms]) ?"
    if re.fullmatch(f"(?:{amount})+", text := duration.strip().lower()):
        return sum(float(number) * _UNITS[unit] for number, unit in re.findall(amount, text))
    raise InputError(f"{option} '{duration}' must be a length of time with its unit, such as 90m, 6h or 30d")
