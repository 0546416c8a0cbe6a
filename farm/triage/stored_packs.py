"""Puts a run's packs and tests on disk again, so that a printed command runs the kernels that failed."""

import logging
from contextlib import suppress
from pathlib import Path

import msgspec

from farm import folders, output_files
from kernels.errors import FarmError, InputError
from kernels.packs.folder import Pack, read_pack
from suites.kernel_tests.files import read_folders
from suites.model.context import TestFolder, digest

_log = logging.getLogger(__name__)


def folder_with(pack: Pack, run_id: str) -> str:
    """Return the pack's own folder if that still holds the same files, and else the folder of a copy."""
    with suppress(InputError):
        if read_pack(Path(pack.folder)).files == pack.files:
            return pack.folder
    return str(_copy(pack, run_id, "pack", "give --kernels in place of --run to try a folder as it is now"))


def files_with(tests: TestFolder, run_id: str) -> dict[str, str]:
    """The same for Python tests: return each one's path, by its name in ids."""
    own = {name: str(Path(tests.pack.folder, path)) for name, path in tests.tests.items()}
    with suppress(InputError):
        if set(tests.pack.files) <= set(read_folders(own)[0].pack.files):
            return own
    copy = _copy(tests.pack, run_id, "tests and kernels", "name the test's file too, to try it as it is now")
    return {name: str(copy / path) for name, path in tests.tests.items()}


def _copy(pack: Pack, run_id: str, what: str, advice: str) -> Path:
    copy = folders.caches() / "packs" / digest(msgspec.json.encode(pack.files))[:16]
    for name, text in pack.files:
        if Path(name).is_absolute() or ".." in Path(name).parts:  # The run may come from another machine.
            raise FarmError(f"run {run_id} has a pack with a file outside its folder: {name}")
        output_files.check_writable(copy / name)
        output_files.write(copy / name, [text])
    _log.warning(
        f"{pack.folder} does not hold the {what} that run {run_id} had, so the run's copy is used, "
        f"in {copy}; {advice}"
    )
    return copy
