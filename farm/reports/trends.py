"""What `trend`, `flakes` and `known` say, in the terminal, in JSON and in the dashboard alike."""

from collections.abc import Iterator

from farm.analysis.known_failures import FLAKE, Entry
from farm.history.flakes import Flake
from farm.history.trends import Night
from farm.model.scoreboard import Score
from farm.reports.json_lines import known_fields, run_fields, score_fields


def night_events(night: Night) -> Iterator[str]:
    for own in night.models.values():
        if own.driver_change:
            yield f"{own.device}: driver {own.driver_change}"
    yield from (f"incomplete: {gap}" for gap in night.run.gaps[:1])
    if changes := night.run.changes:
        counts = {"newly broken": changes.broken, "fixed": changes.fixed}
        yield from (f"{count:,} {word}" for word, count in counts.items() if count)
    for each in night.run.slowdowns:
        yield f"{each.kernel} is {each.ratio:.2f}x slower on {night.run.targets[each.target].title}"


def _rates(score: Score) -> dict[str, object]:
    return {"pass_rate": score.pass_rate, "gflops": score.gflops}


def night_fields(night: Night) -> dict[str, object]:
    models = [
        {
            "model": model,
            "device": own.device,
            "drivers": own.drivers,
            "driver_change": own.driver_change or None,
        }
        | score_fields(own.score)
        | _rates(own.score)
        for model, own in night.models.items()
    ]
    return (
        run_fields(night.run, night.score)
        | _rates(night.score)
        | {"seconds": night.seconds, "models": models}
    )


def flake_fields(flake: Flake) -> dict[str, object]:
    place = {"case": flake.case, "model": flake.model, "device": flake.device}
    counts = {"flaked": flake.flaked, "runs": flake.runs, "rate": flake.rate}
    return {**place, **counts, "last_run": flake.last_run, "known": flake.is_known}


def entry_fields(entry: Entry) -> dict[str, object]:
    """A flake's `case` is a regular expression."""
    listed = {
        "case": entry.line.text,
        "scope": entry.scope,
        "status": entry.status,
        "place": entry.line.place,
    }
    stability = {"quiet_runs": entry.quiet_runs, "stable": entry.is_stable if entry.status == FLAKE else None}
    return {**listed, **known_fields(entry.line.known), "age_days": entry.age_days, **stability}
