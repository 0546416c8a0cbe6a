"""Compares outputs with a spec's golden values, under NNAPI's tolerances."""

from collections.abc import Sequence

import numpy as np

from kernels.descriptors.tensor import DataType
from suites.checking.approx import Array
from suites.checking.comparison import MOST
from suites.checking.golden import LOOSE, STRICT, Deviation, judged
from suites.graph.value import Value
from suites.nnapi.model import GraphOperand, Lifetime, Numbers, Test


def tolerance(test: Test, dtype: DataType) -> tuple[float, float]:
    """Absolute and relative, in stored units."""
    is_r, main = test.generation == "r", test.graphs[0]
    if dtype in (DataType.F32, DataType.F16):
        tensors = main.operands if is_r else [main.operands[position] for position in main.inputs]
        has_f16 = dtype is DataType.F16 or any(tensor.type == "TENSOR_FLOAT16" for tensor in tensors)
        return LOOSE if test.relaxed or has_f16 else STRICT
    if dtype is DataType.BOOL or (dtype is DataType.S32 and not is_r):
        return 0.0, 0.0
    if dtype.size == 1 and "mobilenet" in test.name:
        return 3.0 if is_r else 2.0, 0.0
    return 1.0, 0.0


def compare(test: Test, feed: dict[int, Numbers], outputs: Sequence[Value]) -> Deviation:
    main, worst = test.graphs[0], 0.0
    for position, value in zip(main.outputs, outputs, strict=True):
        operand = main.operands[position]
        if test.multinomial_tolerance is not None:
            found = _compare_frequencies(test, feed, value, test.multinomial_tolerance)
        elif operand.life is Lifetime.IGNORED:
            continue
        else:
            found = _compare_elements(test, operand, np.array(feed[position], np.float64), value)
        if found.mismatch:
            return found.within(operand.name)
        worst = max(worst, found.bound_used)
    return Deviation(worst)


def _compare_elements(test: Test, operand: GraphOperand, golden: Array, value: Value) -> Deviation:
    # A tensor that is declared with no axes has one element, in any shape.
    if value.shape != operand.shape and (operand.shape or value.data.size != 1):
        return Deviation(MOST, f"the shape is {list(value.shape)}, and the spec has {list(operand.shape)}")
    dtype = value.codec.dtype
    if not dtype.is_integer:
        golden = golden.astype(dtype.numpy_name).astype(np.float64)
    absolute, relative = tolerance(test, dtype)
    expected = (golden != 0).astype(np.float64) if dtype is DataType.BOOL else golden
    return judged(value.data.astype(np.float64), expected.reshape(value.shape), absolute, relative)


def _compare_frequencies(test: Test, feed: dict[int, Numbers], samples: Value, allowed: float) -> Deviation:
    """How often each class was drawn, against its probability."""
    main = test.graphs[0]
    source = next((node.inputs[0] for node in main.nodes if node.operation == "RANDOM_MULTINOMIAL"), None)
    # It may come through an ADD of zero, from the model's first input.
    logits = feed.get(source, main.operands[source].value) if source is not None else None
    rows = np.array(logits or feed[main.inputs[0]], np.float64).reshape(len(samples.data), -1)
    probabilities = np.exp(rows - np.logaddexp.reduce(rows, axis=1, keepdims=True))
    drawn = samples.data[:, :, None] == np.arange(rows.shape[1])
    if not drawn.any(2).all():
        return Deviation(MOST, "a sample is no class")
    return judged(drawn.mean(1), probabilities, allowed)
