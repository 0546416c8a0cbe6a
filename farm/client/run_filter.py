"""Which runs a listing keeps."""

import time
from collections.abc import Iterable
from typing import NamedTuple, Self

from farm.config.durations import seconds_in
from farm.config.plans import key_values
from farm.model.records import Run


class RunFilter(NamedTuple):
    schedule: str | None = None
    labels: tuple[tuple[str, str], ...] = ()  # Each key, with the start of its value.
    status: str | None = None
    after: float = 0.0

    @classmethod
    def of(cls, schedule: str | None, labels: Iterable[str], status: str | None, since: str | None) -> Self:
        after = time.time() - seconds_in(since, "--since") if since else 0.0
        return cls(schedule, tuple(key_values(labels, "--label").items()), status, after)

    def may_keep(self, run: Run) -> bool:
        """By all but its status, which takes its results."""
        own = run.request.labels
        has_labels = all(key in own and own[key].startswith(start) for key, start in self.labels)
        return has_labels and run.started >= self.after and self.schedule in (None, run.schedule)
