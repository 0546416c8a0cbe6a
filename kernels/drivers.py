"""Finds the OpenCL drivers of this machine, without loading any."""

import hashlib
import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

# Drivers that are often installed without an ICD file. The dynamic loader looks for a bare name.
_UNREGISTERED = (
    "libnvidia-opencl.so.1",
    "/usr/local/nvidia/lib64/libnvidia-opencl.so.1",
    "/opt/rocm/lib/libamdocl64.so",
    "/usr/lib/oclgrind/liboclgrind-rt-icd.so",
)
_VENDORS = Path("etc/OpenCL/vendors")
_SYSTEM_PREFIXES = (Path("/"), Path("/usr/local"), Path("/home/linuxbrew/.linuxbrew"))
_LIBRARY_FOLDERS = ("/usr/lib", "/usr/lib64", "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu")


class Driver(Struct, frozen=True):
    """One driver. A process loads only one, so a broken driver cannot take the others with it."""

    library: str
    origin: str  # How we came to know of it.
    variables: tuple[tuple[str, str], ...] = ()  # Those of the run that brought it.

    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        """`base`, changed so that the ICD loader finds this driver alone.

        ocl-icd takes a library in the first variable, and Khronos's loader in the second. A loader that takes
        both lists the driver's platform twice.
        """
        environment = {**base, **dict(self.variables)}
        environment |= {"OCL_ICD_VENDORS": self.library, "OCL_ICD_FILENAMES": self.library}
        if Path(self.library).is_absolute() and (tools := Path(self.library).parents[1] / "bin").is_dir():
            # A PoCL in a prefix of its own runs helpers from there.
            environment["PATH"] = os.pathsep.join((environment.get("PATH", os.defpath), str(tools)))
        return environment

    def vendors_folder(self, parent: Path) -> Path:
        """Makes a folder with an ICD file for this driver alone, which every loader lists once."""
        folder = parent / f"vendors-{hashlib.sha256(os.fsencode(self.library)).hexdigest()[:8]}"
        folder.mkdir(parents=True, exist_ok=True)
        (draft := folder / f"{os.getpid()}.{threading.get_ident()}").write_text(f"{self.library}\n", "utf-8")
        draft.replace(folder / "driver.icd")  # A program of another unit may be reading it.
        return folder


def hash_of_library(library: str) -> str:
    """The SHA-256 of its file, or an empty string. One with a bare name must be loaded in this process."""
    with suppress(OSError):
        if "/" not in library:
            # The file of libname.so.1 may be called libname.so.580.159.
            loaded = re.findall(r" (/.*)", Path("/proc/self/maps").read_text("utf-8", "surrogateescape"))
            named = (Path(path).with_name(library) for path in loaded)
            library = next((str(path) for path in named if str(path.resolve()) in loaded), "")
        with Path(library).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def find_drivers(prefixes: Iterable[Path] = ()) -> list[Driver]:
    """The drivers of the system, of this Python environment and of `prefixes`, each once.

    As in any OpenCL program, OCL_ICD_VENDORS replaces that search, and OCL_ICD_FILENAMES adds to it.
    """
    names = os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep)
    found = [Driver(name, "OCL_ICD_FILENAMES") for name in names if name]
    if chosen := os.environ.get("OCL_ICD_VENDORS"):
        found += _named_by(chosen)
    else:
        for prefix in (*_SYSTEM_PREFIXES, Path(sys.prefix), *prefixes):
            found += _registered(sorted((prefix / _VENDORS).glob("*.icd")), prefix)
        found += (Driver(library, "no ICD file") for library in _UNREGISTERED if _is_installed(library))
    unique: dict[str, Driver] = {}
    for driver in found:
        unique.setdefault(os.path.realpath(driver.library), driver)
    return list(unique.values())


def _named_by(value: str) -> Iterable[Driver]:
    path = Path(value)
    if path.is_dir():
        return _registered(sorted(path.glob("*.icd")), path.resolve().parent.parent.parent)
    if path.suffix == ".icd":
        return _registered([path if path.exists() else "/" / _VENDORS / path], Path(sys.prefix))
    return [Driver(value, "OCL_ICD_VENDORS")]


def _registered(icd_files: Iterable[Path], prefix: Path) -> Iterator[Driver]:
    for icd_file in icd_files:
        try:
            library = icd_file.read_text("utf-8", "replace").strip()
        except OSError:
            continue
        if library.startswith("/opt/anaconda1anaconda2anaconda3/"):
            # Intel's wheels keep conda's placeholder for the prefix, and name an emulator that they lack.
            library = str(prefix / "lib" / Path(library).name)
            if not Path(library).exists():
                continue
        if library:
            yield Driver(library, str(icd_file))


def _is_installed(library: str) -> bool:
    folders = (*os.environ.get("LD_LIBRARY_PATH", "").split(":"), *_LIBRARY_FOLDERS, "/usr/lib/wsl/lib")
    return any(Path(folder, library).exists() for folder in folders if folder)
