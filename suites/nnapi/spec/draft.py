"""A test in the making: a fresh copy of a model and its data, which variations change."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from suites.nnapi.model import Graph, Life, Node, Numbers, Operand
from suites.nnapi.python.budget import Budget
from suites.nnapi.spec.operands import Declared, Type

Feed = dict[Declared, Numbers]
_FED = (Life.INPUT, Life.OUTPUT)


@dataclass(slots=True)
class Step:
    operation: str
    inputs: list[Declared]
    outputs: list[Declared] = field(default_factory=list)


@dataclass(slots=True)
class Slot:
    """An operand's state in one draft."""

    life: Life
    type: Type
    values: list[Numbers]  # A constant has one, an input or output one for each data set, and the rest none.


@dataclass(eq=False, slots=True)
class Outline:
    """A model, as far as a draft needs it."""

    steps: list[Step] = field(default_factory=list)
    inputs: list[Declared] | None = None  # Where the spec gives their order, as for the next.
    outputs: list[Declared] | None = None
    relaxed: bool = False

    def operands(self) -> list[Declared]:
        used = (one for step in self.steps for one in (*step.inputs, *step.outputs))
        return list(dict.fromkeys((*(self.inputs or ()), *(self.outputs or ()), *used)))


class Draft:
    def __init__(self, model: Outline, feeds: list[Feed], budget: Budget) -> None:
        self.budget, self.relaxed, self.sets = budget, model.relaxed, len(feeds)
        steps = [Step(step.operation, list(step.inputs), list(step.outputs)) for step in model.steps]
        self.main = Outline(steps, model.inputs, model.outputs)
        self.outlines, self.slots = [self.main], dict[Declared, Slot]()
        for outline in self.outlines:  # It grows as subgraphs turn up.
            budget.step(32 * sum(1 + len(step.inputs) + len(step.outputs) for step in outline.steps))
            for one in outline.operands():
                if one not in self.slots:
                    self.slots[one] = _slot(one, feeds if outline is self.main else [])
                if one.graph and one.graph not in self.outlines:
                    self.outlines.append(one.graph)

    def change(self, operand: Declared, new: Type, convert: Callable[[Numbers], Numbers]) -> None:
        slot = self.slots[operand]
        if slot.type.elements and slot.life is not Life.IGNORED:
            self.budget.make(sum(map(len, slot.values)))
            slot.values = [values and convert(values) for values in slot.values]
        slot.type = new

    def add(self, name: str, slot: Slot) -> Declared:
        self.slots[operand := Declared(name, slot.life, slot.type)] = slot
        return operand

    def make_input(self, operand: Declared) -> None:
        slot = self.slots[operand]
        slot.life, slot.values = Life.INPUT, slot.values * self.sets

    def finish(self) -> tuple[tuple[Graph, ...], tuple[dict[int, Numbers], ...]]:
        self.budget.make(sum(len(values) for slot in self.slots.values() for values in slot.values) // 4)
        slots = enumerate(self.slots[one] for one in self.main.operands())
        fed = {position: slot.values for position, slot in slots if slot.life in _FED}
        feeds = tuple({position: values[n] for position, values in fed.items()} for n in range(self.sets))
        return tuple(map(self._graph, self.outlines)), feeds

    def _graph(self, outline: Outline) -> Graph:
        operands = outline.operands()
        place = {one: position for position, one in enumerate(operands)}

        def places(some: Iterable[Declared]) -> tuple[int, ...]:
            return tuple(place[one] for one in some)

        def having(*lives: Life) -> Iterator[Declared]:
            return (one for one in operands if self.slots[one].life in lives)

        nodes = tuple(
            Node(step.operation, places(step.inputs), places(step.outputs)) for step in self._sorted(outline)
        )
        ends = places(having(Life.INPUT)), places(having(Life.OUTPUT, Life.IGNORED))
        return Graph(tuple(map(self._operand, operands)), nodes, *ends)

    def _operand(self, declared: Declared) -> Operand:
        slot = self.slots[declared]
        kind, value = slot.type, slot.values[0] if slot.life is Life.CONSTANT else None
        channels = kind.per_channel.channels if kind.per_channel and not kind.per_channel.hidden else None
        if declared.graph:
            value = [self.outlines.index(declared.graph)]
        return Operand(
            declared.name, slot.life, kind.name, kind.shape, kind.scale, kind.zero, channels, value
        )

    def _sorted(self, outline: Outline) -> list[Step]:
        makers = {one: number for number, step in enumerate(outline.steps) for one in step.outputs}
        for one in outline.operands():
            if self.slots[one].life in (Life.INTERNAL, Life.OUTPUT, Life.IGNORED) and one not in makers:
                raise ValueError(f"no operation of the model gives {one.name}")
        needs = {
            n: {makers[one] for one in step.inputs if one in makers} for n, step in enumerate(outline.steps)
        }
        try:
            return [outline.steps[number] for number in TopologicalSorter(needs).static_order()]
        except CycleError:
            raise ValueError("the model's operations form a cycle") from None


def _slot(operand: Declared, feeds: list[Feed]) -> Slot:
    values = [operand.value] if operand.value is not None else []
    if operand.life in _FED:
        if any(operand not in feed for feed in feeds):
            raise ValueError(f"the example has no values for the {operand.life} {operand.name}")
        values = [feed[operand] for feed in feeds]
    expected = operand.type.elements
    for one in values:
        # Of an empty tensor a spec lists nothing, or one 0. An input with no values is omitted.
        if len(one) != expected and (expected or len(one) > 1) and (one or operand.life is Life.OUTPUT):
            raise ValueError(
                f"{operand.name} has the shape {list(operand.type.shape)}, and {len(one)} values"
            )
    return Slot(operand.life, operand.type, values if expected else [[] for _ in values])
