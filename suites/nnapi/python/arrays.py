"""The little of numpy that specs may use: arrays of numbers, whose size is known before they are made."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suites.nnapi.python.budget import Budget, Refusal, is_array

_TYPES = ("float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint16")
_PAD_MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


def numeric(value: Any, budget: Budget) -> NDArray[Any]:
    """An array of text would be as wide as its longest element, and one of objects could hold anything."""
    if not is_array(value):
        budget.make(budget.weigh(value))
        pending = [value]
        while pending:
            if isinstance(item := pending.pop(), list | tuple):
                pending.extend(item)
            elif not (isinstance(item, int | float | range | np.number | np.bool_) or is_array(item)):
                raise Refusal("an array of a spec holds only numbers")
    if (array := np.asarray(value)).dtype.kind not in "biuf":
        raise Refusal("an array of a spec holds only numbers")
    return array


def _dtype(name: Any) -> str | None:
    if name is not None and name not in _TYPES:
        raise Refusal(f"an array's type is one of np.{', np.'.join(_TYPES)}")
    return name if name is None else str(name)


def _charged_shape(shape: Any, budget: Budget) -> tuple[int, ...]:
    sizes = tuple(map(int, numeric(shape, budget).ravel()))
    budget.make(math.prod(max(1, size) for size in sizes))  # An empty array's list can be long too.
    return sizes


def module(budget: Budget) -> dict[str, Any]:
    def pad(array: Any, pad_width: Any, mode: str = "constant", constant_values: Any = None) -> NDArray[Any]:
        array = numeric(array, budget)
        widths = np.broadcast_to(numeric(pad_width, budget), (array.ndim, 2))
        padded = [size + int(a) + int(b) for size, (a, b) in zip(array.shape, widths, strict=True)]
        _charged_shape(padded, budget)
        if mode not in _PAD_MODES:
            raise Refusal(f"np.pad takes the modes {', '.join(_PAD_MODES)}")
        more = {} if constant_values is None else {"constant_values": numeric(constant_values, budget)}
        return np.asarray(np.pad(array, widths, mode, **more))  # type: ignore[call-overload]

    def linspace(start: float, stop: float, num: int = 50, endpoint: bool = True) -> NDArray[Any]:
        return np.linspace(float(start), float(stop), *_charged_shape([num], budget), endpoint=endpoint)  # type: ignore[call-overload,no-any-return]

    def arange(*limits: float) -> NDArray[Any]:
        start, stop, step = (0, *limits, 1) if len(limits) == 1 else (*limits, 1)[:3]
        budget.make(math.ceil((float(stop) - float(start)) / float(step)))
        return np.arange(start, stop, step)

    def split(array: Any, indices_or_sections: Any, axis: int = 0) -> list[NDArray[Any]]:
        sections, array = numeric(indices_or_sections, budget), numeric(array, budget)
        budget.step(sections.size if sections.ndim else abs(int(sections)))
        return np.split(array, sections if sections.ndim else int(sections), axis)

    def concatenate(arrays: Any, axis: int = 0) -> NDArray[Any]:
        return np.concatenate([numeric(array, budget) for array in arrays], axis)

    return {
        **{name: name for name in _TYPES},
        **{function.__name__: function for function in (pad, linspace, arange, split, concatenate)},
        "pi": math.pi,
        "inf": math.inf,
        "nan": math.nan,
        "array": lambda value, dtype=None: np.array(numeric(value, budget), _dtype(dtype)),
        "zeros": lambda shape, dtype=None: np.zeros(_charged_shape(shape, budget), _dtype(dtype)),
        "ones": lambda shape, dtype=None: np.ones(_charged_shape(shape, budget), _dtype(dtype)),
    }


def member(array: NDArray[Any], name: str, budget: Budget) -> Any:
    _charged_shape(array.shape, budget)

    members = {
        "shape": array.shape,
        "size": array.size,
        "T": array.T,
        "flatten": lambda: array.flatten(),
        "ravel": lambda: array.flatten(),
        "tolist": lambda: array.tolist(),
        "reshape": lambda *shape: array.reshape(_charged_shape(shape, budget)),
        "transpose": lambda *axes: array.transpose(*axes),
        "astype": lambda dtype: array.astype(_dtype(dtype)),
    }
    if name not in members:
        raise Refusal(f"an array's .{name} is not available to specs")
    return members[name]
