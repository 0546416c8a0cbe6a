"""The values that a parameter of a Python test may take. `clfarm` exports these, so they load quickly."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Size:
    """The multiples of `step` from `least` to `most`, and the sizes in `also`."""

    least: int = 1
    most: int | None = None
    step: int = 1
    also: Iterable[int] = ()

    def __post_init__(self) -> None:
        also = tuple(self.also) if isinstance(self.also, Iterable) else (self.also,)
        object.__setattr__(self, "also", also)
        numbers = (self.least, self.least if self.most is None else self.most, self.step, *also)
        if any(type(number) is not int or number < 0 for number in numbers) or not self.step:
            raise ValueError("a Size takes whole numbers from 0 up, and a step of at least 1")
        if self.first not in self and not also:
            raise ValueError(f"no multiple of {self.step} lies between {self.least} and {self.most}")

    @property
    def first(self) -> int:
        """The first multiple of the step, which may lie beyond `most`."""
        return -(-self.least // self.step) * self.step

    def __contains__(self, size: int) -> bool:
        is_within = self.least <= size and (self.most is None or size <= self.most)
        return (is_within and size % self.step == 0) or size in self.also


class Tunable:
    """A choice that `clfarm tune` makes. Until it has, the first value holds."""

    def __init__(self, *values: int | float | bool | str) -> None:
        self.values = tuple(values[0]) if len(values) == 1 and isinstance(values[0], list | tuple) else values
        if not self.values or not all(isinstance(value, int | float | str) for value in self.values):
            raise ValueError("a Tunable takes one or more numbers, strings or bools")
