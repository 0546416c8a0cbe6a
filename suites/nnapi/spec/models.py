"""`Model`, and the `dynamic_tensor` helper. Method names are upstream's."""
# ruff: noqa: N802

from collections.abc import Callable
from functools import partial
from typing import Any, Self

from suites.nnapi.model import Lifetime
from suites.nnapi.python.budget import Budget, size_of
from suites.nnapi.python.library import Exposed
from suites.nnapi.spec.operands import OperandType, SpecOperand, implicit_type, numbers, require_operands
from suites.nnapi.spec.variant import SpecGraph, SpecNode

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
    exposed = tuple(_SHORTCUTS)

    def __init__(self, name: Any, budget: Budget) -> None:
        self.name, self.graph, self._budget = name_of(name), SpecGraph(), budget

    def __getattr__(self, shortcut: str) -> Callable[..., "Model"]:
        if shortcut not in _SHORTCUTS:
            raise AttributeError(shortcut)
        return partial(self._shortcut, shortcut)

    def _shortcut(self, shortcut: str, *inputs: Any) -> Self:
        """`RawAdd` ends in its output. An `Add` with one input goes on from the operation before it."""
        if shortcut == "RawAdd" and len(inputs) == 3:
            return self.Operation("ADD", *inputs[:2], 0).To(inputs[2])
        if shortcut in ("Add", "RawAdd") and len(inputs) == 1 and self.graph.nodes:
            if not self.graph.nodes[-1].outputs:
                self.To(SpecOperand("sum", Lifetime.INTERNAL, self._operand(inputs[0]).type.reshaped(())))
            inputs = (self.graph.nodes[-1].outputs[0], *inputs)
        no_activation = [0] if "Add" in shortcut and len(inputs) == 2 else []
        return self.Operation(_SHORTCUTS[shortcut], *inputs, *no_activation)

    def _operand(self, value: Any) -> SpecOperand:
        if isinstance(value, SpecOperand):
            return value
        if isinstance(value, Model):
            return subgraph_reference(value.name, value)
        return SpecOperand("constant", Lifetime.CONSTANT, implicit_type(value), numbers(value, self._budget))

    def _operands(self, given: tuple[Any, ...]) -> list[SpecOperand]:
        operands = given[0] if len(given) == 1 and isinstance(given[0], list | tuple) else given
        self._budget.step(len(operands))
        require_operands(operands, "only operands can stand here")
        return list(operands)

    def Operation(self, name: Any, *inputs: Any) -> Self:
        self._budget.step(len(inputs))
        self.graph.nodes.append(SpecNode(name_of(name), list(map(self._operand, inputs))))
        return self

    def To(self, *outputs: Any) -> Self:
        if not self.graph.nodes:
            raise ValueError("To() must follow an Operation()")
        self.graph.nodes[-1].outputs = self._operands(outputs)
        return self

    Out = To

    def RelaxedExecution(self, flag: Any) -> Self:
        self.graph.relaxed = bool(flag)
        return self

    def IntroducedIn(self, _: Any) -> Self:
        return self

    def IdentifyInputs(self, *operands: Any) -> Self:
        self.graph.inputs = self._operands(operands)
        return self

    def IdentifyOutputs(self, *operands: Any) -> Self:
        self.graph.outputs = self._operands(operands)
        return self


def subgraph_reference(name: Any, model: Model) -> SpecOperand:
    return SpecOperand(name, Lifetime.GRAPH, OperandType("SUBGRAPH"), graph=model.graph)


class DynamicInputGenerator(Exposed):
    """Appends a RESHAPE, so that the operation under test learns its input's shape only at run time."""

    exposed = ("getModelInput", "getShapeInput", "getTestNodeInput")

    def __init__(self, model: Model, shape_list: Any, tensor_type: str = "TENSOR_FLOAT32") -> None:
        data_type = OperandType.of(tensor_type, shape_list)
        data = SpecOperand("input", Lifetime.INPUT, data_type)
        shape = SpecOperand("shape", Lifetime.INPUT, OperandType("TENSOR_INT32", (len(data_type.shape),)))
        reshaped = SpecOperand("reshaped", Lifetime.INTERNAL, data_type.reshaped(()))
        model.Operation("RESHAPE", data, shape).To(reshaped)
        self.getModelInput = lambda: data
        self.getShapeInput = lambda: shape
        self.getTestNodeInput = lambda: reshaped
