"""Lines for a failure's message, where the test may be what is wrong."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from kernels.descriptors.tensor import DataType
from kernels.errors import at_place
from kernels.planning.arguments import Number
from kernels.runtime.device import Device
from kernels.runtime.signature import Parameter
from suites.kernel_tests.expectations import Expectation
from suites.kernel_tests.launches import Call
from suites.kernel_tests.tensors import TestTensor
from suites.model.case import Finding
from suites.model.diagnosis import Pattern

ON_HARD_DATA = (
    "the usual data pass; if the kernel is not meant for these, give its input `within=(low, high)`"
)

# Each declaration, what a kernel that needs it has in its source or options, and what it says of the kernel.
_FAST = r"\b(native|half)_\w+ *\(|-cl-fast-relaxed-math|-cl-unsafe-math"
_DECLARATIONS = (
    ({"math": "native"}, [_FAST], "uses native_ functions or fast math"),
    ({"sums": "matrix"}, [r"mma|matrix_mad|mfma|dpas"], "adds up on matrix units"),
    ({"sums": "f16"}, ["half"], "adds up in half precision"),
    ({"math": "f16"}, ["half"], "computes in half precision"),
    ({"sums": "f16", "math": "f16"}, ["half"], "computes and adds up in half precision"),
    (
        {"sums": "f16", "math": "native"},
        ["half", _FAST],
        "adds up in half precision and uses native_ functions",
    ),
    ({"sums": "f32", "math": "f32"}, ["double"], "computes in single precision"),
)
_POINTED_TO = {
    "float": {DataType.F32},
    "half": {DataType.F16},
    "double": {DataType.F64},
    "int": {DataType.S32, DataType.U32},
    "long": {DataType.S64, DataType.U64},
}


def on_mismatch(
    expectation: Expectation, calls: Sequence[Call], explains: Callable[..., bool]
) -> Iterator[str]:
    """`explains` says whether other assumptions make the device's numbers right."""
    statements = expectation.statements
    yield from (at_place(line, "expected here") for line in dict.fromkeys(each.line for each in statements))
    if expectation.is_by_hand:
        return
    code = " ".join(word for call in calls for word in (call.program.text, *call.program.options))
    for changed, signs, meaning in _DECLARATIONS:
        if all(re.search(sign, code) for sign in signs) and explains(**changed):
            keywords = ", ".join(f'{keyword}="{value}"' for keyword, value in changed.items())
            yield f"these numbers are within the bound of {keywords}"
            yield f"if the kernel {meaning}, give that to t.expect"
            return
    if any(statement.expression.has_table for statement in statements):
        yield "a bare array of floats gets 16 ulp; if the kernel computes it, trace that from t.constant"


def on_pattern(finding: Finding) -> Iterator[str]:
    if finding.diagnosis and finding.diagnosis.pattern is Pattern.JUST_OVER_BOUND:
        yield "the bound follows the expression's steps; if the kernel has another formula, write that one"


def on_launches(calls: Sequence[Call], device: Device, finding: Finding) -> Iterator[str]:
    if "the input was changed" in finding.message:
        yield "if the arguments are in the right order and the kernel is meant to write it, make it a t.inout"
    for call in calls:
        if "sub_group" in call.program.text and (size := device.subgroup_size(call.launch())):
            yield f"{call.entry} ran in sub-groups of {size}"
        if "never written" in finding.message and re.search(r"\batom(ic)?_", call.program.text):
            yield "an output does not start as zeros; for sums by atomics, use t.inout(data=np.zeros(...))"
        yield from _on_tensors(call, device.parameters(call.launch()) or ())


def _on_tensors(call: Call, parameters: Sequence[Parameter]) -> Iterator[str]:
    """A kernel may cast its pointers, so a tensor of another type is no error by itself."""
    numbers = [
        np.ravel(argument.value).tolist() for argument in call.arguments if isinstance(argument, Number)
    ]
    for tensor, parameter in zip(call.arguments, parameters, strict=False):
        if not isinstance(tensor, TestTensor):
            continue
        found = re.fullmatch(rf"({'|'.join(_POINTED_TO)})[0-9]*\*", parameter.type_name)
        if found and tensor.stored.dtype not in {DataType.U8, *_POINTED_TO[found[1]]}:
            yield f"{call.entry} takes `{parameter}`, and {tensor.name} is {tensor.stored.dtype}"
        offsets = {tensor.offset, tensor.offset // tensor.itemsize}
        if tensor.offset and offsets.isdisjoint(itertools.chain(*numbers)):
            yield f"{tensor.name} is a view, and no argument of {call.entry} is its offset"
