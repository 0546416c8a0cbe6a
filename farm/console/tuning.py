"""What `clfarm tune` and `clfarm tunings` print."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.text import Text

from farm.console.cells import BAD, DOUBTFUL, GOOD, QUIET, Cell, columns, device_time, figure, text
from kernels.selection.tunings import Tuning
from workers.protocol import FAILURES

if TYPE_CHECKING:
    from farm.tuning.meeting import Placing

_MOST_FAILURES = 10


def placing_lines(placing: "Placing") -> Iterator[Text]:
    facts, race = placing.unit.facts, placing.race
    yield text(placing.case, "bold") + text(f" on {facts.title}, driver {facts.driver}")
    if race and (winner := race.winner) and winner.time_us:
        yield text(f"  {winner.variant}", GOOD) + text(f" wins with {device_time(winner.time_us)}")
        if race.untuned is winner:
            yield text("  it is the untuned pick")
        elif race.untuned and race.untuned.time_us:
            gain = figure(race.untuned.time_us / winner.time_us)
            yield text(f"  {gain}x as fast as the untuned pick, {race.untuned.variant}")
        elif race.untuned:
            yield text(
                f"  the untuned pick is not right, and now runs only with --untuned: {race.untuned.variant}",
                BAD,
            )
    else:
        yield text(f"  {placing.message}", BAD if placing.is_red else DOUBTFUL)
    if not race:
        return
    counts = Counter(runner.outcome or "skipped as hopeless" for runner in race.runners)
    yield text(f"  candidates: {', '.join(f'{number:,} {what}' for what, number in counts.items())}", QUIET)
    failed = [runner for runner in race.runners if runner.outcome in FAILURES]
    for runner in failed[:_MOST_FAILURES]:
        reason = " ".join(runner.message.splitlines()[:2])
        yield text(f"  {runner.outcome}", BAD) + text(f" {runner.variant}: {reason}")
    if len(failed) > _MOST_FAILURES:
        yield text(f"  and {len(failed) - _MOST_FAILURES:,} more, which --json lists", QUIET)
    yield from (text(f"  note: {note}", DOUBTFUL) for note in race.notes)


def tuning_lines(tunings: Sequence[Tuning]) -> list[Text]:
    rows: list[list[Cell]] = [["Case", "model", "driver", "tuned on", "time", "kernel"]]
    for one in tunings:
        took = device_time(one.time_us) if one.time_us else text("not right", BAD)
        day = time.strftime("%Y-%m-%d", time.localtime(one.made))
        rows.append([one.case, one.model, one.driver, day, took, str(one.variant)])
    return columns(rows, "<<<<><")
