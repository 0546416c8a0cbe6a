"""A run's build on one unit: its files, its variables, and the device as its driver shows it."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from kernels.devices import DeviceFacts
from kernels.drivers import Driver, hash_of_library
from suites.model.build import Build
from suites.programs.program import ExternalProgram
from workers.builds import manifest, transfer
from workers.builds.cache import BuildCache
from workers.builds.manifest import BuildUnusable, Manifest
from workers.executor.device_query import DeviceQuery
from workers.protocol import DeviceLocation, Unit
from workers.transport.server import Server

UNUSABLE = "unusable"  # The version of a driver that gave none.
_SEARCH_PATH = "LD_LIBRARY_PATH"
Tick = Callable[[], None]


class InstalledBuild:
    """Making one raises `OSError` if this machine is at fault. A fault of the build is its `problem`."""

    def __init__(
        self, build: Build, unit: Unit, own: DeviceLocation, cache: BuildCache, server: Server, tick: Tick
    ) -> None:
        self._build, self._cache, self._server, self._tick = build, cache, server, tick
        self.problem, self.location, library_hash = "", own, ""
        with cache.alone(tick):
            self._folder, self._lock = cache.open_folder(
                hashlib.sha256(msgspec.json.encode(build)).hexdigest()
            )
            try:
                self._unpack()
            except BuildUnusable as error:
                self.problem = f"the build is refused: {error}"
        library = str(self._folder / "driver" / build.library) if build.driver else own.driver.library
        if not self.problem:
            self._locate(Driver(library, "--icd", tuple(self._variables(library).items())), own)
            library_hash = hash_of_library(library) if self.problem else ""
        if self.problem:
            self.location = replace(own, facts=replace(own.facts, driver=UNUSABLE, driver_hash=library_hash))
        self.unit = unit.under(self.location.facts)

    @property
    def caches(self) -> Path:
        """For what its driver compiles, which goes when the build does."""
        return self._folder / "compiled"

    def _unpack(self) -> None:
        if self._build.driver:
            manifest.check_inside(self._build.library)
        for name, folder in self._build.folders.items():
            if not re.fullmatch("[0-9a-f]{64}", folder):
                raise BuildUnusable("it names a folder by something other than a hash")
            if not (self._folder / name).exists():
                self._cache.unpack(self._with_files(folder), self._folder / name, self._tick)

    def _with_files(self, folder: str) -> Manifest:
        """Fetch those that the store lacks."""
        cache = self._cache
        self._fetch(folder, folder, manifest.MOST_BYTES)
        listed = manifest.decoded(cache.path_of(folder).read_bytes())
        if 2 * listed.size > cache.most_bytes:
            sizes = (
                f"needs {2 * listed.size / 1e9:.3g} GB, and build-cache allows {cache.most_bytes / 1e9:.3g}"
            )
            raise OSError(f"it {sizes}")
        missing = sum(file.size for file in listed.files if not cache.has(file.sha256))
        cache.make_room(missing + listed.size, (folder, *(file.sha256 for file in listed.files)))
        for file in listed.files:
            self._fetch(folder, file.sha256, file.size)
        return listed

    def _fetch(self, folder: str, sha256: str, most_bytes: int) -> None:
        pieces = partial(transfer.fetched, self._server, folder, sha256, most_bytes, self._tick)
        if not self._cache.has(sha256) and self._cache.add(pieces()) != sha256:
            raise OSError("a file came damaged")

    def _variables(self, library: str) -> dict[str, str]:
        """The libraries that came with it are found first."""
        roots = [self._folder / name for name in self._build.folders]
        places = [Path(library).parent] if self._build.driver else []
        places += [
            place for root in roots for place in (root, root / "lib", root / "lib64") if place.is_dir()
        ]
        variables = dict(self._build.env)
        if places:
            behind = variables.get(_SEARCH_PATH) or os.environ.get(_SEARCH_PATH)
            variables[_SEARCH_PATH] = os.pathsep.join(
                filter(None, (*dict.fromkeys(map(str, places)), behind))
            )
        return variables

    def _locate(self, driver: Driver, own: DeviceLocation) -> None:
        listed = DeviceQuery(driver).answer(self._tick)
        if isinstance(listed, str):
            hint = "; if the driver needs further files, give --icd a folder" if self._build.driver else ""
            self.problem = f"the build lists no device: {listed}{hint}"
        elif (index := _counterpart(own, listed)) is None:
            titles = ", ".join(dict.fromkeys(facts.title for facts, _ in listed))
            self.problem = f"the build lists {titles}, and not this unit's device; --device chooses the units"
        else:
            facts, address = listed[index]
            suffix = own.facts.suffix if facts.plain_model == own.facts.plain_model else ""
            self.location = DeviceLocation(
                driver, index, replace(facts, suffix=suffix), address, own.lock_name
            )

    def programs(self, own: Iterable[ExternalProgram]) -> list[ExternalProgram]:
        """The owner's programs, as they run under this build."""
        variables, folder = dict(self.location.driver.variables), self._folder / "program"
        programs = [replace(program, env=program.env | variables) for program in own]
        return [program.built_in(folder) for program in programs] if self._build.program else programs


def _counterpart(own: DeviceLocation, listed: Sequence[tuple[DeviceFacts, str]]) -> int | None:
    """The index of the same hardware. Any driver for CPUs, and any simulator, runs on a unit's CPU."""
    if own.address in (addresses := [address for _, address in listed]) and own.address:
        return addresses.index(own.address)
    if own.facts.kind in (on_cores := ("cpu", "simulator")):
        return next((index for index, (facts, _) in enumerate(listed) if facts.kind in on_cores), None)
    alike = [index for index, (facts, _) in enumerate(listed) if facts.hardware == own.facts.hardware]
    return own.index if own.index in alike else alike[0] if len(alike) == 1 else None
