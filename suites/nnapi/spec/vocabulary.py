"""The names that a spec finds defined."""
# ruff: noqa: N802, N803

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from suites.graph.tensors import Channels
from suites.nnapi.model import Life
from suites.nnapi.python.budget import Budget
from suites.nnapi.python.library import Exposed, Settings
from suites.nnapi.spec import variations
from suites.nnapi.spec.examples import Example
from suites.nnapi.spec.models import Model, reference
from suites.nnapi.spec.operands import Declared, PerChannel, Type, numbers

_CONVERTERS = (
    *(variations.DataTypeConverter, variations.RelaxedModeConverter, variations.DataLayoutConverter),
    *(variations.ActivationConverter, variations.ParameterAsInputConverter, variations.AxisConverter),
    *(variations.AllTensorsAsInputsConverter, variations.AllInputsAsInternalCoverter),
    variations.AllOutputsAsInternalCoverter,
)
_LIVES = {
    "Input": Life.INPUT,
    "Output": Life.OUTPUT,
    "Internal": Life.INTERNAL,
    "IgnoredOutput": Life.IGNORED,
}
_SCALARS = {
    "Int32": ("INT32", int),
    "Float32": ("FLOAT32", float),
    "Float16": ("FLOAT16", float),
    "Bool": ("BOOL", bool),
}


class Vocabulary(Exposed):
    """It gathers one spec's examples. In the spec it is the name `Example`."""

    exposed = ("SetVersion",)

    def __init__(self, budget: Budget, line: Callable[[], int]) -> None:
        self._budget, self._line = budget, line
        self._latest: Model | None = None
        self.examples: list[Example] = []

    def __call__(self, *feeds: Any, model: Any = None, name: Any = None) -> Example:
        self._budget.step(sum(len(feed) for feed in feeds if isinstance(feed, tuple | list)))
        self.examples.append(Example(feeds, model or self._latest, name, self._line(), self._budget))
        return self.examples[-1]

    def SetVersion(self, *_: Any) -> None:
        """API levels have no bearing on values."""

    def names(self) -> dict[str, Any]:
        return {
            **{converter.__name__: converter for converter in _CONVERTERS},
            **{name: partial(self._tensor, life) for name, life in _LIVES.items()},
            **{f"{name}Scalar": partial(self._scalar, *how) for name, how in _SCALARS.items()},
            **{
                f"{name}Vector": partial(self._vector, f"TENSOR_{name.upper()}")
                for name in ("Int32", "Float32")
            },
            "Parameter": self._parameter,
            "SymmPerChannelQuantParams": self._per_channel,
            "SubgraphReference": reference,
            "Model": self._model,
            "Example": self,
            "Configuration": Settings(),
        }

    def _model(self, name: Any = None) -> Model:
        self._latest = Model(name, self._budget)
        return self._latest

    def _tensor(
        self, life: Life, name: Any, opType: Any, shape: Any = None, extraParams: Any = None
    ) -> Declared:
        kind = Type.of(*opType[:5]) if isinstance(opType, tuple | list) else Type.of(opType, shape or ())
        if extraParams is not None:
            kind = replace(kind, per_channel=extraParams)
        return Declared(name, life, kind, budget=self._budget)

    def _parameter(
        self, name: Any, opType: Any, shape: Any = None, value: Any = None, extraParams: Any = None
    ) -> Declared:
        if isinstance(opType, tuple | list) and value is None:
            value = shape  # The tuple holds the shape, so the values come next.
        operand = self._tensor(
            Life.OMITTED if value is None else Life.CONSTANT, name, opType, shape, extraParams
        )
        return operand if value is None else operand.SetValue(value)

    def _scalar(self, kind: str, coerce: type, name: Any, value: Any) -> Declared:
        return self._parameter(name, kind, (), coerce(value))

    def _vector(self, kind: str, name: Any, value: Any) -> Declared:
        return self._parameter(name, kind, [len(value)], value)

    def _per_channel(self, channelDim: int, scales: Any, hide: bool = False) -> PerChannel:
        return PerChannel(
            Channels(int(channelDim), tuple(map(float, numbers(scales, self._budget)))), bool(hide)
        )
