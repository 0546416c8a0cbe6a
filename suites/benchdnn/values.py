"""The spelling of numbers and types. Each function raises ValueError with the reason."""

import math

TYPES = tuple("f32 f64 f16 bf16 s32 s8 u8 s4 u4 f8_e5m2 f8_e4m3 f4_e2m1 f4_e3m0 e8m0".split())


def real(text: str) -> float:
    try:
        number = float(text.removesuffix("f") if text[-2:-1].isdigit() or text.endswith(".f") else text)
    except ValueError:
        number = math.nan
    if not abs(number) < 3.4e38:
        raise ValueError(f"'{text}' is not a number that f32 holds")
    return number


def spelled_real(text: str) -> str:
    return repr(real(text)).removesuffix(".0").replace("e+", "e")


def data_type(text: str) -> str:
    if text.lower() not in TYPES:
        raise ValueError(f"'{text}' is none of the types {', '.join(TYPES)}")
    return text.lower()
