"""Finds the cases that both failed and passed within a run, across many runs."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct

from farm.history.store import History
from farm.model.records import Run, Verdict
from suites.model.ordinals import without_ordinal


class Flake(Struct, frozen=True, kw_only=True):
    """One case on one model."""

    case: str
    model: str
    device: str
    flaked: int  # In so many runs.
    runs: int  # Those that had its suite on that model.
    last_run: str
    last_started: float
    is_known: bool  # A flake list excused it, the last time.

    @property
    def rate(self) -> float:
        return self.flaked / self.runs


def flakes_in(history: History, runs: Sequence[Run]) -> list[Flake]:
    """The most frequent first. `runs` has the newest first."""
    query = """
        SELECT id, suite, unit, verdict FROM results INDEXED BY unusual_results
        CROSS JOIN cases USING (run, number) CROSS JOIN attempts USING (run, number, target)
        WHERE run = ? AND verdict != 'ok' AND verdict IN ('flaky', 'known_flake') AND attempt = decisive
    """
    chances = Counter[tuple[str, str | None]]()  # By suite and model.
    seen = defaultdict[tuple[str, str], dict[str, tuple[Run, str, str, str]]](dict)
    for run in runs:
        places = {(s, run.targets[t].model) for part in run.parts for s in part.suites for t in part.targets}
        for case, suite, unit, verdict in history.rows(query, history.key(run.id)):
            facts = history.unit(unit).facts
            seen[without_ordinal(case), facts.model][run.id] = run, suite, facts.title, verdict
            places.add((suite, facts.model))  # A target need not name its model.
        chances.update(places)
    flakes = [
        Flake(
            case=case,
            model=model,
            device=device,
            flaked=len(by_run),
            runs=max(len(by_run), chances[suite, model]),
            last_run=run.id,
            last_started=run.started,
            is_known=verdict == Verdict.KNOWN_FLAKE,
        )
        for (case, model), by_run in seen.items()
        for run, suite, device, verdict in [next(iter(by_run.values()))]
    ]
    return sorted(flakes, key=lambda flake: (-flake.flaked, -flake.last_started, flake.case))
