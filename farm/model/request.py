"""What a user asks of a run. History stores it, so fields are only ever added."""

from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from kernels.devices import DeviceFacts
from kernels.errors import InputError
from suites.model.build import Build
from suites.model.context import Mode
from suites.model.data_sets import HARD, USUAL
from suites.programs.case import is_program_test
from suites.programs.program import ExternalProgram
from workers.protocol import Unit

SIMULATOR = "oclgrind"  # As `--device` takes it.


class Spread(StrEnum):
    MODEL = "model"  # Each case once on every model and driver.
    UNIT = "unit"
    ANY = "any"


class Selection(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The options that say which cases a run has."""

    sources: tuple[str, ...] = ()
    benchdnn: tuple[str, ...] = ()  # Command lines.
    cases: tuple[str, ...] = ()  # Ids.
    driver: str | None = None
    dialect: str | None = None
    generation: str | None = None
    dim: tuple[str, ...] = ()  # Each as NAME=VALUE.
    as_: str | None = None
    match: str | None = None
    fraction: int = 1

    def __str__(self) -> str:
        return " ".join((*self.sources, *self.benchdnn, *self.cases))


class Request(Struct, frozen=True, kw_only=True, omit_defaults=True):
    selection: Selection
    devices: tuple[str, ...] = ()
    within: tuple[str, ...] = ()  # Ids of models or units that narrow `devices`, for a rerun.
    require: dict[str, int] = {}
    spread: Spread = Spread.MODEL
    kernels: tuple[str, ...] = ()  # The packs' folders.
    tests: dict[str, str] = {}  # The paths of its Python tests, by their names in ids, once they are found.
    kernel: str | None = None
    untuned: bool = False  # It ignores what `clfarm tune` has stored.
    build_options: str = ""
    program: str | None = None
    own_program: ExternalProgram | None = None  # That of --exec, which only a local run has.
    icd: str | None = None
    build: str | None = None
    env: dict[str, str] = {}
    under_test: Build | None = None  # What those three came to, once they are read.
    built_devices: dict[str, DeviceFacts] | None = None  # What each unit is under that, once it has said.
    mode: Mode = Mode.CHECK
    data: str = HARD
    recheck: bool = False
    sanitize: bool = False
    fuzz: str | None = None  # For how long. This field and the next two are gone from a stored run's parts.
    op: tuple[str, ...] = ()
    seed: int | None = None
    skip: tuple[str, ...] = ()  # Lists, or folders of them.
    check_skips: bool = False
    expect: str | None = None  # A folder.
    platform: str = ""  # This field and the next two configure a local run's worker.
    backends: tuple[str, ...] = ()
    config: str | None = None
    timeout: float | None = None
    patience: float = 30.0  # Seconds that a run outlasts the loss of a target's last unit, or of the server.
    retries: int = 1
    repeat: int = 1
    allow_unimplemented: bool = False
    labels: dict[str, str] = {}

    def check_fits_shared_farm(self) -> None:
        if self.own_program:
            raise InputError(
                "--exec is for a local run; on a farm, each worker's configuration names its programs"
            )
        if self.config or self.platform or self.backends:
            raise InputError("on a farm, each worker states its own --config, --platform and --backend")

    def executors_of(self, unit: Unit) -> int:
        """Return how many of its cases the unit may run at a time."""
        # On a CPU they slow each other's launches. Only the default deadline has room for that.
        is_timed = self.mode is Mode.PERF or (self.timeout and unit.facts.kind == "cpu")
        return 1 if is_timed or self.program else unit.executors

    def without_build(self) -> "Request":
        return replace(self, icd=None, build=None, env={}, under_test=None, built_devices=None)

    def on_simulator(self) -> "Request":
        """Return the request for the cases that `--sanitize` adds."""
        request = replace(self, devices=(SIMULATOR,), within=(), require={}, spread=Spread.MODEL)
        return replace(request.without_build(), sanitize=False, mode=Mode.CHECK, data=USUAL, repeat=1)

    @property
    def has_problems(self) -> bool:
        """Whether its program must be a benchdnn in order to run its cases."""
        selection = self.selection
        return bool(selection.sources or selection.benchdnn) or not all(map(is_program_test, selection.cases))

    @property
    def subject(self) -> str:
        """What it runs, in a few words."""
        return " ".join(filter(None, (str(self.selection), self.program and f"--program {self.program}")))

    @property
    def brings_build(self) -> bool:
        return bool(self.icd or self.build or self.env)

    @property
    def brings_code(self) -> bool:
        return bool(self.kernels or self.build_options.strip())
