"""What the failing cases share and the passing ones lack, such as "f16 and K % 16 != 0"."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from kernels.errors import ClfarmError
from suites.catalog import needs_data, parse_case
from suites.model.case import Lowered, Sized
from suites.model.ordinals import without_ordinal
from suites.programs.case import is_program_test

_MODULI = (16, 8, 4, 2, 32, 64)  # Of several that fit equally well, the first is named.
_MOST_CLAUSES = 3


class Traits(NamedTuple):
    words: frozenset[str]
    sizes: dict[str, int]


@lru_cache(maxsize=4096)  # The groups of a run have much the same passes to compare with.
def traits_of(case_id: str) -> Traits:
    bare = without_ordinal(case_id)
    if needs_data(bare):
        return Traits(frozenset(re.split("[./]", bare)[-1].split("_")), {})
    if is_program_test(bare):
        return Traits(frozenset(filter(None, re.split(r"[\W_]", unquote(bare)))), {})
    words, sizes = set(bare.split("/")), {}
    with suppress(ClfarmError):
        case = parse_case(bare)
        sizes = case.sizes() if isinstance(case, Sized) else {}
        for operation in case.operations() if isinstance(case, Lowered) else []:
            words |= operation.features | {tensor.dtype for tensor in operation.tensors.values()}
    return Traits(frozenset(words), sizes)


_Test = Callable[[Traits], bool]


def _on_size(name: str, test: Callable[[int], bool]) -> _Test:
    return lambda case: name in case.sizes and test(case.sizes[name])


def _size_clauses(name: str, values: Sequence[int]) -> Iterator[tuple[str, _Test]]:
    low, high = min(values), max(values)
    for modulus in _MODULI:
        yield f"{name} % {modulus} != 0", _on_size(name, lambda size, m=modulus: size % m != 0)  # type: ignore[misc]
    yield f"{name} == {low}", _on_size(name, lambda size: size == low)
    yield f"{name} >= {low}", _on_size(name, lambda size: size >= low)
    yield f"{name} <= {high}", _on_size(name, lambda size: size <= high)
    for modulus in _MODULI:
        yield f"{name} % {modulus} == 0", _on_size(name, lambda size, m=modulus: size % m == 0)  # type: ignore[misc]


def _having(word: str, present: bool) -> _Test:
    return lambda case: (word in case.words) == present


def separation(failing: Sequence[Traits], passing: Sequence[Traits]) -> str | None:
    """Find a few clauses that hold for every failing case and for no passing case, if there are any."""
    shared = frozenset.intersection(*(case.words for case in failing))
    words = sorted(shared, key=lambda word: (len(word), word))
    clauses = {word: _having(word, True) for word in words}
    for name in failing[0].sizes:
        clauses |= _size_clauses(name, [case.sizes.get(name, 0) for case in failing])
    of_passes = sorted({word for case in passing for word in case.words})
    clauses |= {f"not {word}": _having(word, False) for word in of_passes}
    clauses = {text: test for text, test in clauses.items() if all(map(test, failing))}

    chosen: list[str] = []
    while passing and clauses and len(chosen) < _MOST_CLAUSES:
        chosen.append(min(clauses, key=lambda text: sum(map(clauses[text], passing))))
        passing = list(filter(clauses.pop(chosen[-1]), passing))
    return " and ".join(chosen) if chosen and not passing else None
