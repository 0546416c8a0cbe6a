"""Functions of up to three operands that broadcast as in numpy."""

import itertools
from enum import StrEnum, auto
from typing import ClassVar

from kernels.descriptors.coded import BOOL, S32, UNLIMITED, Codec, Coded, CodedOperation, require


class Function(StrEnum):
    """map.cl numbers the members in this order. Those ahead of FLOOR are exact on plain s32."""

    COPY = auto()
    NEGATE = auto()
    ABS = auto()
    NOT = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()  # On s32 it rounds down, and gives 0 for a divisor of 0.
    SQUARED_DIFFERENCE = auto()
    MINIMUM = auto()
    MAXIMUM = auto()
    EQUAL = auto()
    NOT_EQUAL = auto()
    LESS = auto()
    LESS_EQUAL = auto()
    AND = auto()
    OR = auto()
    SELECT = auto()  # The second operand where the first is true, else the third.
    FLOOR = auto()
    TRUNCATE = auto()
    ROUND = auto()  # Ties go to even.
    ROUND_AWAY = auto()
    EXP = auto()
    LOG = auto()
    SQRT = auto()
    RSQRT = auto()
    SIN = auto()
    COS = auto()
    TANH = auto()
    LOGISTIC = auto()
    HARD_SWISH = auto()
    POWER = auto()
    PRELU = auto()  # The second operand is the slope below zero.
    ELU = auto()  # The second operand is alpha.


_ORDER = list(Function)
_WHOLE = frozenset(_ORDER[: _ORDER.index(Function.FLOOR)])
_BINARY = frozenset((*_ORDER[_ORDER.index(Function.ADD) : _ORDER.index(Function.SELECT)], *_ORDER[-3:]))


def operands_of(function: Function) -> int:
    return 3 if function is Function.SELECT else 1 + (function in _BINARY)


class Map(CodedOperation, frozen=True):
    name: ClassVar[str] = "elementwise"

    function: Function
    operands: tuple[Coded, ...]
    codec: Codec
    limits: tuple[float, float] = UNLIMITED  # Of the real result.

    @property
    def is_whole(self) -> bool:
        """Whether it works on the integers themselves, which f32 could not hold."""
        return (
            self.function in _WHOLE
            and all(one.codec in (S32, BOOL) for one in self.operands)
            and self.codec in (S32, BOOL)
        )

    @property
    def shape(self) -> tuple[int, ...]:
        axes = itertools.zip_longest(*(reversed(one.shape) for one in self.operands), fillvalue=1)
        return tuple(reversed([next((size for size in sizes if size != 1), 1) for sizes in axes]))

    def check(self) -> None:
        count = operands_of(self.function)
        require(len(self.operands) == count, f"{self.function} takes {count} operands")
        shape = self.shape
        for operand in self.operands:
            fits = all(
                size in (1, full) for size, full in zip(operand.shape[::-1], shape[::-1], strict=False)
            )
            require(
                fits,
                f"the shapes {' and '.join(str(list(one.shape)) for one in self.operands)} do not broadcast",
            )

    def sources(self) -> dict[str, Coded]:
        return dict(zip("abc", self.operands, strict=False))

    def targets(self) -> dict[str, Coded]:
        return {"dst": Coded(self.codec, self.shape)}


class Count(CodedOperation, frozen=True):
    """0, 1, 2 and so on."""

    name: ClassVar[str] = "count"

    length: int

    def sources(self) -> dict[str, Coded]:
        return {}

    def targets(self) -> dict[str, Coded]:
        return {"dst": Coded(S32, (self.length,))}
