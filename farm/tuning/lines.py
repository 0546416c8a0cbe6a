"""`--json` of `clfarm tune` and `clfarm tunings`. Fields are only ever added."""

from typing import TYPE_CHECKING

import msgspec

from farm.reports.json_lines import line
from kernels.selection.tunings import Tuning

if TYPE_CHECKING:
    from farm.tuning.meeting import Placing
    from farm.tuning.race import Runner


def _runner_fields(runner: "Runner | None") -> dict[str, object]:
    if runner is None:
        return dict.fromkeys(("kernel", "tunables", "time_us"))
    return {"kernel": runner.variant.kernel, "tunables": runner.variant.tunables, "time_us": runner.time_us}


def _candidate_fields(runner: "Runner") -> dict[str, object]:
    return {**_runner_fields(runner), "outcome": runner.outcome or "skipped", "message": runner.message}


def placing_line(placing: "Placing") -> str:
    facts, race = placing.unit.facts, placing.race
    return line(
        {
            "case": placing.case,
            "device": facts.title,
            "model": facts.model,
            "driver": facts.driver,
            **_runner_fields(race.winner if race else None),
            "message": placing.message,
            "untuned": _candidate_fields(race.untuned) if race and race.untuned else None,
            "candidates": [_candidate_fields(runner) for runner in race.runners] if race else [],
            "notes": list(race.notes) if race else [],
        }
    )


def tuning_line(tuning: Tuning) -> str:
    return line(msgspec.structs.asdict(tuning))
