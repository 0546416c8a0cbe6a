"""The built-in `smoke` suite: every kernel and every option, in a few seconds."""

from pathlib import Path

from suites.benchdnn.reader import read_file
from suites.source import Reading, Source


def sources() -> list[Source]:
    return [read_file(path, Reading()) for path in sorted(Path(__file__).parent.glob("*.batch"))]
