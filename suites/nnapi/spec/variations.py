"""The converters, each of which turns a draft into a variation of it. Names are upstream's."""
# ruff: noqa: N802, N803

import array
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

from kernels.descriptors.tensor import dense_strides
from suites.nnapi.model import Life, Numbers
from suites.nnapi.python.library import Exposed
from suites.nnapi.spec.draft import Draft, Slot, Step
from suites.nnapi.spec.operands import INTEGER_RANGES, SCALAR_TYPES, Declared, Type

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
_ADDABLE = ("TENSOR_FLOAT32", "TENSOR_FLOAT16", "TENSOR_QUANT8_ASYMM", "TENSOR_QUANT8_ASYMM_SIGNED")


class NothingToChange(Exception):
    """The combination is left out."""


class Variation(Exposed):
    """This base is the unchanged case."""

    exposed = ("Identify",)
    default_label = ""

    def __init__(self, name: str | None = None) -> None:
        self._name = name
        self.targets: dict[Declared, Any] = {}

    @property
    def label(self) -> str:
        if not isinstance(label := self.default_label if self._name is None else self._name, str):
            raise ValueError("a variation's name is a string")
        return label

    def Identify(self, *given: Any) -> Self:
        operands = given[0] if len(given) == 1 and isinstance(given[0], dict | list | tuple) else given
        if not all(isinstance(one, Declared) for one in operands):
            raise ValueError("a variation applies to operands")
        self.targets = dict(operands) if isinstance(operands, dict) else dict.fromkeys(operands)
        return self

    def apply(self, draft: Draft) -> None:
        draft.budget.step(len(self.targets))
        for operand, detail in self.targets.items():
            if operand in draft.slots:
                self._convert(draft, operand, draft.slots[operand].type, detail)

    def _convert(self, draft: Draft, operand: Declared, kind: Type, detail: Any) -> None:
        pass


def _as_f32(values: Iterable[float]) -> list[float]:
    return array.array("f", values).tolist()


def _scales(kind: Type) -> Iterable[float]:
    """For each element."""
    if not kind.per_channel:
        return itertools.repeat(_as_f32([kind.scale or 1.0])[0])
    channels = kind.per_channel.channels
    inner = math.prod(kind.shape[channels.axis + 1 :])
    return (channels.scales[index // inner % len(channels.scales)] for index in range(kind.elements))


def _retyped(values: Numbers, old: Type, new: Type) -> Numbers:
    """In f32 arithmetic, as upstream's."""
    if "FLOAT" in old.name and "FLOAT" in new.name:
        return list(_as_f32(values))
    distinct = list(set(values))
    if 2 * len(distinct) < len(values) and not (old.per_channel or new.per_channel):
        return list(map(dict(zip(distinct, _retyped(distinct, old, new), strict=True)).__getitem__, values))
    reals = _as_f32(
        (value - old.zero) * scale for value, scale in zip(_as_f32(values), _scales(old), strict=False)
    )
    stored = _as_f32(real / scale for real, scale in zip(reals, _scales(new), strict=False))
    if "FLOAT" in new.name:
        return list(stored)
    low, high = INTEGER_RANGES.get(new.name, INTEGER_RANGES["TENSOR_INT32"])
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
        types = {detail[0] for detail in self.targets.values() if detail}
        return self._keyword or next(
            (label for name, label in _TYPE_LABELS.items() if name in types), "float32"
        )

    def apply(self, draft: Draft) -> None:
        if self.targets or not self._keyword:
            super().apply(draft)
            return
        for operand, slot in draft.slots.items():
            if slot.type.name == "TENSOR_FLOAT32" or (
                slot.type.name == "FLOAT32" and "quant" not in self._keyword
            ):
                self._convert(draft, operand, slot.type, None)

    def _convert(self, draft: Draft, operand: Declared, kind: Type, detail: Any) -> None:
        prefix = "" if kind.name in SCALAR_TYPES else "TENSOR_"
        name, *rest = (
            detail[:4] if detail else (prefix + _TYPE_KEYWORDS[self._keyword or ""], *self._quantization)
        )
        new = Type.of(name, kind.shape, *rest)
        draft.change(operand, new, lambda values: _retyped(values, kind, new))


class RelaxedModeConverter(Variation):
    def __init__(self, isRelaxed: bool = True, name: str | None = None) -> None:
        super().__init__(name)
        self._relaxed, self.default_label = bool(isRelaxed), "relaxed" if isRelaxed else "float"

    def apply(self, draft: Draft) -> None:
        draft.relaxed = self._relaxed


def _rearrange(draft: Draft, operand: Declared, axes: Sequence[int]) -> None:
    """Put the axes in this order, and keep only index 0 of any that is not among them."""
    kind = draft.slots[operand].type
    strides = dense_strides(kind.shape)

    def rearranged(values: Numbers) -> Numbers:
        places = [0]
        for axis in axes:
            places = [place + index * strides[axis] for place in places for index in range(kind.shape[axis])]
        return [values[place] for place in places]

    draft.change(operand, kind.reshaped(tuple(kind.shape[axis] for axis in axes)), rearranged)


class DataLayoutConverter(Variation):
    def __init__(self, targetLayout: str = "nchw", name: str | None = None) -> None:
        super().__init__(name)
        self.default_label = targetLayout.lower()
        if self.default_label not in ("nchw", "nhwc"):
            raise ValueError("a DataLayoutConverter takes nchw or nhwc")

    def _convert(self, draft: Draft, operand: Declared, kind: Type, detail: Any) -> None:
        to_nchw = self.default_label == "nchw"
        axes = (0, 3, 1, 2) if to_nchw else (0, 2, 3, 1)
        if len(kind.shape) == 4:
            _rearrange(draft, operand, axes)
        elif kind.shape == (4,):
            draft.change(operand, kind, lambda values: [values[axis] for axis in axes])
        elif kind.name == "BOOL":
            draft.change(operand, kind, lambda _: [int(to_nchw)])
        else:
            raise ValueError(f"{operand.name} has no layout to change")


class ActivationConverter(Variation):
    def __init__(self, act: str = "relu", name: str | None = None) -> None:
        super().__init__(name)
        self.default_label = act.lower()
        if self.default_label not in ACTIVATIONS:
            raise ValueError(f"an ActivationConverter takes {', '.join(ACTIVATIONS)}")

    def _convert(self, draft: Draft, operand: Declared, kind: Type, detail: Any) -> None:
        code, low, high = ACTIVATIONS[self.default_label]
        if kind.name == "INT32":
            draft.change(operand, kind, lambda _: [code])
        else:
            low, high = _retyped([low, high], Type("TENSOR_FLOAT32"), kind)
            draft.change(
                operand,
                kind,
                lambda values: [low if one < low else high if one > high else one for one in values],
            )


class ParameterAsInputConverter(Variation):
    def __init__(self, arg: str = "as_input", prefix: str = "weight", name: str | None = None) -> None:
        super().__init__(name)
        self.default_label = "_".join((prefix, arg))

    def _convert(self, draft: Draft, operand: Declared, kind: Type, detail: Any) -> None:
        if draft.slots[operand].life is Life.CONSTANT:
            draft.make_input(operand)


class AxisConverter(Variation):
    def __init__(self, origin: int, target: int, dim: int, drop: Any = (), name: str | None = None) -> None:
        super().__init__(name)
        dropped = [drop] if isinstance(drop, int) else list(drop[:16])
        if not (dim <= 16 and all(-dim <= axis < dim for axis in (origin, target, *dropped))):
            raise ValueError(f"an AxisConverter's axes must lie within its {dim} dimensions")
        moved = list(range(dim))
        moved.insert(target % dim, moved.pop(origin))
        self._rank, self._axes = (
            dim,
            [axis for at, axis in enumerate(moved) if at not in [d % dim for d in dropped]],
        )
        index = self._axes.index(origin % dim)
        self._value = index - len(self._axes) if target < 0 else index
        self.default_label = f"dim{len(self._axes)}_axis{index}" + ("_neg" if target < 0 else "")

    def _convert(self, draft: Draft, operand: Declared, kind: Type, detail: Any) -> None:
        if kind.name == "INT32":
            draft.change(operand, kind, lambda _: [self._value])
        elif len(kind.shape) == self._rank:
            _rearrange(draft, operand, self._axes)
        else:
            raise ValueError(f"{operand.name} does not have {self._rank} axes")


class AllTensorsAsInputsConverter(Variation):
    default_label = "all_tensors_as_inputs"

    def apply(self, draft: Draft) -> None:
        slots = ((one, draft.slots[one]) for one in draft.main.operands())
        constants = [
            one for one, slot in slots if slot.life is Life.CONSTANT and slot.type.name not in SCALAR_TYPES
        ]
        if len(draft.main.steps) != 1 or not constants:
            raise NothingToChange
        for operand in constants:
            draft.make_input(operand)


class _ThroughAddition(Variation):
    """Puts an ADD of zero between the model's operation and some of the model's ends."""

    life: Life

    def apply(self, draft: Draft) -> None:
        slots = ((one, draft.slots[one]) for one in draft.main.operands() if one.may_be_internal)
        ends = [(one, s) for one, s in slots if s.life is self.life and s.type.name in _ADDABLE]
        ends = [(one, slot) for one, slot in ends if len(slot.type.shape) <= 4 and slot.type.elements]
        if len(draft.main.steps) != 1 or not ends:
            raise NothingToChange
        for operand, slot in ends:
            end = draft.add(f"{operand.name}_new", replace(slot))
            slot.life, slot.values = Life.INTERNAL, []
            zero = draft.add("zero", Slot(Life.CONSTANT, slot.type.reshaped((1,)), [[slot.type.zero]]))
            no_activation = draft.add("activation", Slot(Life.CONSTANT, Type("INT32"), [[0]]))
            first, last = (end, operand) if self.life is Life.INPUT else (operand, end)
            draft.main.steps.append(Step("ADD", [first, zero, no_activation], [last]))


class AllInputsAsInternalCoverter(_ThroughAddition):  # The misspelling is upstream's, as in the next.
    default_label, life = "all_inputs_as_internal", Life.INPUT


class AllOutputsAsInternalCoverter(_ThroughAddition):
    default_label, life = "all_outputs_as_internal", Life.OUTPUT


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
