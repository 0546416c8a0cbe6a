"""An array that numpy computes with as with its own, and that remembers each step."""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike, NDArray

from kernels.errors import TestError
from suites.checking.approx import Approx
from suites.tracing import movement
from suites.tracing.graph import Step, Trace
from suites.tracing.numbers import Untraceable, is_real, is_table, number, reinterpreted, unsure
from suites.tracing.numpy_functions import FUNCTIONS, REARRANGING, Counterpart, of_ufunc
from suites.tracing.reductions import scattered

# Methods of an array that are numpy's function of that name.
_METHODS = """all any argmax argmin argsort clip cumprod cumsum diagonal dot max mean min prod ravel repeat
round squeeze std sum swapaxes take trace var""".split()
_OF_SHAPE = (np.shape, np.ndim, np.size)
_ALIKE: dict[Any, Any] = {f: f for f in (np.zeros_like, np.ones_like, np.full_like)} | {
    np.empty_like: np.zeros_like
}


class Traced(NDArrayOperatorsMixin):
    def __init__(
        self, trace: Trace, step: Step, current: Approx | None, dtype: DTypeLike | None = None
    ) -> None:
        self.trace, self.step, self._current, self._dtype = trace, step, current, dtype
        self._is_view = False

    @property
    def current(self) -> Approx:
        """Its value for the test's first data set."""
        assert self._current is not None
        return self._current

    @property
    def shape(self) -> tuple[int, ...]:
        return self.current.value.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.current.value.dtype if self._dtype is None else np.dtype(self._dtype)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> "Traced":  # noqa: N802
        return self.transpose()

    @property
    def mT(self) -> "Traced":  # noqa: N802
        return self.rearranged(np.matrix_transpose)

    def __repr__(self) -> str:
        return f"<a traced array of shape {self.shape}>"

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator["Traced"]:
        return (self[index] for index in range(len(self)))

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS:
            return partial(getattr(np, name), self)
        raise AttributeError(f"a traced array has no attribute '{name}'")

    def reshape(self, *shape: Any, order: Any = "C") -> "Traced":
        return self.rearranged(lambda array: array.reshape(*shape, order=order))

    def transpose(self, *axes: Any) -> "Traced":
        return self.rearranged(lambda array: array.transpose(*axes))

    def flatten(self) -> "Traced":
        return self.reshape(-1).copy()

    def copy(self) -> "Traced":
        return Traced(self.trace, self.step, self.current, self._dtype)

    def astype(self, dtype: DTypeLike, copy: bool = True) -> Any:
        result = self._call("astype", FUNCTIONS[np.astype], np.astype, (self, dtype), {})
        return (
            Traced(self.trace, result.step, result.current, dtype) if isinstance(result, Traced) else result
        )

    def view(self, dtype: DTypeLike) -> Any:
        return self._call("view", reinterpreted, None, (self, self.dtype, dtype), {})

    def rearranged(self, function: Callable[[NDArray[Any]], Any]) -> "Traced":
        """`function` only copies elements."""
        result: Traced = recorded(self.trace, partial(movement.rearranged, function), self)
        result._dtype, result._is_view = (
            self._dtype,
            np.may_share_memory(result.current.value, self.current.value),
        )
        return result

    def __getitem__(self, index: Any) -> "Traced":
        parts = index if isinstance(index, tuple) else (index,)
        if not any(isinstance(part, Traced) for part in parts):
            parts = _mapped(lambda part: part.copy() if isinstance(part, np.ndarray) else part, parts)
            return self.rearranged(lambda array: array[parts])
        self._note_masks(parts)
        return self._call("indexing", movement.indexed, None, (self, *parts), {})  # type: ignore[no-any-return]

    def __setitem__(self, index: Any, new: Any) -> None:
        if self._is_view or not self.step.function:
            raise TestError("this assigns to a tensor or to a view of an array; assign to its .copy()")
        self._note_masks(parts := index if isinstance(index, tuple) else (index,))
        result = self._call("assignment", movement.assigned, None, (self, new, *parts), {})
        self.step, self._current = result.step, result.current

    def _note_masks(self, index: Sequence[Any]) -> None:
        """The shape of what a mask picks depends on the data."""
        self.trace.depends_on_data |= any(isinstance(i, Traced) and i.dtype.kind == "b" for i in index)

    def numpy(self) -> NDArray[Any]:
        """Its values as a bare array, with floats as float64. No bound is traced through that."""
        self.trace.depends_on_data = True
        return self.current.value.copy()

    @property
    def _has_bound(self) -> bool:
        """Exact integers have none to lose."""
        return is_real(self.current) or unsure(self.current) is not None

    def _escaped(self, name: str) -> NDArray[Any]:
        if self._has_bound:
            self.trace.note_untraced(name)
        return self.numpy()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(
            self._escaped(
                "a conversion to a bare array, as by np.asarray, or by filling np.zeros (use np.zeros_like)"
            ),
            dtype,
        )

    def __bool__(self) -> bool:
        return bool(self._escaped("a condition of Python's own"))

    def __float__(self) -> float:
        return float(self._escaped("float(), which the math module calls too"))

    def __int__(self) -> int:
        return int(self._escaped("int()"))

    def __index__(self) -> int:
        if self.shape or self.dtype.kind == "f":
            raise TypeError("only a single integer can serve as an index of Python's own")
        return int(self)

    def item(self) -> Any:
        return self._escaped("item()").item()

    def tolist(self) -> Any:
        return self._escaped("tolist()").tolist()

    def __array_function__(self, function: Any, types: Any, given: Sequence[Any], named: Any) -> Any:
        if function in _OF_SHAPE:
            return function(np.broadcast_to(0, self.shape), *given[1:], **named)
        if function in _ALIKE and given and given[0] is self:
            dtype = self.dtype if self.dtype.kind in "iub" else np.float64
            bare = _ALIKE[function](np.empty(self.shape, dtype), *given[1:], **named)
            return recorded(self.trace, number, bare)
        if function in REARRANGING and given and given[0] is self and not _traced_in((given[1:], named)):
            result = self.rearranged(lambda array: function(array, *given[1:], **named))
            return result.copy() if function is np.copy else result
        name = f"{function.__module__.replace('numpy', 'np')}.{function.__name__}"
        return self._call(name, FUNCTIONS.get(function), function, given, named)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **named: Any) -> Any:
        name = ufunc.__name__ + ("" if method == "__call__" else f".{method}")
        name = f"np.{name}" if hasattr(np, ufunc.__name__) else name
        if named.get("out", (None,))[0] is given[0] is self:  # `x += y` gives the name x to a new array.
            del named["out"]
        if name == "np.add.at" and given[0] is self:
            self[...] = self + self._call(name, scattered, None, (self.shape, *given[1:]), {})
            return None
        if "out" in named or method == "at":
            raise TestError(
                f"{name} cannot write into a bare array; start from np.zeros_like(x), not np.zeros"
            )
        return self._call(name, of_ufunc(ufunc, method), getattr(ufunc, method), given, named)

    def _call(
        self,
        name: str,
        counterpart: Counterpart | None,
        bare: Any,
        given: Sequence[Any],
        named: Mapping[str, Any],
    ) -> Any:
        """What cannot be traced is left to `bare`. Its result then serves only under a tolerance."""
        try:
            if counterpart:
                _check_call(counterpart, given, named)
                result = recorded(self.trace, counterpart, *given, **named)
                if isinstance(result, Traced):
                    result.step = replace(result.step, calls=result.step.calls | {name})
                return result
        except Untraceable as error:
            name = f"{name} {error}"
        if bare is None:
            raise TestError(f"clfarm cannot trace {name}")
        if any(operand._has_bound for operand in _traced_in((given, named))):
            self.trace.note_untraced(name)
        given, named = _mapped(
            lambda item: item.numpy() if isinstance(item, Traced) else item, (given, named)
        )
        return bare(*given, **named)


def recorded(trace: Trace, function: Counterpart, *given: Any, **named: Any) -> Any:
    """The result of a function of bounds. Its arguments may hold traced arrays at any depth."""
    operands, constants = _traced_in((given, named)), list[Any]()

    def kept(item: Any) -> Any:
        if isinstance(item, Traced):
            return _OPERAND
        constants.extend([item] if isinstance(item, np.ndarray | np.generic | float) else [])
        return item.copy() if isinstance(item, np.ndarray) else item  # The test may change it later.

    pattern = _mapped(kept, (given, named))

    def compute(*values: Approx) -> Any:
        rest = iter(values)
        filled, filled_named = _mapped(lambda item: next(rest) if item is _OPERAND else item, pattern)
        return function(*filled, **filled_named)

    steps = tuple(operand.step for operand in operands)
    untraced = next((s.untraced for s in steps if s.untraced), trace.untraced if constants else "")
    has_table = any(step.has_table for step in steps) or any(is_table(np.asarray(c)) for c in constants)
    calls = frozenset[str]().union(*(step.calls for step in steps))

    def traced(step_function: Callable[..., Approx], value: Approx) -> Traced:
        return Traced(trace, Step(step_function, steps, untraced, has_table, calls), value)

    if not isinstance(result := compute(*(operand.current for operand in operands)), list):
        return traced(compute, result)
    return [traced(partial(_part, compute, index), value) for index, value in enumerate(result)]


_OPERAND = object()


def _part(compute: Callable[..., list[Approx]], index: int, *values: Approx) -> Approx:
    return compute(*values)[index]


def _check_call(counterpart: Counterpart, given: Sequence[Any], named: Mapping[str, Any]) -> None:
    try:
        inspect.signature(counterpart).bind(*given, **named)
    except TypeError:
        raise Untraceable(f"with {', '.join(f'{key}=' for key in named) or 'these arguments'}") from None


def _mapped(function: Callable[[Any], Any], item: Any) -> Any:
    if type(item) in (tuple, list):
        return type(item)(_mapped(function, part) for part in item)
    if isinstance(item, dict):
        return {key: _mapped(function, part) for key, part in item.items()}
    return function(item)


def _traced_in(item: Any) -> list[Traced]:
    found: list[Traced] = []
    _mapped(lambda part: found.append(part) if isinstance(part, Traced) else None, item)
    return found
