"""Looks for the smallest case that fails in the same way, and for the nearest one that passes."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from suites.model.case import Case, Finding, Outcome, Sized
from suites.model.diagnosis import Pattern
from suites.programs.messages import signature

# Where the wrong numbers lie changes as a case shrinks, but these stay what they are.
_KINDS = (Pattern.OUTSIDE_BUFFER, Pattern.NEVER_WRITTEN, Pattern.NAN_OR_INF)
_AT_A_TIME = 4  # A crash costs a new executor, so few more are tried than are needed.
_FARTHEST_NEIGHBOUR = 64


class TriedCase(NamedTuple):
    case: Case
    sizes: dict[str, int]
    finding: Finding


def _symptom(finding: Finding) -> tuple[object, ...]:
    if finding.build:
        return finding.outcome, signature(finding.message)
    pattern = finding.diagnosis.pattern if finding.diagnosis else None
    return finding.outcome, finding.kernel, pattern if pattern in _KINDS else None


class Shrinker:
    def __init__(self, case: Sized, finding: Finding, run: Callable[[Sequence[Case]], list[Finding]]) -> None:
        self._case, self._symptom, self._run = case, _symptom(finding), run
        self._known: dict[str, Finding] = {}
        self.smallest = TriedCase(case.resized(case.sizes()), case.sizes(), finding)

    @property
    def tried(self) -> int:
        return len(self._known)

    def _findings(self, candidates: Sequence[dict[str, int]]) -> Iterator[TriedCase]:
        for first in range(0, len(candidates), _AT_A_TIME):
            some = [(self._case.resized(sizes), sizes) for sizes in candidates[first : first + _AT_A_TIME]]
            if new := {case.id: case for case, _ in some if case.id not in self._known}:
                self._known |= zip(new, self._run(list(new.values())), strict=True)
            yield from (TriedCase(case, sizes, self._known[case.id]) for case, sizes in some)

    def _take_first_failure(self, candidates: Sequence[dict[str, int]]) -> bool:
        alike = (tried for tried in self._findings(candidates) if _symptom(tried.finding) == self._symptom)
        found = next(alike, None)
        self.smallest = found or self.smallest
        return found is not None

    def shrink(self) -> None:
        """Lower the sizes until no single one can be lowered to any value that `_lower` tries."""
        if self._take_first_failure([{name: min(size, 1) for name, size in self.smallest.sizes.items()}]):
            return
        while any([self._lower(name) for name in self.smallest.sizes]):  # noqa: C419  Each size gets its turn.
            pass

    def _lower(self, name: str) -> bool:
        """Lower one size. Faults are common at the edges of tiles, so try values around powers of two."""
        sizes = self.smallest.sizes
        size, powers = sizes[name], [2**bit for bit in range(sizes[name].bit_length())]
        values = {
            value for power in powers for value in (power - 1, power, power + 1, size % power, size - power)
        }
        smaller = [sizes | {name: value} for value in sorted(values) if 0 < value < size]
        return self._take_first_failure(smaller)

    def passing_neighbour(self) -> TriedCase | None:
        """Find the nearest passing case that differs from the smallest failure in one size."""
        sizes = self.smallest.sizes
        steps = (sign * distance for distance in range(1, _FARTHEST_NEIGHBOUR + 1) for sign in (-1, 1))
        moves = [(name, size + step) for step in steps for name, size in sizes.items() if size + step > 0]
        # Beyond the nearest few, only a round size is worth a try.
        worthwhile = [(name, size) for name, size in moves if abs(size - sizes[name]) <= 2 or size % 4 == 0]
        candidates = [sizes | {name: size} for name, size in worthwhile]
        kernel = self.smallest.finding.kernel
        passes = (tried for tried in self._findings(candidates) if tried.finding.outcome is Outcome.PASS)
        if self.smallest.finding.build:
            return next(passes, None)
        alike = (tried for tried in passes if kernel in (tried.finding.kernel, *tried.finding.also_passed))
        return next(alike, None)
