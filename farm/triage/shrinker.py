"""Looks for the smallest case that fails in the same way, and for the nearest one that passes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from suites.model.case import Case, Finding, Outcome, Sized
from suites.model.diagnosis import Pattern
from suites.model.domains import Size
from suites.programs.messages import signature

# Where the wrong numbers lie changes as a case shrinks, but these stay what they are.
_KINDS = (Pattern.OUTSIDE_BUFFER, Pattern.NEVER_WRITTEN, Pattern.NAN_OR_INF)
_AT_A_TIME = 4  # A crash costs a new executor, so few more are tried than are needed.
_FARTHEST_NEIGHBOUR = 64


class TriedCase(NamedTuple):
    case: Case
    sizes: dict[str, int]
    finding: Finding


def symptom(finding: Finding) -> tuple[object, ...]:
    if finding.build:
        return finding.outcome, signature(finding.message)
    pattern = finding.diagnosis.pattern if finding.diagnosis else None
    return finding.outcome, finding.kernel, pattern if pattern in _KINDS else None


class Shrinker:
    def __init__(
        self,
        case: Sized,
        finding: Finding,
        run: Callable[[Sequence[Case]], list[Finding]],
        domains: Mapping[str, Size] | None = None,
    ) -> None:
        """Without `domains`, each size may be any from 1 up."""
        self._domains = domains or dict.fromkeys(case.sizes(), Size())
        self._case, self._symptom, self._run = case, symptom(finding), run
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
        alike = (tried for tried in self._findings(candidates) if symptom(tried.finding) == self._symptom)
        found = next(alike, None)
        self.smallest = found or self.smallest
        return found is not None

    def shrink(self) -> None:
        """Lower the sizes until no single one can be lowered to any value that `_lower` tries."""
        least = {name: min([size, *self._smaller(name)]) for name, size in self.smallest.sizes.items()}
        if self._take_first_failure([least]):
            return
        while any([self._lower(name) for name in self.smallest.sizes]):  # noqa: C419  Each size gets its turn.
            pass

    def _lower(self, name: str) -> bool:
        return self._take_first_failure([self.smallest.sizes | {name: size} for size in self._smaller(name)])

    def _smaller(self, name: str) -> list[int]:
        """Faults are common at the edges of tiles, so these lie around powers of two, in the size's steps."""
        size, domain = self.smallest.sizes[name], self._domains[name]
        count = -(-size // domain.step)
        powers = [2**bit for bit in range(count.bit_length())]
        counts = {n for power in powers for n in (power - 1, power, power + 1, count % power, count - power)}
        values = {domain.first, *domain.also, *(n * domain.step for n in counts)}
        return sorted(value for value in values if value < size and value in domain)

    def passing_neighbour(self) -> TriedCase | None:
        """Find the nearest passing case that differs from the smallest failure in one size."""
        sizes = self.smallest.sizes
        steps = (sign * distance for distance in range(1, _FARTHEST_NEIGHBOUR + 1) for sign in (-1, 1))
        moves = [
            (name, size // self._domains[name].step, step) for step in steps for name, size in sizes.items()
        ]
        # Beyond the nearest few, only a round size is worth a try.
        worthwhile = [
            (name, count + step) for name, count, step in moves if abs(step) <= 2 or (count + step) % 4 == 0
        ]
        others = [(name, count * self._domains[name].step) for name, count in worthwhile]
        others += [(name, size) for name in sizes for size in self._domains[name].also]
        candidates = [sizes | {name: size} for name, size in others if size in self._domains[name]]
        kernel = self.smallest.finding.kernel
        passes = (tried for tried in self._findings(candidates) if tried.finding.outcome is Outcome.PASS)
        if self.smallest.finding.build:
            return next(passes, None)
        alike = (tried for tried in passes if kernel in (tried.finding.kernel, *tried.finding.also_passed))
        return next(alike, None)
