"""What one measurement of `clfarm tune` is to check and time. It travels as the data of a case."""

import msgspec
from msgspec import Struct

from kernels.selection.tunings import Variant

SUITE = "tuning"


class Contender(Struct, frozen=True):
    variant: Variant
    source: str  # As the coordinator has it, which is what the tuning will be stored under.


class Measurement(Struct, frozen=True):
    """One or more variants on one operation of another case.

    Its finding has a timing for each contender, or else names the first that went wrong.
    """

    case: str
    data: bytes | None  # What defines that case, where its id does not.
    operation: int  # Among the case's.
    contenders: tuple[Contender, ...] = msgspec.field(name="entrants")
    hopeless_us: float | None = None  # A run that takes longer is not repeated.

    @property
    def id(self) -> str:
        return f"{SUITE}/{self.contenders[0].variant if len(self.contenders) == 1 else 'final'}/{self.case}"

    @property
    def suite(self) -> str:
        return SUITE

    def encoded(self) -> bytes:
        return msgspec.json.encode(self)
