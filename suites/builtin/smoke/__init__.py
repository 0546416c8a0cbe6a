"""The built-in `smoke` suite: a little of each kind of case, in a few seconds."""

from pathlib import Path

from suites.benchdnn.reader import read_file
from suites.model.source import Reading, Source
from suites.nnapi import case as nnapi


def sources() -> list[Source]:
    folder = Path(__file__).parent
    batches = [read_file(path, Reading()) for path in sorted(folder.glob("*.batch"))]
    return [*batches, *(nnapi.read_file(path, Reading()) for path in sorted(folder.glob(f"*{nnapi.SUFFIX}")))]
