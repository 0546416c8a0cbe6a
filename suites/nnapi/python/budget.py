"""The limits on one spec's time and memory."""

from typing import Any

MOST_STEPS = 8_000_000  # A step is the work of one name, number or operator.
MOST_ELEMENTS = 8_000_000
MOST_BITS = 256

_SCALARS = frozenset({int, float, bool, type(None)})
_ELEMENTS_A_STEP = 8  # Built-in code visits so many elements in the time of one interpreted step.


class Refusal(Exception):
    """The spec asks for something that specs may not have."""


class Budget:
    def __init__(self) -> None:
        self._steps, self._elements = 0, 0

    def step(self, count: int = 1) -> None:
        self._steps += count
        if self._steps > MOST_STEPS:
            raise Refusal(f"the spec takes more than {MOST_STEPS:,} steps")

    def make(self, elements: int) -> None:
        """Call it before making so many elements. Nothing is ever given back."""
        self._elements += max(0, elements)
        if self._elements > MOST_ELEMENTS:
            raise Refusal(f"the spec makes more than {MOST_ELEMENTS:,} elements")

    def weigh(self, value: Any) -> int:
        """How many elements built-in code would meet in a value: a list that is in it twice counts twice."""
        total, pending = 0, [value]
        if type(value) is tuple and len(value) < _ELEMENTS_A_STEP and _SCALARS.issuperset(map(type, value)):
            return len(value)  # The arguments of most calls.
        while pending:
            item = pending.pop()
            if isinstance(item, dict):
                item = [*item, *item.values()]
            size = size_of(item)
            self.step(8 + size // _ELEMENTS_A_STEP)
            total += size
            if isinstance(item, list | tuple | set) and not _SCALARS.issuperset(map(type, item)):
                pending.extend(item)
        return total


def size_of(value: Any) -> int:
    """The number of a container's own elements, without those of the containers in it."""
    if isinstance(value, range):
        return max(0, -((value.start - value.stop) // value.step))  # len() fails on a huge one.
    if isinstance(value, list | tuple | set | dict | str):
        return len(value)
    return int(value.size) if is_array(value) else 0


def is_array(value: Any) -> bool:
    """Tells a numpy array without loading numpy, which few specs need."""
    return type(value).__name__ == "ndarray"
