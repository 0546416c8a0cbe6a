"""One or more variants on one operation of another case."""

import msgspec
from msgspec import Struct

from kernels.selection.tunings import Variant
from suites.model.case import Bench, Finding


class Entrant(Struct, frozen=True):
    variant: Variant
    source: str  # As the coordinator has it, which is what the tuning will be stored under.


class Heat(Struct, frozen=True):
    """Its finding has a timing for each entrant, or else names the first that went wrong."""

    case: str
    data: bytes | None  # What defines that case, where its id does not.
    operation: int  # Among the case's.
    entrants: tuple[Entrant, ...]
    hopeless_us: float | None = None  # A lap that is longer is not repeated.

    @property
    def id(self) -> str:
        return f"tuning/{self.entrants[0].variant if len(self.entrants) == 1 else 'final'}/{self.case}"

    @property
    def suite(self) -> str:
        return "tuning"

    def encoded(self) -> bytes:
        return msgspec.json.encode(self)

    def run(self, bench: Bench) -> Finding:
        from suites.tuning.measurement import race

        return race(self, bench)


def parse_id(case_id: str, data: bytes | None) -> Heat:
    if data is None:
        raise ValueError("only `clfarm tune` makes such cases")
    return msgspec.json.decode(data, type=Heat)
