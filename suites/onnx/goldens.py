"""Both checks of a node test: against its goldens, and each of its operations on our own data."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from kernels.descriptors.operation import Operation
from kernels.descriptors.tensor import DataType
from kernels.errors import Invalid, Unimplemented
from suites.checking.comparison import MOST
from suites.checking.failures import WrongResult
from suites.checking.golden import Deviation, judged
from suites.execution.series import run_series
from suites.graph.backends import Backend, DeviceBackend, ReferenceBackend
from suites.graph.value import Value
from suites.model.case import Finding, Harness, Outcome, Phase
from suites.onnx.graph import Array, NodeTest, stored_type
from suites.onnx.lowering.call import numbers_in, value_of
from suites.onnx.runner import notes_on, require_operators, run_graph

_BF16_RELATIVE = 2.0**-6  # As in ONNX's own runner.
_BOTH_MISS = "The reference misses the golden too, so the fault is in the test or in our reading of it"


def _arrays(test: NodeTest) -> Iterator[Array]:
    return (array for data_set in test.data_sets for array in (*data_set.inputs, *data_set.goldens))


def _require_support(test: NodeTest) -> None:
    if test.lack:
        raise Unimplemented(test.lack)
    require_operators(test.graph.all_nodes())
    for array in _arrays(test):
        low, high = stored_type(array.type).limits
        if array.type == DataType.S64 and ((numbers := numbers_in(array)).clip(low, high) != numbers).any():
            raise Unimplemented("clfarm runs int64 as int32, which cannot hold this test's numbers")


def _compared(test: NodeTest, golden: Array, value: Value) -> Deviation:
    dtype = stored_type(golden.type)
    if (value.codec.dtype, value.shape) != (dtype, golden.shape):
        ours, theirs = f"{value.codec.dtype}{list(value.shape)}", f"{dtype}{list(golden.shape)}"
        return Deviation(MOST, f"it is {ours}, and the golden is {theirs}")
    got, expected = value.data.astype(np.float64), numbers_in(golden).astype(np.float64)
    if dtype.is_integer:
        return judged(got, expected, 0.0)
    relative = max(test.relative, _BF16_RELATIVE) if dtype is DataType.BF16 else test.relative
    return judged(got, expected, test.absolute, relative)


@np.errstate(all="ignore")
def run_and_compare(test: NodeTest, backend: Backend) -> Deviation:
    _require_support(test)
    worst = 0.0
    for number, data_set in enumerate(test.data_sets):
        outputs = run_graph({}, test.graph, [value_of(backend, array) for array in data_set.inputs])
        for name, golden, value in zip(test.graph.outputs, data_set.goldens, outputs, strict=False):
            if (found := _compared(test, golden, value)).mismatch:
                return found.within(f"{name} of data set {number}" if test.data_sets[1:] else name)
            worst = max(worst, found.bound_used)
    return Deviation(worst)


def operations_of(test: NodeTest) -> list[Operation]:
    run_and_compare(test, backend := ReferenceBackend())
    return list(backend.operations)


def check(test: NodeTest, seed: str, harness: Harness) -> Finding:
    backend = DeviceBackend(harness, quanta=0)
    try:
        found = run_and_compare(test, backend)
    except WrongResult as fault:
        return replace(fault.finding(backend.kernel), source=backend.source)
    except Invalid as error:
        run_and_compare(test, ReferenceBackend())  # If they get through, the device's results led here.
        return Finding(Outcome.FAIL, f"after the device's results, {error}", backend.kernel)
    if found.mismatch:
        harness.enter(Phase.CHECK)
        both_miss = run_and_compare(test, ReferenceBackend()).mismatch
        if both_miss and test.flaw:
            raise Invalid(test.flaw)
        failure = found.failure(
            backend.kernel, f". {_BOTH_MISS if both_miss else 'The reference meets the golden'}"
        )
        return replace(failure, source=backend.source, digest=backend.digest)
    own = run_series(Counter(backend.operations), seed, harness, may_be_inconclusive=True)
    if own.outcome is not Outcome.PASS:
        return replace(own, message=f"the goldens are met, but on clfarm's own data, {own.message}")
    notes = (*own.notes, *notes_on(array.type for array in _arrays(test)))
    bound_used = max(found.bound_used, own.bound_used or 0.0)
    return replace(own, kernel=own.kernel or backend.kernel, bound_used=bound_used, notes=notes)
