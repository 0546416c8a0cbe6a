"""What a user asks of a run. History stores it, so fields are only ever added."""

from enum import StrEnum

from msgspec import Struct

from suites.context import Mode


class Spread(StrEnum):
    MODEL = "model"  # Each case once on every model and driver.
    UNIT = "unit"
    ANY = "any"


class Selection(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Which cases."""

    sources: tuple[str, ...] = ()
    benchdnn: tuple[str, ...] = ()  # Command lines.
    cases: tuple[str, ...] = ()  # Ids.
    driver: str | None = None
    dialect: str | None = None
    generation: str | None = None
    match: str | None = None
    fraction: int = 1

    def __str__(self) -> str:
        return " ".join((*self.sources, *self.benchdnn, *self.cases))


class Request(Struct, frozen=True, kw_only=True, omit_defaults=True):
    selection: Selection
    devices: tuple[str, ...] = ()
    require: dict[str, int] = {}
    spread: Spread = Spread.MODEL
    kernels: tuple[str, ...] = ()  # The packs' folders.
    kernel: str | None = None
    build_options: str = ""
    mode: Mode = Mode.CHECK
    skip: tuple[str, ...] = ()  # Lists, or folders of them.
    check_skips: bool = False
    platform: str = ""  # Of a local run's worker, as is the next.
    backends: tuple[str, ...] = ()
    timeout: float | None = None
    retries: int = 1
    repeat: int = 1
    allow_unimplemented: bool = False
    labels: dict[str, str] = {}

    @property
    def brings_code(self) -> bool:
        return bool(self.kernels or self.build_options.strip())
