"""How large plans, expectations and worker configurations may be. docs/reference/formats.md lists these."""

from pathlib import Path

from kernels.errors import InputError

PLAN_BYTES = 2 << 20
PLAN_PARTS = 1000
PLAN_CASES = 100_000  # Entries of `case`, and of `benchdnn`, in all parts together.
PLAN_ENTRIES = 10_000  # Of each other list.
WORKER_CONFIG_BYTES = 1 << 20

# For a folder of expectations, all of which travels to each worker in one value.
EXPECTATION_FILES = 2000  # A file counts each time that it is included.
BASELINE_BYTES = 32 << 20
BASELINE_LINES = 300_000
PATTERN_BYTES = 4 << 20
PATTERN_LINES = 50_000


def size_of(path: Path) -> int:
    """A file that cannot be read has none, so that its reader says why."""
    try:
        return path.stat().st_size
    except OSError:
        return 0


def check_size(path: Path, most: int, what: str) -> None:
    if size_of(path) > most:
        raise InputError(f"{path}: it is larger than {most >> 20} MB, the limit for {what}")
