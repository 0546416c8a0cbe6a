"""The sets of inputs on which one problem is checked."""

from msgspec import Struct

from kernels.descriptors.operation import Operation
from kernels.errors import CheckerError
from suites.checking.accuracy import of_profile
from suites.checking.checker import Arrays
from suites.checking.random_data import RandomStream, telling_data
from suites.references import reference_of
from suites.references.common.edge_cases import encoded
from suites.references.common.filler import Filler

# The numbers of the streams that the sets come from. Random sets take those from 0 up.
_EXACT, _WIDE, _EDGES = -1, -2, -3


class DataSets(Struct, frozen=True):
    random: list[Arrays]
    exact: Arrays | None  # With sums that no order rounds, where a term would hide in the bound.
    # 8-bit inputs of their whole range, and edge cases. They may saturate the result or make it NaN, so they
    # can fail a case but prove no pass.
    extreme: list[Arrays]
    notes: tuple[str, ...]  # On what the sets cannot show.


@of_profile(is_embedded=False)
def data_sets(operation: Operation, seed: str, with_edge_cases: bool = False) -> DataSets:
    """The seed alone decides them."""
    reference, fillers = reference_of(operation), list[Filler]()

    def fill(draw: RandomStream, wide: bool = False) -> Arrays:
        fillers.append(Filler(draw, wide))
        reference.fill(fillers[-1])
        if not wide:
            reference.avoid_ties(fillers[-1])
        return fillers[-1].inputs

    if reference.may_degenerate:
        random, notes = telling_data(operation.tensors, seed, fill, reference.run)
    else:
        random, notes = [fill(RandomStream(seed, 0))], []
    if not random:
        raise CheckerError("every draw of data overflows f32 or shows nothing")
    extreme = []
    if fillers[0].narrowed and reference.takes_whole_range:
        extreme.append(fill(RandomStream(seed, _WIDE), wide=True))
    for case in reference.edge_cases(RandomStream(seed, _EDGES)) if with_edge_cases else ():
        extreme.append({**random[0], **{operand.name: encoded(operand, case[operand]) for operand in case}})
    exact = Filler(RandomStream(seed, _EXACT))
    return DataSets(random, exact.inputs if reference.fill_exactly(exact) else None, extreme, tuple(notes))
