"""Picks some dozens of combinations of a test's parameters. Ids rest on this, so it must never change."""

import hashlib
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from suites.kernel_tests.declarations import Domain, spelt
from suites.model.domains import Size

_ALL_UP_TO = 48  # A test with no more combinations gets them all.
_ENOUGH = 64  # Beyond so many cases, pairs of kinds add no further one.
_USUAL_MOST = 1024  # Of a size without a `most`.
_MOST_VOLUME = 1 << 21  # Of the product of a case's sizes, where there is a choice.
_ROUND_SIZES = (6, 12, 24, 48, 100, 1000)
_GROUP = 64  # A common size of a work-group.


class _Value(NamedTuple):
    parameter: str
    text: str
    kind: str  # Each kind of one parameter should meet each kind of another.
    size: int = 1


def _sizes(domain: Size) -> Iterator[int]:
    """The ends, the first few, and those around each power of two. Large ones are sparser."""
    first, step = domain.first, domain.step
    usual = max(_USUAL_MOST + step, first + 8 * step)
    last = usual if domain.most is None else domain.most // step * step
    powers = [2**bit for bit in range(last.bit_length())]
    around = (
        power // step * step + offset for power in powers if power < usual for offset in (-step, 0, step)
    )
    beyond = (power // step * step + step for power in powers[::2] if power >= usual)
    round_ones = (size // step * step for size in _ROUND_SIZES)
    ends = () if domain.most is None else (last - step, last)
    sizes = {*range(first, first + 5 * step, step), *around, *beyond, *round_ones, *ends}
    return iter(sorted({size for size in sizes if size <= last and size in domain}.union(domain.also)))


def _values(name: str, domain: Domain) -> list[_Value]:
    if not isinstance(domain, Size):
        return [_Value(name, spelt(value), spelt(value)) for value in domain]
    sizes = list(_sizes(domain))

    def kind(size: int) -> str:
        if size in (sizes[0], *domain.also) or (domain.most is not None and size == sizes[-1]):
            return str(size)
        return "a power of two" if size.bit_count() == 1 else "small" if size < _GROUP else "large"

    return [_Value(name, str(size), kind(size), max(1, size)) for size in sizes]


_Pair = frozenset[tuple[str, str]]


def _pair(first: _Value, second: _Value) -> _Pair:
    return frozenset(((first.parameter, first.kind), (second.parameter, second.kind)))


class _Sample:
    """Adds rows until each value has come, and each pair of kinds."""

    def __init__(self, values: Mapping[str, list[_Value]]) -> None:
        self._values, self.rows = values, list[tuple[_Value, ...]]()
        self._seen: set[_Value | _Pair] = set()

    def cover(self) -> None:
        self._add(*(own[0] for own in self._values.values()))
        for value in sorted(itertools.chain(*self._values.values()), key=lambda value: -value.size):
            if value not in self._seen:
                self._add(value)
        for first, second in itertools.combinations(self._values.values(), 2):
            for a, b in itertools.product(first, second):
                if len(self.rows) < _ENOUGH and _pair(a, b) not in self._seen and self._fits(a, b):
                    self._add(a, b)

    def _fits(self, *chosen: _Value) -> bool:
        sizes = {name: own[0].size for name, own in self._values.items()}
        return math.prod((sizes | {value.parameter: value.size for value in chosen}).values()) <= _MOST_VOLUME

    def _add(self, *given: _Value) -> None:
        """The other parameters get the values that bring most that is new."""
        row = list(given)

        def worth(value: _Value) -> tuple[int, bytes]:
            new = (value not in self._seen) + sum(_pair(value, other) not in self._seen for other in row)
            return new, self._shuffled(f"{value.parameter}={value.text}")

        for name in sorted(self._values.keys() - {value.parameter for value in given}, key=self._shuffled):
            own = self._values[name]
            fitting = [value for value in own if value.size == own[0].size or self._fits(*row, value)]
            row.append(max(fitting, key=worth))
        self._seen.update(row, itertools.starmap(_pair, itertools.combinations(row, 2)))
        self.rows.append(tuple(sorted(row, key=lambda value: list(self._values).index(value.parameter))))

    def _shuffled(self, text: str) -> bytes:
        return hashlib.sha256(f"{len(self.rows)} {text}".encode()).digest()


def sample(domains: Mapping[str, Domain]) -> list[dict[str, str]]:
    """Each combination's values, as ids spell them. The smallest come first."""
    values = {name: _values(name, domain) for name, domain in domains.items()}
    if math.prod(map(len, values.values())) <= _ALL_UP_TO:
        rows = list(itertools.product(*values.values()))
    else:
        (covering := _Sample(values)).cover()
        rows = covering.rows
    rows.sort(key=lambda row: math.prod(value.size for value in row))
    return [{value.parameter: value.text for value in row} for row in rows]
