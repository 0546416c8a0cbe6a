"""`Model`, and the `dynamic_tensor` helper. Method names are upstream's."""
# ruff: noqa: N802

from collections.abc import Callable
from functools import partial
from typing import Any, Self

from suites.nnapi.model import Life
from suites.nnapi.python.budget import Budget, size_of
from suites.nnapi.python.library import Exposed
from suites.nnapi.spec.draft import Outline, Step
from suites.nnapi.spec.operands import Declared, Type, implicit_type, numbers

# Android 9's one-call shortcuts. Each takes its operation's inputs in order.
_SHORTCUTS = {
    "Add": "ADD",
    "RawAdd": "ADD",
    "Conv": "CONV_2D",
    "DepthWiseConv": "DEPTHWISE_CONV_2D",
    "AveragePool": "AVERAGE_POOL_2D",
    "MaxPool": "MAX_POOL_2D",
    "L2Pool": "L2_POOL_2D",
    "Concatenation": "CONCATENATION",
    "FullyConnected": "FULLY_CONNECTED",
    "Logistic": "LOGISTIC",
    "SoftMax": "SOFTMAX",
    "Reshape": "RESHAPE",
}


def name_of(name: Any) -> str:
    if not isinstance(name, str | None) or size_of(name) > 200:
        raise ValueError("a name is a string of at most 200 characters")
    return name or ""


class Model(Exposed):
    exposed = (
        "Operation",
        "To",
        "Out",
        "RelaxedExecution",
        "IntroducedIn",
        "IdentifyInputs",
        "IdentifyOutputs",
        *_SHORTCUTS,
    )

    def __init__(self, name: Any, budget: Budget) -> None:
        self.name, self.outline, self._budget = name_of(name), Outline(), budget

    def __getattr__(self, shortcut: str) -> Callable[..., "Model"]:
        if shortcut not in _SHORTCUTS:
            raise AttributeError(shortcut)
        return partial(self._shortcut, shortcut)

    def _shortcut(self, shortcut: str, *inputs: Any) -> Self:
        """`RawAdd` ends in its output. An `Add` with one input goes on from the operation before it."""
        if shortcut == "RawAdd" and len(inputs) == 3:
            return self.Operation("ADD", *inputs[:2], 0).To(inputs[2])
        if shortcut in ("Add", "RawAdd") and len(inputs) == 1 and self.outline.steps:
            if not self.outline.steps[-1].outputs:
                self.To(Declared("sum", Life.INTERNAL, self._operand(inputs[0]).type.reshaped(())))
            inputs = (self.outline.steps[-1].outputs[0], *inputs)
        return self.Operation(_SHORTCUTS[shortcut], *inputs, *[0] * ("Add" in shortcut and len(inputs) == 2))

    def _operand(self, value: Any) -> Declared:
        if isinstance(value, Declared):
            return value
        if isinstance(value, Model):
            return reference(value.name, value)
        return Declared("constant", Life.CONSTANT, implicit_type(value), numbers(value, self._budget))

    def _operands(self, given: tuple[Any, ...]) -> list[Declared]:
        operands = given[0] if len(given) == 1 and isinstance(given[0], list | tuple) else given
        self._budget.step(len(operands))
        if not all(isinstance(one, Declared) for one in operands):
            raise ValueError("only operands can stand here")
        return list(operands)

    def Operation(self, name: Any, *inputs: Any) -> Self:
        self._budget.step(len(inputs))
        self.outline.steps.append(Step(name_of(name), [self._operand(one) for one in inputs]))
        return self

    def To(self, *outputs: Any) -> Self:
        if not self.outline.steps:
            raise ValueError("To() must follow an Operation()")
        self.outline.steps[-1].outputs = self._operands(outputs)
        return self

    Out = To

    def RelaxedExecution(self, flag: Any) -> Self:
        self.outline.relaxed = bool(flag)
        return self

    def IntroducedIn(self, _: Any) -> Self:
        return self

    def IdentifyInputs(self, *operands: Any) -> Self:
        self.outline.inputs = self._operands(operands)
        return self

    def IdentifyOutputs(self, *operands: Any) -> Self:
        self.outline.outputs = self._operands(operands)
        return self


def reference(name: Any, model: Model) -> Declared:
    operand = Declared(name, Life.GRAPH, Type("SUBGRAPH"))
    operand.graph = model.outline
    return operand


class DynamicInputGenerator(Exposed):
    """Appends a RESHAPE, so that the operation under test learns its input's shape only at run time."""

    exposed = ("getModelInput", "getShapeInput", "getTestNodeInput")

    def __init__(self, model: Model, shape_list: Any, tensor_type: str = "TENSOR_FLOAT32") -> None:
        kind = Type.of(tensor_type, shape_list)
        self._data = Declared("input", Life.INPUT, kind)
        self._shape = Declared("shape", Life.INPUT, Type("TENSOR_INT32", (len(kind.shape),)))
        self._reshaped = Declared("reshaped", Life.INTERNAL, kind.reshaped(()))
        model.Operation("RESHAPE", self._data, self._shape).To(self._reshaped)

    def getModelInput(self) -> Declared:
        return self._data

    def getShapeInput(self) -> Declared:
        return self._shape

    def getTestNodeInput(self) -> Declared:
        return self._reshaped
