"""The built-in `primitives` suite: small cases of each driver but rnn, and of all that they share."""

from pathlib import Path

from suites.benchdnn.reader import read_file
from suites.model.source import Reading, Source

FOLDER = Path(__file__).parent / "batches"


def sources() -> list[Source]:
    return [read_file(path, Reading()) for path in sorted(FOLDER.glob("*.batch"))]
