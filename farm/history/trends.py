"""How the sweeps of one schedule have gone, night by night and model by model."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from farm.model.records import Run
from farm.model.scoreboard import Score, Scoreboard
from kernels.devices import DeviceFacts


class ModelNight(Struct, frozen=True):
    device: str
    drivers: tuple[str, ...]
    score: Score
    driver_change: str = ""  # Since the last night on which the model ran.


class Night(Struct, frozen=True):
    run: Run
    score: Score
    models: dict[str, ModelNight]

    @property
    def seconds(self) -> float | None:
        return self.run.finished and self.run.finished - self.run.started


def nights_of(boards: Iterable[Scoreboard]) -> list[Night]:
    """The oldest first."""
    nights, last = [], dict[str, set[DeviceFacts]]()
    for board in sorted(boards, key=lambda board: board.run.started):
        scores, devices = defaultdict[str, Score](Score), defaultdict[str, set[DeviceFacts]](set)
        for unit, score in board.units.items():
            scores[unit.facts.model].absorb(score)
            devices[unit.facts.model].add(unit.facts)
        models = {
            model: ModelNight(
                min(facts.title for facts in own),
                tuple(sorted({facts.driver for facts in own})),
                scores[model],
                _driver_change(last.get(model, own), own),
            )
            for model, own in sorted(devices.items())
        }
        nights.append(Night(board.run, board.total, models))
        last |= devices
    return nights


def _driver_change(before: set[DeviceFacts], after: set[DeviceFacts]) -> str:
    if not (new := [facts for facts in after if not any(map(facts.has_driver_of, before))]):
        return ""
    names = (sorted({facts.driver_beside(*before, *after) for facts in side}) for side in (before, new))
    return " → ".join(map(", ".join, names))


def devices_in(nights: Iterable[Night]) -> dict[str, str]:
    """The title of each model that ran."""
    return dict(
        sorted({model: own.device for night in nights for model, own in night.models.items()}.items())
    )
