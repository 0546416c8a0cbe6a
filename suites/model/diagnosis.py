"""The shape of a mismatch, as it travels with a finding."""

from enum import StrEnum

from msgspec import Struct


class Pattern(StrEnum):
    """In the order in which they are tried. docs/reference/outcomes.md says what each suggests."""

    OUTSIDE_BUFFER = "outside_buffer"
    NEVER_WRITTEN = "never_written"
    NAN_OR_INF = "nan_or_inf"
    ONE_QUANTUM = "one_quantum"
    JUST_OVER_BOUND = "just_over_bound"
    EVERYWHERE = "everywhere"
    AXIS_TAIL = "axis_tail"
    EVERY_NTH_LANE = "every_nth_lane"
    BORDER = "border"
    SCATTERED = "scattered"


class Element(Struct, frozen=True):
    """Its numbers are text, since JSON has no NaN."""

    index: tuple[int, ...]
    expected: str
    got: str
    bound: str


class Diagnosis(Struct, frozen=True, omit_defaults=True):
    pattern: Pattern
    detail: str = ""  # Such as which axis.
    worst: tuple[Element, ...] = ()
    # Columns are the last axis, and rows all others: # is wholly wrong, + partly, and . right.
    picture: tuple[str, ...] = ()
