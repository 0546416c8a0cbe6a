"""The names that a spec finds defined."""
# ruff: noqa: N802, N803

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from suites.graph.tensors import Channels
from suites.nnapi.model import Lifetime
from suites.nnapi.python.budget import Budget
from suites.nnapi.python.library import Exposed, IgnoredSettings
from suites.nnapi.spec import variations
from suites.nnapi.spec.examples import Example
from suites.nnapi.spec.models import Model, subgraph_reference
from suites.nnapi.spec.operands import OperandType, PerChannel, SpecOperand, numbers

_CONVERTERS = """DataTypeConverter RelaxedModeConverter DataLayoutConverter ActivationConverter AxisConverter
ParameterAsInputConverter AllTensorsAsInputsConverter
AllInputsAsInternalCoverter AllOutputsAsInternalCoverter"""
_LIFETIMES = {
    "Input": Lifetime.INPUT,
    "Output": Lifetime.OUTPUT,
    "Internal": Lifetime.INTERNAL,
    "IgnoredOutput": Lifetime.IGNORED,
}
_SCALARS = {
    "Int32": ("INT32", int),
    "Float32": ("FLOAT32", float),
    "Float16": ("FLOAT16", float),
    "Bool": ("BOOL", bool),
}


class Namespace(Exposed):
    """Collects one spec's examples. The spec knows this object by the name `Example`."""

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
            **{name: getattr(variations, name) for name in _CONVERTERS.split()},
            **{name: partial(self._tensor, life) for name, life in _LIFETIMES.items()},
            **{f"{name}Scalar": partial(self._scalar, *how) for name, how in _SCALARS.items()},
            "Int32Vector": partial(self._vector, "TENSOR_INT32"),
            "Float32Vector": partial(self._vector, "TENSOR_FLOAT32"),
            "Parameter": self._parameter,
            "SymmPerChannelQuantParams": self._per_channel,
            "SubgraphReference": subgraph_reference,
            "Model": self._model,
            "Example": self,
            "Configuration": IgnoredSettings(),
        }

    def _model(self, name: Any = None) -> Model:
        self._latest = Model(name, self._budget)
        return self._latest

    def _tensor(
        self, life: Lifetime, name: Any, opType: Any, shape: Any = None, extraParams: Any = None
    ) -> SpecOperand:
        description = opType[:5] if isinstance(opType, tuple | list) else (opType, shape or ())
        operand_type = OperandType.of(*description)
        if extraParams is not None:
            operand_type = replace(operand_type, per_channel=extraParams)
        return SpecOperand(name, life, operand_type, budget=self._budget)

    def _parameter(
        self, name: Any, opType: Any, shape: Any = None, value: Any = None, extraParams: Any = None
    ) -> SpecOperand:
        if isinstance(opType, tuple | list) and value is None:
            value = shape  # The tuple holds the shape, so the values come next.
        if value is None:
            return self._tensor(Lifetime.OMITTED, name, opType, shape, extraParams)
        return self._tensor(Lifetime.CONSTANT, name, opType, shape, extraParams).SetValue(value)

    def _scalar(self, type_name: str, coerce: type, name: Any, value: Any) -> SpecOperand:
        return self._parameter(name, type_name, (), coerce(value))

    def _vector(self, type_name: str, name: Any, value: Any) -> SpecOperand:
        return self._parameter(name, type_name, [len(value)], value)

    def _per_channel(self, channelDim: int, scales: Any, hide: bool = False) -> PerChannel:
        channels = Channels(int(channelDim), tuple(map(float, numbers(scales, self._budget))))
        return PerChannel(channels, bool(hide))
