"""The steps of an expression, kept so that it can be computed again for other data or other assumptions."""

import itertools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from suites.checking.approx import Approx

_serials = itertools.count()


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """A function of earlier steps. One without a function stands for a tensor."""

    function: Callable[..., Approx] | None = None
    operands: tuple["Step", ...] = ()
    # Where the test computed outside the trace, if this step or an earlier one may have taken that in.
    untraced: str = ""
    has_table: bool = False  # It or an earlier one took in a bare array of floats.
    calls: frozenset[str] = frozenset()  # The names of the functions that led up to it.
    serial: int = field(default_factory=_serials.__next__)


@dataclass(slots=True)
class Trace:
    """What one run of a test did with its tensors' values."""

    place: Callable[[], str]  # Gives the line that the test is on.
    untraced: str = ""  # The first call that could not be traced, and its line.
    depends_on_data: bool = False  # The test looked at values, so its steps hold for no other data.

    def note_untraced(self, name: str) -> None:
        line = self.place().partition("\n")[0]
        self.untraced = self.untraced or f"{name} ({line})"


def evaluate(last: Step, content: Callable[[Step], Approx]) -> Approx:
    """`content` gives that of each tensor."""
    uses, waiting = Counter([last]), [last]
    while waiting:
        for operand in waiting.pop().operands:
            uses[operand] += 1
            waiting += [operand] if uses[operand] == 1 else []
    values: dict[Step, Approx] = {}
    for step in sorted(uses, key=lambda step: step.serial):
        values[step] = step.function(*map(values.get, step.operands)) if step.function else content(step)
        for operand in step.operands:
            uses[operand] -= 1
            if not uses[operand]:
                del values[operand]
    return values[last]
