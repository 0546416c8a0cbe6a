"""Puts a run's packs on disk again, so that a printed command runs the kernels that failed."""

import logging
from contextlib import suppress
from pathlib import Path

import msgspec

from farm import folders, output_files
from kernels.errors import FarmError, InputError
from kernels.packs.folder import Pack, read_pack
from suites.model.context import digest

_log = logging.getLogger(__name__)


def folder_with(pack: Pack, run_id: str) -> str:
    """Return the pack's own folder if that still holds the same files, and else the folder of a copy."""
    with suppress(InputError):
        if read_pack(Path(pack.folder)).files == pack.files:
            return pack.folder
    copy = folders.caches() / "packs" / digest(msgspec.json.encode(pack.files))[:16]
    for name, text in pack.files:
        if Path(name).is_absolute() or ".." in Path(name).parts:  # The run may come from another machine.
            raise FarmError(f"run {run_id} has a pack with a file outside its folder: {name}")
        output_files.check_writable(copy / name)
        output_files.write(copy / name, [text])
    _log.warning(
        f"{pack.folder} does not hold the pack that run {run_id} had, so the run's copy is used, in {copy}; "
        "give --kernels in place of --run to try a folder as it is now"
    )
    return str(copy)
