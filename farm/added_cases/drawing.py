"""Draws valid cases without end, and prefers those with pairs of traits that it has not drawn yet."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, combinations, islice
from random import Random

from farm.added_cases.case_facts import operations_of, reduced, traits
from kernels.descriptors.operation import Operation
from kernels.descriptors.registry import operations
from kernels.devices import DeviceFacts
from kernels.errors import ClfarmError, InputError, unknown
from kernels.selection.selector import takes
from kernels.selection.tunings import Variant
from suites import catalog
from suites.benchdnn.case import BenchdnnCase
from suites.builtin.operations.examples import simple_case
from suites.builtin.operations.tuned import ForcedCase
from suites.builtin.selector.case import SelectorCase
from suites.fuzzing.variation import Variation
from suites.kernel_tests.case import KernelTestCase
from suites.model.case import Case, Sized
from suites.model.context import Context
from suites.model.source import Reading

_MOST_WORK = 1 << 22  # Flops. Building a case's program takes longer than checking so many.
_MOST_STARTS = 20_000
_CANDIDATES = 4
_MOST_MISSES = 1000  # So many draws in a row that bring no new valid case end an operation's turns.


def group_of(case: Case) -> str | None:
    """The name that `--op` takes: its operation's, or its Python test's. None if it cannot be varied."""
    if isinstance(case, KernelTestCase):
        return case.test or None
    found = operations_of(case) if isinstance(case, Sized) else []
    return found[0].name if found else None


def starting_cases(cases: Iterable[Case], context: Context, names: Sequence[str]) -> dict[str, list[Case]]:
    """Those to vary, by their groups. Raises `InputError` if the options leave none."""
    groups: defaultdict[str, list[Case]] = defaultdict(list)
    for case in islice(cases, _MOST_STARTS):
        if group := group_of(case):
            groups[group].append(case)
    for name in groups.keys() & operations().keys():  # A kernel with few features takes little else.
        groups[name] += map(catalog.parse_case, filter(None, [simple_case(operations()[name])]))
    for name in set(names) - groups.keys():
        raise InputError(
            f"--op: among the sources' cases, {unknown('operation or test', name, sorted(groups))}"
        )
    kept = {name: groups[name] for name in names or groups if _is_reached(name, groups[name][0], context)}
    if not kept:
        raise InputError("there is nothing to fuzz: no case of the sources has sizes and suits the kernels")
    return kept


def _is_reached(group: str, case: Case, context: Context) -> bool:
    """Whether the forced kernel is for that group, or else one of the packs', if there are any."""
    if isinstance(case, KernelTestCase):
        return context.kernel in (None, group)
    kernels = (k for k in context.kernels() if k.operation.name == group and context.allows(k))
    return any(kernel.origin or context.kernel or not context.packs for kernel in kernels)


class Drawing:
    """The same starts, devices and seed give the same cases in the same order."""

    def __init__(
        self, starts: dict[str, list[Case]], context: Context, devices: Sequence[DeviceFacts], seed: int
    ) -> None:
        self._starts, self._context, self._devices, self._random = starts, context, devices, Random(seed)
        built_in = (entry.case for source in catalog.open_source("primitives", Reading()) for entry in source)
        self._variation = Variation([*built_in, *chain(*starts.values())], context, self._random)
        # An operation with many options has more to try, and so gets more turns.
        self._weights = {name: math.log(1 + len(cases)) ** 2 for name, cases in starts.items()}
        self._ids: set[str] = set()
        self._pairs: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
        self._taken: defaultdict[str, list[Case]] = defaultdict(list)

    def __iter__(self) -> Iterator[tuple[str, Case]]:
        """Each case after its group. It ends only when no group has a new one."""
        while self._weights:
            (group,) = self._random.choices(list(self._weights), list(self._weights.values()))
            candidates = {case.id: case for case in islice(self._candidates(group), _CANDIDATES)}
            if not candidates:
                del self._weights[group]
                continue
            pairs = {name: set(combinations(sorted(traits(case)), 2)) for name, case in candidates.items()}
            best = max(pairs, key=lambda name: len(pairs[name] - self._pairs[group]))
            self._pairs[group] |= pairs[best]
            self._ids.add(best)
            self._taken[group].append(candidates[best])
            yield group, candidates[best]

    def _candidates(self, group: str) -> Iterator[Case]:
        starts, random = self._starts[group], self._random
        for _ in range(_MOST_MISSES):
            # Varying a drawn case adds up changes, and stays near what a narrow kernel takes.
            start = random.choice(random.choice((starts, starts[-1:], self._taken[group] or starts)))
            try:
                case = self._variation.varied(start)
                small = self._is_valid(case) and reduced(case, self._context, _MOST_WORK, self._is_valid)
            except ValueError:
                continue
            if (
                small
                and group_of(small) == group
                and (case := self._on_any_kernel(small)).id not in self._ids
            ):
                yield case

    def _is_valid(self, case: Case) -> bool:
        if isinstance(case, KernelTestCase):
            return True
        forced = self._context.kernel or (case.kernel if isinstance(case, SelectorCase) else None)
        return any(self._is_taken(operation, forced) for operation in operations_of(case)[:1])

    def _is_taken(self, operation: Operation, forced: str | None) -> bool:
        """With packs, only their own kernels count."""
        for device in self._devices:
            try:
                pick = self._context.select(operation, device, forced)[0]
            except ClfarmError:
                continue
            if self._context.kernel or not self._context.packs or pick.kernel.origin:
                return True
        return False

    def _on_any_kernel(self, case: Case) -> Case:
        """The selector keeps the tuned kernels for large problems, so a share of the cases force one."""
        context, random = self._context, self._random
        if context.kernel or context.packs or not isinstance(case, BenchdnnCase) or random.random() < 0.6:
            return case
        operation = case.operation()
        if not (reserved := [k for k in context.kernels() if k.is_reserved and takes(k, operation)]):
            return case
        kernel = random.choice(reserved)
        tunables = {
            name: random.choice(values) for name, values in kernel.space.items() if random.random() < 0.3
        }
        variant = str(Variant(kernel.name, tunables))
        return ForcedCase(variant, case) if self._is_taken(operation, variant) else case
