"""The converters, each of which turns a variant into a variation of it. Names are upstream's."""
# ruff: noqa: N802, N803

import array
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

from kernels.descriptors.tensor import dense_strides
from suites.nnapi.model import Lifetime, Numbers
from suites.nnapi.python.library import Exposed
from suites.nnapi.spec.operands import OperandType, SpecOperand, require_operands
from suites.nnapi.spec.variant import SpecGraph, SpecNode, Variant

# Each fused activation's code and bounds.
ACTIVATIONS = {
    "none": (0, -math.inf, math.inf),
    "relu": (1, 0, math.inf),
    "relu1": (2, -1, 1),
    "relu6": (3, 0, 6),
}
_TYPE_KEYWORDS = {
    "float16": "FLOAT16",
    "int32": "INT32",
    "quant8": "QUANT8_ASYMM",
    "quant8_signed": "QUANT8_ASYMM_SIGNED",
}
# The first of these among a converter's types names it.
_TYPE_LABELS = {
    "TENSOR_QUANT8_SYMM_PER_CHANNEL": "channelQuant8",
    "TENSOR_QUANT8_ASYMM": "quant8",
    "TENSOR_QUANT8_ASYMM_SIGNED": "quant8_signed",
    "TENSOR_INT32": "int32",
    "TENSOR_FLOAT16": "float16",
}
# Each tensor type that holds whole numbers, with their range.
_INTEGER_RANGES = {
    "TENSOR_INT32": (-(2**31), 2**31 - 1),
    "TENSOR_BOOL8": (0, 1),
    "TENSOR_QUANT8_ASYMM": (0, 255),
    "TENSOR_QUANT8_ASYMM_SIGNED": (-128, 127),
    "TENSOR_QUANT8_SYMM": (-128, 127),
    "TENSOR_QUANT8_SYMM_PER_CHANNEL": (-127, 127),
    "TENSOR_QUANT16_ASYMM": (0, 65535),
    "TENSOR_QUANT16_SYMM": (-32768, 32767),
}
_ADDABLE = ("TENSOR_FLOAT32", "TENSOR_FLOAT16", "TENSOR_QUANT8_ASYMM", "TENSOR_QUANT8_ASYMM_SIGNED")


class NothingToChange(Exception):
    """A variation does not apply, so its combination with the others makes no test."""


class Variation(Exposed):
    """This base class changes nothing."""

    default_label = ""

    def __init__(self, name: str | None = None) -> None:
        self._name = name
        self.targets: dict[SpecOperand, Any] = {}

    @property
    def label(self) -> str:
        if not isinstance(label := self.default_label if self._name is None else self._name, str):
            raise ValueError("a variation's name is a string")
        return label

    def Identify(self, *given: Any) -> Self:
        operands = given[0] if len(given) == 1 and isinstance(given[0], dict | list | tuple) else given
        require_operands(operands)
        self.targets = dict(operands) if isinstance(operands, dict) else dict.fromkeys(operands)
        return self

    def apply(self, variant: Variant) -> None:
        variant.budget.step(len(self.targets))
        for operand in self.targets:
            if operand in variant.states:
                self._convert(variant, operand, variant.states[operand].type)

    def _convert(self, variant: Variant, operand: SpecOperand, old: OperandType) -> None:
        pass


def _as_f32(values: Iterable[float]) -> list[float]:
    return array.array("f", values).tolist()


def _scales(tensor: OperandType) -> Iterable[float]:
    """The scale of each element."""
    if not tensor.per_channel:
        return itertools.repeat(_as_f32([tensor.scale or 1.0])[0])
    channels = tensor.per_channel.channels
    inner = math.prod(tensor.shape[channels.axis + 1 :])
    return (channels.scales[index // inner % len(channels.scales)] for index in range(tensor.elements))


def _retyped(values: Numbers, old: OperandType, new: OperandType) -> Numbers:
    """In f32 arithmetic, as upstream's."""
    if "FLOAT" in old.name and "FLOAT" in new.name:
        return list(_as_f32(values))
    distinct = list(set(values))
    if 2 * len(distinct) < len(values) and not (old.per_channel or new.per_channel):
        return list(map(dict(zip(distinct, _retyped(distinct, old, new), strict=True)).__getitem__, values))
    scaled = zip(_as_f32(values), _scales(old), strict=False)
    reals = _as_f32((value - old.zero) * scale for value, scale in scaled)
    stored = _as_f32(real / scale for real, scale in zip(reals, _scales(new), strict=False))
    if "FLOAT" in new.name:
        return list(stored)
    low, high = _INTEGER_RANGES.get(new.name, _INTEGER_RANGES["TENSOR_INT32"])
    shifted = _as_f32([value + new.zero for value in stored])
    return [low if value < low else high if value > high else round(value) for value in shifted]


class DataTypeConverter(Variation):
    def __init__(
        self, targetType: str | None = None, name: str | None = None, scale: float = 0.0, zeroPoint: int = 0
    ) -> None:
        super().__init__(name)
        if targetType is not None and targetType.lower() not in _TYPE_KEYWORDS:
            raise ValueError(f"a DataTypeConverter takes {', '.join(_TYPE_KEYWORDS)}")
        self._keyword, self._quantization = targetType and targetType.lower(), (scale, zeroPoint)

    @property
    def default_label(self) -> str:  # type: ignore[override]
        types = {
            detail[0] for detail in self.targets.values() if detail and not isinstance(detail, Variation)
        }
        labels = (label for name, label in _TYPE_LABELS.items() if name in types)
        return self._keyword or next(labels, "float32")

    def apply(self, variant: Variant) -> None:
        pending: list[tuple[DataTypeConverter, SpecGraph]] = [(self, variant.main)]
        for converter, graph in pending:  # The list grows as sub-models are found.
            targets = converter._targets_in(variant, graph)
            variant.budget.step(len(targets) + len(pending))
            for operand, detail in targets.items():
                if operand.graph and isinstance(detail, DataTypeConverter):
                    pending += [] if (detail, operand.graph) in pending else [(detail, operand.graph)]
                elif operand.graph or isinstance(detail, Variation):
                    raise ValueError(
                        f"{operand.name}: a sub-model, and nothing else, takes a DataTypeConverter"
                    )
                else:
                    converter._convert(variant, operand, variant.states[operand].type)

    def _targets_in(self, variant: Variant, graph: SpecGraph) -> dict[SpecOperand, Any]:
        """Without `Identify`, they are the model's floats, and its sub-models with this same converter."""
        if self.targets or not self._keyword:
            return {operand: detail for operand, detail in self.targets.items() if operand in variant.states}
        converted = ("TENSOR_FLOAT32",) if "quant" in self._keyword else ("TENSOR_FLOAT32", "FLOAT32")
        chosen = (x for x in graph.operands() if x.graph or variant.states[x].type.name in converted)
        return {operand: self if operand.graph else None for operand in chosen}

    def _convert(self, variant: Variant, operand: SpecOperand, old: OperandType) -> None:
        prefix = "" if old.is_scalar else "TENSOR_"
        given = self.targets.get(operand)  # A type's name, and perhaps its scale, zero point and channels.
        name, *rest = given or (prefix + _TYPE_KEYWORDS[self._keyword or ""], *self._quantization)
        new = OperandType.of(name, old.shape, *rest[:3])
        variant.change(operand, lambda values: _retyped(values, old, new), new)


class RelaxedModeConverter(Variation):
    def __init__(self, isRelaxed: bool = True, name: str | None = None) -> None:
        super().__init__(name)
        self._relaxed, self.default_label = bool(isRelaxed), "relaxed" if isRelaxed else "float"

    def apply(self, variant: Variant) -> None:
        variant.main.relaxed = self._relaxed


def _rearrange(variant: Variant, operand: SpecOperand, axes: Sequence[int]) -> None:
    """Put the axes in this order, and keep only index 0 of any that is not among them."""
    old = variant.states[operand].type
    strides = dense_strides(old.shape)

    def rearranged(values: Numbers) -> Numbers:
        offsets = [0]
        for axis in axes:
            offsets = [offset + n * strides[axis] for offset in offsets for n in range(old.shape[axis])]
        return [values[offset] for offset in offsets]

    variant.change(operand, rearranged, old.reshaped(tuple(old.shape[axis] for axis in axes)))


class DataLayoutConverter(Variation):
    def __init__(self, targetLayout: str = "nchw", name: str | None = None) -> None:
        super().__init__(name)
        self.default_label = targetLayout.lower()
        if self.default_label not in ("nchw", "nhwc"):
            raise ValueError("a DataLayoutConverter takes nchw or nhwc")

    def _convert(self, variant: Variant, operand: SpecOperand, old: OperandType) -> None:
        to_nchw = self.default_label == "nchw"
        axes = (0, 3, 1, 2) if to_nchw else (0, 2, 3, 1)
        if len(old.shape) == 4:
            _rearrange(variant, operand, axes)
        elif old.shape == (4,):
            variant.change(operand, lambda values: [values[axis] for axis in axes])
        elif old.name == "BOOL":
            variant.change(operand, lambda _: [int(to_nchw)])
        else:
            raise ValueError(f"{operand.name} has no layout to change")


class ActivationConverter(Variation):
    def __init__(self, act: str = "relu", name: str | None = None) -> None:
        super().__init__(name)
        self.default_label = act.lower()
        if self.default_label not in ACTIVATIONS:
            raise ValueError(f"an ActivationConverter takes {', '.join(ACTIVATIONS)}")

    def _convert(self, variant: Variant, operand: SpecOperand, old: OperandType) -> None:
        code, low, high = ACTIVATIONS[self.default_label]
        if old.name == "INT32":
            variant.change(operand, lambda _: [code])
        else:
            low, high = _retyped([low, high], OperandType("TENSOR_FLOAT32"), old)
            variant.change(operand, lambda values: [min(max(value, low), high) for value in values])


class ParameterAsInputConverter(Variation):
    def __init__(self, arg: str = "as_input", prefix: str = "weight", name: str | None = None) -> None:
        super().__init__(name)
        self.default_label = "_".join((prefix, arg))

    def _convert(self, variant: Variant, operand: SpecOperand, old: OperandType) -> None:
        if variant.states[operand].life is Lifetime.CONSTANT:
            variant.make_input(operand)


class AxisConverter(Variation):
    def __init__(self, origin: int, target: int, dim: int, drop: Any = (), name: str | None = None) -> None:
        super().__init__(name)
        dropped = [drop] if isinstance(drop, int) else list(drop[:16])
        if not (dim <= 16 and all(-dim <= axis < dim for axis in (origin, target, *dropped))):
            raise ValueError(f"an AxisConverter's axes must lie within its {dim} dimensions")
        moved = list(range(dim))
        moved.insert(target % dim, moved.pop(origin))
        gone = {axis % dim for axis in dropped}
        self._rank, self._axes = dim, [axis for at, axis in enumerate(moved) if at not in gone]
        index = self._axes.index(origin % dim)
        self._value = index - len(self._axes) if target < 0 else index
        self.default_label = f"dim{len(self._axes)}_axis{index}" + ("_neg" if target < 0 else "")

    def _convert(self, variant: Variant, operand: SpecOperand, old: OperandType) -> None:
        if old.name == "INT32":
            variant.change(operand, lambda _: [self._value])
        elif len(old.shape) == self._rank:
            _rearrange(variant, operand, self._axes)
        else:
            raise ValueError(f"{operand.name} does not have {self._rank} axes")


class AllTensorsAsInputsConverter(Variation):
    default_label = "all_tensors_as_inputs"

    def apply(self, variant: Variant) -> None:
        constants = [x for x in variant.having(Lifetime.CONSTANT) if not variant.states[x].type.is_scalar]
        if len(variant.main.nodes) != 1 or not constants:
            raise NothingToChange
        for operand in constants:
            variant.make_input(operand)


def _addable(operand_type: OperandType) -> bool:
    return operand_type.name in _ADDABLE and len(operand_type.shape) <= 4 and operand_type.elements > 0


class _ThroughAddition(Variation):
    """Puts an ADD of zero between the model's operation and its inputs or its outputs."""

    life: Lifetime

    def apply(self, variant: Variant) -> None:
        candidates = (operand for operand in variant.having(self.life) if operand.may_be_internal)
        ends = [operand for operand in candidates if _addable(variant.states[operand].type)]
        if len(variant.main.nodes) != 1 or not ends:
            raise NothingToChange
        for operand in ends:
            state = variant.states[operand]
            end = variant.add(f"{operand.name}_new", replace(state))
            state.life, state.values = Lifetime.INTERNAL, []
            zero = variant.add_constant("zero", state.type.reshaped((1,)), state.type.zero)
            no_activation = variant.add_constant("activation", OperandType("INT32"), 0)
            first, last = (end, operand) if self.life is Lifetime.INPUT else (operand, end)
            variant.main.nodes.append(SpecNode("ADD", [first, zero, no_activation], [last]))


class AllInputsAsInternalCoverter(_ThroughAddition):  # The misspelling is upstream's, as in the next.
    default_label, life = "all_inputs_as_internal", Lifetime.INPUT


class AllOutputsAsInternalCoverter(_ThroughAddition):
    default_label, life = "all_outputs_as_internal", Lifetime.OUTPUT


_BY_KEYWORD: dict[str, Callable[[str], Variation]] = {
    **dict.fromkeys(_TYPE_KEYWORDS, DataTypeConverter),
    **dict.fromkeys(("nchw", "nhwc"), DataLayoutConverter),
    **dict.fromkeys(ACTIVATIONS, ActivationConverter),
    "relaxed": lambda _: RelaxedModeConverter(),
    "as_input": ParameterAsInputConverter,
}


def variation_of(given: Any) -> Variation:
    """A converter, a keyword, or a keyword followed by its operands."""
    if isinstance(given, Variation):
        return given
    keyword, *operands = given if isinstance(given, tuple | list) else [given]
    if not isinstance(keyword, str) or keyword.lower() not in _BY_KEYWORD:
        raise ValueError(f"a variation is a converter, or one of {', '.join(_BY_KEYWORD)}")
    return _BY_KEYWORD[keyword.lower()](keyword.lower()).Identify(*operands)
