"""What a test expects of one tensor: expressions for its parts, put together for the checker."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from kernels.descriptors.tensor import DataType, Role, Rounding
from kernels.errors import TestError
from suites.checking.approx import Approx, Array, derived, if_any, undefined
from suites.checking.quantized import Quantized
from suites.kernel_tests.tensors import Places, Written
from suites.tracing.assumptions import Assumptions, assuming
from suites.tracing.graph import Step, evaluate
from suites.tracing.numbers import is_real, real, truth, whole
from suites.tracing.ordering import Ranked


class Tolerance(NamedTuple):
    relative: float
    absolute: float

    @classmethod
    def of(cls, rtol: Any, atol: Any) -> "Tolerance | None":
        if rtol is None and atol is None:
            return None
        tolerance = cls(float(rtol or 0), float(atol or 0))
        if not all(0 <= number < math.inf for number in tolerance):
            raise TestError("rtol and atol take numbers from 0 up")
        return tolerance


class Statement(NamedTuple):
    """One call of `t.expect`."""

    places: Places
    expression: Step  # It has the shape of `places`.
    assumptions: Assumptions
    tolerance: Tolerance | None
    line: str
    defines_nan: bool  # NaN and infinities must come out as they do of numpy.


class Expectation:
    def __init__(self, tensor: Written) -> None:
        self.tensor, self.statements = tensor, list[Statement]()
        self._is_covered = np.zeros(tensor.size, bool)

    def add(self, statement: Statement) -> None:
        before = np.count_nonzero(self._is_covered)
        self._is_covered[statement.places] = True
        if np.count_nonzero(self._is_covered) - before < statement.places.size:
            raise TestError(
                "this expects an element for the second time; state only what the last launch leaves"
            )
        self.statements.append(statement)

    @property
    def gap(self) -> str:
        """What is not covered, in words. The rest of an `inout` must stay as it was."""
        if not self.statements:
            return "it"
        if self.tensor.role is not Role.OUTPUT or self._is_covered.all():
            return ""
        first = [int(i) for i in np.unravel_index(self._is_covered.argmin(), self.tensor.shape)]
        return f"{np.count_nonzero(~self._is_covered)} of its elements, from {first} on"

    @property
    def is_by_hand(self) -> bool:
        return any(statement.tolerance for statement in self.statements)

    def notes(self) -> Iterator[str]:
        if self.is_by_hand:
            yield f"the bound of {self.tensor.name} was given by hand"
        for statement in self.statements:
            for keyword, value in statement.assumptions._asdict().items():
                if value not in ("f32", "f64", ()):
                    text = " ".join(value) if keyword == "native" else value
                    yield f'the bound of {self.tensor.name} assumes {keyword}="{text}"'

    def expected(self, content: Callable[[Step], Approx], got: Array | None = None, **changed: Any) -> Approx:
        """In the tensor's stored shape. `got` settles ties, and `changed` replaces assumptions."""
        size = self.tensor.size
        value, error, term, doubt = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size, bool)
        if self.tensor.role is not Role.OUTPUT:
            value[:] = content(self.tensor.step).value.reshape(-1)
        for places, expression, assumptions, tolerance, *_ in self.statements:
            with assuming(assumptions._replace(**changed)):
                x = evaluate(expression, content)
                if isinstance(x, Ranked):
                    x = x.as_chosen(np.asarray(x.value if got is None else got.reshape(-1)[places]))
                x = self._in_type(x)
            x = derived(x.value, x.error, x, doubt=undefined(x.value, x.error))
            value[places], error[places] = x.value, x.error
            term[places], doubt[places] = 0.0 if x.term is None else x.term, x.doubt is not None and x.doubt
            if tolerance:
                size_of = np.abs(np.nan_to_num(value[places], posinf=0, neginf=0))
                error[places] = tolerance.absolute + tolerance.relative * size_of
        shape = self.tensor.stored.shape
        result = Approx(value.reshape(shape), error.reshape(shape), if_any(doubt.reshape(shape)))
        result.term = term.reshape(shape) if term.any() else None
        return result

    def _in_type(self, x: Approx) -> Approx:
        """As C stores it: an integer wraps around. A float is rounded by the checker."""
        dtype = self.tensor.stored.dtype
        if dtype is DataType.BOOL:
            return truth(x)
        if dtype.is_integer:
            return x if is_real(x) else whole(x, dtype.numpy_name)
        if dtype is DataType.F32 and is_real(x) and not np.any(x.error):
            return derived(x.value.astype(np.float32).astype(np.float64), 0.0, x)  # As from an exact f64.
        return real(x)

    def for_checker(self, x: Approx) -> Approx | Quantized:
        dtype = self.tensor.stored.dtype
        return Quantized(x, Rounding.NEAREST_EVEN, dtype) if dtype.is_integer and not self.is_by_hand else x
