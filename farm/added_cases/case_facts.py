"""What fuzzing and sanitizing need to know of a case: its traits, its work, and a smaller one like it."""

import math
from collections.abc import Callable, Iterator

from farm.triage.traits import traits_of
from kernels.descriptors.operation import Operation
from kernels.errors import ClfarmError
from suites.builtin.training.case import LearningCase
from suites.kernel_tests.case import KernelTestCase
from suites.model.case import Case, Lowered, Sized
from suites.model.context import Context
from suites.model.domains import Size

_FLOPS_FOR_A_POINT = 8  # Only its worker knows a Python test's work, so its sizes' product stands for that.
_LARGE = 64


def operations_of(case: Case) -> list[Operation]:
    """Empty for a case that is not valid, or that has no operations."""
    try:
        return case.operations() if isinstance(case, Lowered) else []
    except ClfarmError:
        return []


def traits(case: Case) -> set[str]:
    """Its types, features and options, and the kind of each of its sizes."""
    words, sizes = traits_of(case.id)
    if sizes and isinstance(case, Sized):
        other = case.resized({name: size + 1 for name, size in sizes.items()})
        words -= set(case.id.split("/")) - set(other.id.split("/"))  # Those that spell the sizes.
    return {*words, *(f"{name} is {kind}" for name, size in sizes.items() for kind in _kinds(size))}


def _kinds(size: int) -> Iterator[str]:
    yield str(size) if size < 2 else "odd" if size % 2 else f"a multiple of {math.gcd(size, _LARGE)}"
    if size > _LARGE:
        yield "large"


def work_of(case: Case, context: Context) -> int:
    """In flops. An element that is only moved counts as one."""
    if isinstance(case, KernelTestCase):
        sizes = [case.sizes()[name] or 1 for name in _domains(case, context)]
        return _FLOPS_FOR_A_POINT * math.prod(sizes)
    works = (
        max(op.flops, *(tensor.elements for tensor in op.tensors.values())) for op in operations_of(case)
    )
    return sum(works) * (case.epochs if isinstance(case, LearningCase) else 1)


def _domains(case: Case, context: Context) -> dict[str, Size]:
    if isinstance(case, KernelTestCase):
        return {name: size for name, size in case.declared(context).domains.items() if isinstance(size, Size)}
    return dict.fromkeys(case.sizes(), Size()) if isinstance(case, Sized) else {}


def reduced(case: Case, context: Context, most_work: int, is_wanted: Callable[[Case], bool]) -> Case | None:
    """The case itself if it is small enough. Else its largest sizes are halved while it stays wanted."""
    while work_of(case, context) > most_work:
        if not (smaller := next(filter(is_wanted, _halved(case, context)), None)):
            return None
        case = smaller
    return case


def _halved(case: Case, context: Context) -> Iterator[Case]:
    """An odd number of steps stays odd, so that a last tile stays ragged."""
    if isinstance(case, Sized):
        sizes, domains = case.sizes(), _domains(case, context)
        for name in sorted(domains, key=sizes.__getitem__, reverse=True):
            steps = sizes[name] // domains[name].step
            size = max(domains[name].first, (steps // 2 | steps % 2) * domains[name].step)
            if size < sizes[name] and size in domains[name]:
                yield case.resized(sizes | {name: size})
