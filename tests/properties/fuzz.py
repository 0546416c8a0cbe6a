"""Damages real batches or specs at random, and reports whatever is no clear error.

python -m tests.properties.fuzz SECONDS FOLDER...
"""

import itertools
import random
import re
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import suppress
from pathlib import Path

from kernels.errors import ClfarmError
from suites import catalog
from suites.benchdnn.registry import DRIVERS
from suites.model.source import Reading

PIECE = re.compile(r"\w+|\s+|.")
ODDITIES = [
    "0",
    "1",
    "-1",
    "99999999999",
    "1e400",
    "nan",
    "None",
    "[]",
    "''",
    ":",
    ",",
    "+",
    "x",
    "\\",
    "\0",
    "٣",
    "",
]


class Slow(BaseException):
    pass


def damaged(text, draw):
    pieces = PIECE.findall(text) or [""]
    for _ in range(draw.randint(1, 3)):
        at = draw.randrange(len(pieces))
        numbers = [n for n, piece in enumerate(pieces) if piece[-1:].isdigit()]
        if numbers and draw.random() < 0.4:
            at = draw.choice(numbers)
            pieces[at] = re.sub(
                r"\d+", lambda found: draw.choice([found[0], *ODDITIES[:4], "2", "7"]), pieces[at]
            )
        else:
            pieces[at] = draw.choice([draw.choice(ODDITIES), draw.choice(pieces), pieces[at] * 2])
    return "".join(pieces)


def batch_text(file, draw):
    """Some of its lines, with descriptors from beside it in place of its includes."""
    lines = [line for line in file.read_text("utf-8", "replace").splitlines() if not line.startswith("#")]
    first = draw.randrange(max(1, len(lines) - 8))

    def included(found):
        shapes = file.with_name(found[1])
        words = (
            [w for w in shapes.read_text("utf-8", "replace").split("\n") if w[:1].isalnum()]
            if shapes.is_file()
            else []
        )
        return draw.choice(words) if words else ""

    return re.sub(r"--batch=([\w.]+)", included, "\n".join(lines[first : first + 14]))


def try_file(path, reading):
    with suppress(ClfarmError):
        for entry in itertools.islice(itertools.chain(*catalog.open_source(str(path), reading)), 6):
            try:
                case = catalog.parse_case(entry.case.id, entry.data)
            except ClfarmError as error:
                raise AssertionError("a listed id is refused") from error
            assert case.id == entry.case.id
            with suppress(ClfarmError):
                case.operations()


def give_up(*_):
    raise Slow


def main(seconds, *folders):
    files = [
        path
        for folder in folders
        for path in sorted(Path(folder).rglob("*"))
        if path.is_file() and path.stat().st_size < 20_000
    ]
    folder, faults, draw = Path(tempfile.mkdtemp(prefix="fuzz-")), Counter(), random.Random(1)
    signal.signal(signal.SIGVTALRM, give_up)
    deadline, tries = time.process_time() + float(seconds), 0
    while time.process_time() < deadline:
        file, tries = draw.choice(files), tries + 1
        is_spec = file.name.endswith(".mod.py")
        path = folder / f"{tries}{'.mod.py' * is_spec}"
        path.write_text(
            damaged(file.read_text("utf-8") if is_spec else batch_text(file, draw), draw), "utf-8"
        )
        driver = next((name for name, _ in DRIVERS if name == file.parent.name), "conv")
        signal.setitimer(signal.ITIMER_VIRTUAL, 20)
        try:
            try_file(path, Reading(driver=driver))
        except (Exception, Slow) as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            faults[key := (type(error).__name__, place.filename, place.lineno)] += 1
            if faults[key] == 1:
                print(
                    f"{path} ({driver}): {error!r:.200} from {error.__cause__!r:.200} at {key[1:]}",
                    flush=True,
                )
                continue
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        path.unlink()
    print(f"{tries:,} files, {faults.total()} faults of {len(faults)} kinds")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
