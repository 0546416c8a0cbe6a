"""The range in which each output element of one execution must lie, for a script that has no reference."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kernels.descriptors.tensor import DataType, Role
from suites.checking.approx import Approx, Array
from suites.checking.checker import Arrays, Checker
from suites.checking.generated import Index
from suites.checking.narrowed import Narrowed
from suites.checking.quantized import Quantized
from suites.checking.storage import as_stored
from suites.execution.observer import Execution


class Ranges(NamedTuple):
    """The range of each element of one tensor. Where `low` is NaN, any value is right."""

    expected: Array
    low: Array
    high: Array

    def violated_by(self, got: Array) -> bool:
        return bool((~np.isnan(self.low) & ~((self.low <= got) & (got <= self.high))).any())


class _Expectation(NamedTuple):
    name: str
    where: Index
    limits: Ranges


def _limits(expected: Approx | Quantized, dtype: DataType) -> Ranges:
    if isinstance(expected, Quantized):
        return Ranges(expected.value, expected.low, expected.high)
    expected = as_stored(expected, dtype)
    ends = [np.asarray(expected.value - expected.error), np.asarray(expected.value + expected.error)]
    if not dtype.is_integer and dtype.size < 4:
        ends = [Narrowed(Approx(end), dtype).value for end in ends]
        ends[0] = np.where(np.isnan(ends[1]), np.nan, ends[0])
    if expected.doubt is not None:
        ends = [np.where(expected.doubt, np.nan, end) for end in ends]
    return Ranges(expected.value, *ends)


class _Collector(Checker):
    """Collects what the reference expects. It goes on from the given outputs, or else from its own."""

    def __init__(self, execution: Execution, outputs: Arrays | None) -> None:
        self._has_no_outputs = outputs is None
        super().__init__(execution.tensors, execution.inputs, outputs or _blank(execution))
        self.exact, self.steps = execution.exact, list[_Expectation]()
        assert execution.reference
        execution.reference(self)

    def expect(self, name: str, index: Index, expected: Approx | Quantized) -> Array:
        self.steps.append(_Expectation(name, index, _limits(expected, self.tensors[name].dtype)))
        if self._has_no_outputs:
            self._outputs[name][index] = expected.value
        return np.array(self._outputs[name][index], np.float64)


def _blank(execution: Execution) -> dict[str, Array]:
    return {
        name: np.full(tensor.shape, np.nan)
        for name, tensor in execution.tensors.items()
        if tensor.role in (Role.OUTPUT, Role.ACCUMULATOR)
    }


def _portable_steps(execution: Execution) -> Iterator[_Expectation]:
    """A step of a chain is expected from the device's state before it, which another driver would not share.

    So only the first wrong step has limits, and those that depend on the inputs alone.
    """
    outputs = execution.outputs or _blank(execution)
    right_so_far = execution.outputs is not None
    from_inputs, from_device = _Collector(execution, None), _Collector(execution, outputs)
    for alone, step in zip(from_inputs.steps, from_device.steps, strict=True):
        got = np.asarray(outputs[step.name][step.where], np.float64)
        is_wrong = right_so_far and step.limits.violated_by(got)
        if is_wrong or np.array_equal(alone.limits.expected, step.limits.expected, equal_nan=True):
            yield step
        else:
            yield alone._replace(limits=alone.limits._replace(low=np.array(np.nan), high=np.array(np.nan)))
        right_so_far = right_so_far and not is_wrong


@np.errstate(all="ignore")
def limits_of(execution: Execution) -> dict[str, Ranges]:
    whole = {name: Ranges(nans, nans.copy(), nans.copy()) for name, nans in _blank(execution).items()}
    for name, index, limits in _portable_steps(execution) if execution.reference else ():
        for array, part in zip(whole[name], limits, strict=True):
            array[index] = part
    return whole


def is_wrong(execution: Execution) -> bool:
    if execution.strayed or not (outputs := execution.outputs):
        return execution.strayed
    ranges = limits_of(execution)
    return any(ranges[name].violated_by(outputs[name].astype(np.float64)) for name in ranges)
