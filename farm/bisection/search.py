"""Chooses which revision to try next, among those that may be the first bad one."""

from collections.abc import Mapping, Sequence


class Search:
    """It works on any graph of revisions. Sets of them are the bits of an integer."""

    def __init__(self, parents: Mapping[str, Sequence[str]]) -> None:
        """Each revision comes after its parents, and the last is bad. A parent that is not listed is good."""
        self._names = list(parents)
        self._places = {name: place for place, name in enumerate(self._names)}
        self._ancestors: list[int] = []  # Each has itself too.
        for place, name in enumerate(self._names):
            self._ancestors.append(1 << place)
            for parent in parents[name]:
                self._ancestors[-1] |= self._ancestors[self._places[parent]] if parent in self._places else 0
        self._left, self.bad = self._ancestors[-1], self._names[-1]
        self._skipped: list[int] = []

    @property
    def suspects(self) -> list[str]:
        """The revisions that may be the first bad one, the oldest first."""
        return [name for place, name in enumerate(self._names) if self._left >> place & 1]

    def next(self) -> str | None:
        """The one that splits the suspects most evenly. Those near a skipped one may be broken alike."""
        total = self._left.bit_count()

        def worth(name: str) -> float:
            place = self._places[name]
            below = (self._ancestors[place] & self._left).bit_count()
            distance = min((abs(place - other) for other in self._skipped), default=total)
            return min(below, total - below) * (1 - 0.5**distance)

        best = max(self.suspects, key=worth)
        return best if worth(best) else None

    def mark_good(self, name: str) -> None:
        self._left &= ~self._ancestors[self._places[name]]

    def mark_bad(self, name: str) -> None:
        self._left, self.bad = self._left & self._ancestors[self._places[name]], name

    def skip(self, name: str) -> None:
        self._skipped.append(self._places[name])
