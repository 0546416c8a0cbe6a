"""What `clfarm tune` and `clfarm tunings` print."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

from rich.text import Text

from farm.console.cells import BAD, DOUBTFUL, GOOD, QUIET, Rows, columns, text
from farm.printable import device_time, figure
from farm.tuning.rounds import TuningResult
from kernels.selection.tunings import Tuning

_MOST_FAILURES = 10


def tuning_result_lines(result: TuningResult) -> Iterator[Text]:
    facts, search = result.unit.facts, result.search
    yield text(result.case, "bold") + text(f" on {facts.title}, driver {facts.driver}")
    if search and (winner := search.winner) and winner.time_us:
        yield text(f"  {winner.variant}", GOOD) + text(f" wins with {device_time(winner.time_us)}")
        if search.untuned is winner:
            yield text("  it is the untuned pick")
        elif search.untuned and search.untuned.time_us:
            gain = figure(search.untuned.time_us / winner.time_us)
            yield text(f"  {gain}x as fast as the untuned pick, {search.untuned.variant}")
        elif search.untuned:
            pick = search.untuned.variant
            yield text(f"  the untuned pick is not right, and now runs only with --untuned: {pick}", BAD)
    else:
        yield text(f"  {result.message}", BAD if result.is_red else DOUBTFUL)
    if not search:
        return
    counts = Counter(candidate.outcome or "skipped as hopeless" for candidate in search.candidates)
    yield text(f"  candidates: {', '.join(f'{number:,} {what}' for what, number in counts.items())}", QUIET)
    for candidate in search.failed[:_MOST_FAILURES]:
        reason = " ".join(candidate.message.splitlines()[:2])
        yield text(f"  {candidate.outcome}", BAD) + text(f" {candidate.variant}: {reason}")
    if len(search.failed) > _MOST_FAILURES:
        yield text(f"  and {len(search.failed) - _MOST_FAILURES:,} more, which --json lists", QUIET)
    yield from (text(f"  note: {note}", DOUBTFUL) for note in search.notes)


def tuning_lines(tunings: Sequence[Tuning]) -> list[Text]:
    rows: Rows = [["Case", "model", "driver", "tuned on", "time", "kernel"]]
    for tuning in tunings:
        took = device_time(tuning.time_us) if tuning.time_us else text("not right", BAD)
        day = time.strftime("%Y-%m-%d", time.localtime(tuning.made))
        rows.append([tuning.case, tuning.model, tuning.driver, day, took, str(tuning.variant)])
    return columns(rows, "<<<<><")
