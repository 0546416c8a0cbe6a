"""What a run needs from whatever shows its progress."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from farm.model.records import Result
from farm.model.scoreboard import Scoreboard
from workers.transport.roster import Member


class Display(Protocol):
    def show(self, results: Sequence[Result], members: Sequence[Member], trouble: str) -> None:
        """Called several times a second, once the scoreboard has the new results."""


DisplayFactory = Callable[[Scoreboard], AbstractContextManager[Display | None]]
