"""The build under test, as a run's context names it."""

from msgspec import Struct


class Build(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A folder stands here as the hash of its manifest, by which a worker asks for its files."""

    driver: str = ""  # The folder of `--icd`.
    library: str = ""  # The driver's own file in that.
    program: str = ""  # The folder of `--build`.
    env: tuple[tuple[str, str], ...] = ()

    @property
    def folders(self) -> dict[str, str]:
        return {
            name: folder for name, folder in (("driver", self.driver), ("program", self.program)) if folder
        }
