"""The sets of inputs on which one problem is checked."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
from msgspec import Struct

from kernels.descriptors.operation import Operation
from kernels.descriptors.tensor import Tensor
from kernels.errors import Inconclusive
from kernels.planning.kernel import Domains
from suites.checking.accuracy import of_profile, on_matrix_units
from suites.checking.generated import Inputs
from suites.checking.hard_data import confined, hardened, sets_of_type
from suites.checking.random_data import RandomStream, telling_data
from suites.model.data_sets import DATA_VERSION, HardSet
from suites.references import reference_of
from suites.references.common.edge_cases import encoded
from suites.references.common.filler import Filler

# The numbers of the streams that the sets come from. Random sets take those from 0 up.
_EXACT, _WIDE, _EDGES = -1, -2, -3


class DataSets(Struct, frozen=True):
    random: list[Inputs]
    exact: Inputs | None  # With sums that no order rounds, where a term would hide in the bound.
    # 8-bit inputs of their whole range, and edge cases. They may saturate the result or make it NaN, so they
    # can fail a case but prove no pass.
    extreme: list[Inputs]
    notes: tuple[str, ...]  # On what the sets cannot show.

    def within(self, domains: Domains, tensors: Mapping[str, Tensor]) -> "DataSets":
        """For a kernel that has declared domains. Data that they change have no exact sums."""
        if not domains:
            return self
        random, extreme = (
            [in_domains(each, domains, tensors) for each in sets] for sets in (self.random, self.extreme)
        )
        given = {name: np.asarray(values) for name, values in (self.exact or {}).items()}
        is_kept = all(values is given[name] for name, values in in_domains(given, domains, tensors).items())
        return DataSets(random, self.exact if is_kept else None, extreme, self.notes)


def in_domains(inputs: Inputs, domains: Domains, tensors: Mapping[str, Tensor]) -> Inputs:
    inside = {
        name: confined(np.asarray(inputs[name]), tensors[name].dtype, domains[name])
        for name in domains.keys() & inputs
    }
    return {**inputs, **inside}


def applicable_sets(operation: Operation) -> set[HardSet]:
    """Those that the operation defines, and for which it has inputs."""
    reference = reference_of(operation)
    held = (sets_of_type(operand.dtype) for operand in reference.hard_inputs if operand.elements)
    return set(reference.hard_sets) & set().union(*held)


def hard_sets(
    operation: Operation, seed: str, usual: Inputs, wanted: Collection[HardSet]
) -> Iterator[tuple[HardSet, Inputs]]:
    reference = reference_of(operation)
    for hard_set in filter(applicable_sets(operation).__contains__, wanted) if wanted else ():
        draw, inputs = RandomStream(f"{seed} {hard_set}", 0), dict(usual)
        for operand in reference.hard_inputs:
            values, axes = np.asarray(usual[operand.name]), reference.row_axes(operand)
            hard = hardened(hard_set, values.reshape(operand.shape), operand.dtype, axes, draw)
            inputs[operand.name] = hard.reshape(values.shape)
        yield hard_set, inputs


@of_profile(is_embedded=False)
def data_sets(
    operation: Operation,
    seed: str,
    with_edge_cases: bool = False,
    version: int = DATA_VERSION,
    for_matrix_units: bool = False,
) -> DataSets:
    """The seed and the version decide their numbers. Under a wider bound, shorter sums get an exact set."""
    reference, fillers = reference_of(operation), list[Filler]()

    def fill(number: int, wide: bool = False) -> Inputs:
        fillers.append(Filler(RandomStream(seed, number, version), wide))
        reference.fill(fillers[-1])
        if not wide:
            reference.avoid_ties(fillers[-1])
        return fillers[-1].inputs

    if reference.may_degenerate:
        random, notes = telling_data(operation.tensors, fill, reference.run)
    else:
        random, notes = [fill(0)], []
    if not random:
        raise Inconclusive("every draw of data overflows f32 or shows nothing")
    extreme = []
    if fillers[0].narrowed and reference.takes_whole_range:
        extreme.append(fill(_WIDE, wide=True))
    for case in reference.edge_cases(RandomStream(seed, _EDGES)) if with_edge_cases else ():
        extreme.append({**random[0], **{operand.name: encoded(operand, case[operand]) for operand in case}})
    exact = Filler(RandomStream(seed, _EXACT, version))
    with on_matrix_units(for_matrix_units):
        has_exact = reference.fill_exactly(exact)
    return DataSets(random, exact.inputs if has_exact else None, extreme, tuple(notes))
