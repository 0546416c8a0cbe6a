"""The range in which each output element of one execution must lie, for a script that has no reference."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kernels.descriptors.tensor import DataType, Role
from suites.checking.approx import Approx, Array
from suites.checking.checker import Arrays, Checker, Index
from suites.checking.narrowed import Narrowed
from suites.checking.quantized import Quantized
from suites.execution.observer import Execution


class Limits(NamedTuple):
    """Of one tensor. Where `low` is NaN, anything goes."""

    expected: Array
    low: Array
    high: Array

    def violated_by(self, got: Array) -> bool:
        return bool((~np.isnan(self.low) & ~((self.low <= got) & (got <= self.high))).any())


class _Step(NamedTuple):
    name: str
    place: Index
    limits: Limits


def _limits(expected: Approx | Quantized, dtype: DataType) -> Limits:
    if isinstance(expected, Quantized):
        return Limits(expected.value, expected.low, expected.high)
    ends = [np.asarray(expected.value - expected.error), np.asarray(expected.value + expected.error)]
    if not dtype.is_integer and dtype.size < 4:
        ends = [Narrowed(Approx(end), dtype).value for end in ends]
        ends[0] = np.where(np.isnan(ends[1]), np.nan, ends[0])
    if expected.doubt is not None:
        ends = [np.where(expected.doubt, np.nan, end) for end in ends]
    return Limits(expected.value, *ends)


class _Notes(Checker):
    """Goes on from the given outputs, or else from the reference's own."""

    def __init__(self, execution: Execution, outputs: Arrays | None) -> None:
        self._is_free = outputs is None
        super().__init__(execution.tensors, execution.inputs, outputs or _blank(execution))
        self.exact, self.steps = execution.exact, list[_Step]()
        assert execution.reference
        execution.reference(self)

    def expect(self, name: str, index: Index, expected: Approx | Quantized) -> Array:
        self.steps.append(_Step(name, index, _limits(expected, self.tensors[name].dtype)))
        if self._is_free:
            self._outputs[name][index] = expected.value
        return np.array(self._outputs[name][index], np.float64)


def _blank(execution: Execution) -> dict[str, Array]:
    return {
        name: np.full(tensor.shape, np.nan)
        for name, tensor in execution.tensors.items()
        if tensor.role in (Role.OUTPUT, Role.ACCUMULATOR)
    }


def _binding_steps(execution: Execution) -> Iterator[_Step]:
    """A step of a chain is expected from the device's state before it, which another driver would not share.

    So only the first wrong step has limits, and those that depend on the inputs alone.
    """
    outputs = execution.outputs or _blank(execution)
    is_sound = execution.outputs is not None
    for free, step in zip(_Notes(execution, None).steps, _Notes(execution, outputs).steps, strict=True):
        is_wrong = is_sound and step.limits.violated_by(
            np.asarray(outputs[step.name][step.place], np.float64)
        )
        if is_wrong or np.array_equal(free.limits.expected, step.limits.expected, equal_nan=True):
            yield step
        else:
            yield free._replace(limits=free.limits._replace(low=np.array(np.nan), high=np.array(np.nan)))
        is_sound = is_sound and not is_wrong


@np.errstate(all="ignore")
def limits_of(execution: Execution) -> dict[str, Limits]:
    whole = {name: Limits(one, one.copy(), one.copy()) for name, one in _blank(execution).items()}
    for name, place, limits in _binding_steps(execution) if execution.reference else ():
        for array, part in zip(whole[name], limits, strict=True):
            array[place] = part
    return whole


def is_wrong(execution: Execution) -> bool:
    if execution.strayed or not execution.outputs:
        return execution.strayed
    outputs = execution.outputs
    return any(
        one.violated_by(outputs[name].astype(np.float64)) for name, one in limits_of(execution).items()
    )
