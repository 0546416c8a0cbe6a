"""A fresh copy of a model and its data, which variations change and which then becomes one test."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter

from suites.nnapi.model import Graph, GraphOperand, Lifetime, Node, Numbers
from suites.nnapi.python.budget import Budget
from suites.nnapi.spec.operands import OperandType, SpecOperand

Feed = dict[SpecOperand, Numbers]
_FED = (Lifetime.INPUT, Lifetime.OUTPUT)
_OUTPUTS = (Lifetime.OUTPUT, Lifetime.IGNORED)


@dataclass(slots=True)
class SpecNode:
    operation: str
    inputs: list[SpecOperand]
    outputs: list[SpecOperand] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class SpecGraph:
    nodes: list[SpecNode] = field(default_factory=list)
    # These two are empty unless the spec gives their order.
    inputs: list[SpecOperand] = field(default_factory=list)
    outputs: list[SpecOperand] = field(default_factory=list)
    relaxed: bool = False

    def operands(self) -> list[SpecOperand]:
        used = (operand for node in self.nodes for operand in (*node.inputs, *node.outputs))
        return list(dict.fromkeys((*self.inputs, *self.outputs, *used)))


@dataclass(slots=True)
class OperandState:
    """An operand in one variant."""

    life: Lifetime
    type: OperandType
    values: list[Numbers]  # A constant has one, an input or output one for each data set, and the rest none.


class Variant:
    def __init__(self, model: SpecGraph, feeds: list[Feed], budget: Budget) -> None:
        self.budget, self._sets = budget, len(feeds)
        self.main = replace(model, nodes=list(model.nodes))
        self._graphs = [self.main]
        self.states: dict[SpecOperand, OperandState] = {}
        for graph in self._graphs:  # The list grows as subgraphs are found.
            budget.step(32 * sum(1 + len(node.inputs) + len(node.outputs) for node in graph.nodes))
            for operand in graph.operands():
                if operand not in self.states:
                    self.states[operand] = _initial_state(operand, feeds if graph is self.main else [])
                if operand.graph and operand.graph not in self._graphs:
                    self._graphs.append(operand.graph)

    def having(self, *lifetimes: Lifetime, graph: SpecGraph | None = None) -> list[SpecOperand]:
        """The operands with these lifetimes, by default of the main graph."""
        return [x for x in (graph or self.main).operands() if self.states[x].life in lifetimes]

    def change(
        self, operand: SpecOperand, convert: Callable[[Numbers], Numbers], new: OperandType | None = None
    ) -> None:
        """Converts its values, and may give it a new type."""
        state = self.states[operand]
        if state.type.elements and state.life is not Lifetime.IGNORED:
            self.budget.make(sum(map(len, state.values)))
            state.values = [values and convert(values) for values in state.values]
        state.type = new or state.type

    def add(self, name: str, state: OperandState) -> SpecOperand:
        self.states[operand := SpecOperand(name, state.life, state.type)] = state
        return operand

    def add_constant(self, name: str, operand_type: OperandType, value: int) -> SpecOperand:
        return self.add(name, OperandState(Lifetime.CONSTANT, operand_type, [[value]]))

    def make_input(self, operand: SpecOperand) -> None:
        state = self.states[operand]
        state.life, state.values = Lifetime.INPUT, state.values * self._sets

    def finish(self) -> tuple[tuple[Graph, ...], tuple[dict[int, Numbers], ...]]:
        self.budget.make(sum(len(values) for state in self.states.values() for values in state.values) // 4)
        states = enumerate(self.states[operand] for operand in self.main.operands())
        fed = {index: state.values for index, state in states if state.life in _FED}
        feeds = tuple({index: values[n] for index, values in fed.items()} for n in range(self._sets))
        return tuple(map(self._graph, self._graphs)), feeds

    def _graph(self, graph: SpecGraph) -> Graph:
        index_of = {operand: index for index, operand in enumerate(graph.operands())}

        def indices(operands: Iterable[SpecOperand]) -> tuple[int, ...]:
            return tuple(index_of[operand] for operand in operands)

        nodes = tuple(Node(n.operation, indices(n.inputs), indices(n.outputs)) for n in self._sorted(graph))
        inputs, outputs = self.having(Lifetime.INPUT, graph=graph), self.having(*_OUTPUTS, graph=graph)
        return Graph(tuple(map(self._operand, index_of)), nodes, indices(inputs), indices(outputs))

    def _operand(self, operand: SpecOperand) -> GraphOperand:
        state = self.states[operand]
        t, value = state.type, state.values[0] if state.life is Lifetime.CONSTANT else None
        channels = t.per_channel.channels if t.per_channel and not t.per_channel.hidden else None
        if operand.graph:
            value = [self._graphs.index(operand.graph)]
        return GraphOperand(operand.name, state.life, t.name, t.shape, t.scale, t.zero, channels, value)

    def _sorted(self, graph: SpecGraph) -> list[SpecNode]:
        numbers = range(len(graph.nodes))
        producers = {operand: n for n in numbers for operand in graph.nodes[n].outputs}
        for operand in self.having(Lifetime.INTERNAL, *_OUTPUTS, graph=graph):
            if operand not in producers:
                raise ValueError(f"no operation of the model gives {operand.name}")
        needs = {n: {producers[x] for x in graph.nodes[n].inputs if x in producers} for n in numbers}
        try:
            return [graph.nodes[n] for n in TopologicalSorter(needs).static_order()]
        except CycleError:
            raise ValueError("the model's operations form a cycle") from None


def _initial_state(operand: SpecOperand, feeds: list[Feed]) -> OperandState:
    values = [operand.value] if operand.value is not None else []
    if operand.life in _FED:
        if any(operand not in feed for feed in feeds):
            raise ValueError(f"the example has no values for the {operand.life} {operand.name}")
        values = [feed[operand] for feed in feeds]
    expected = operand.type.elements
    for count in map(len, values):
        # Of an empty tensor a spec lists nothing, or one 0. An input with no values is omitted.
        if count != expected and (expected or count > 1) and (count or operand.life is Lifetime.OUTPUT):
            raise ValueError(f"{operand.name} has the shape {list(operand.type.shape)}, and {count} values")
    return OperandState(operand.life, operand.type, values if expected else [[] for _ in values])
