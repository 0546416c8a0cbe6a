"""From a case's types, tags and attributes to the operands and post-ops of an operation."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from kernels.descriptors.dropout import Dropout
from kernels.descriptors.fused import FusedOperation, Scaling
from kernels.descriptors.operation import Operand
from kernels.descriptors.post_ops import BinaryPostOp, Operator, PostOp, SumPostOp, Unary
from kernels.descriptors.products import SumOfProducts
from kernels.descriptors.tensor import DataType, Role, Tensor, overlaps
from kernels.errors import Invalid, Unimplemented
from suites.benchdnn import attributes, layouts
from suites.benchdnn.attributes import (
    BinaryEntry,
    DepthwiseEntry,
    PostOpEntry,
    Quantity,
    ScaleEntry,
    Side,
    SumEntry,
)
from suites.benchdnn.driver import Settings

P = TypeVar("P", bound=FusedOperation)

# What no kernel covers, as a pattern in each option's value.
_EXEMPT = {
    **dict.fromkeys(("dt", "sdt", "ddt", "mdt", "bia-dt", "ss_dt"), "f4_e3m0"),
    **dict.fromkeys(("attr-scales", "attr-zero-points", "attr-post-ops"), "f4_e3m0"),
    "encoding": "packed",
    "attr-rounding-mode": "stochastic",
    "cross-engine": "2",
}
_EXEMPT_PATTERNS = {name: re.compile(pattern, re.IGNORECASE) for name, pattern in _EXEMPT.items()}
_MASKS = {"common": 0, "host_scalar": 0, "per_oc": 2, "per_ocic": 3, "per_dim_01": 3, "per_tensor": -1}
_MASKS |= {f"per_dim_{axis}": 1 << axis for axis in range(4)}


def exemptions(settings: Settings) -> list[str]:
    """The options of a case that clfarm does not cover."""
    values = ((name, settings.get(name), pattern) for name, pattern in _EXEMPT_PATTERNS.items())
    return [f"--{name}={value}" for name, value, pattern in values if value and pattern.search(value)]


def is_backward(settings: Settings, *allowed: str) -> bool:
    """`allowed` are the backward directions that the driver has."""
    if (direction := settings["dir"]).startswith("BWD") and direction not in allowed:
        raise Invalid(f"this driver goes backward as {' or '.join(allowed)}, not as {direction}")
    return direction.startswith("BWD")


def operand(
    name: str, dtype: str, axes: Sequence[str], shape: Sequence[int], tag: str = "any", strides: str = ""
) -> Operand:
    """An input. Strides overrule the tag."""
    tensor = Tensor(Role.INPUT, DataType(dtype), tuple(axes), tuple(shape))
    if not strides:
        tensor = tensor if tag == "any" else tensor.laid_out(*layouts.arrangement(tag, len(shape)))
        return Operand(name, tensor)
    steps = [int(step) for step in strides.split("x")]
    if len(steps) != len(shape):
        raise Invalid(f"{name} has {len(shape)} axes and {len(steps)} strides")
    if overlaps(shape, steps):
        raise Invalid(f"the strides of {name} put two of its elements in one place")
    return Operand(name, tensor.strided(steps))


def masked(name: str, dtype: str, like: Operand, mask: int, tag: str = "any", strides: str = "") -> Operand:
    """It has `like`'s size along the axes whose bits are set, and else 1."""
    shape = [size if mask >> axis & 1 else 1 for axis, size in enumerate(like.shape)]
    return operand(name, dtype, like.tensor.axes, shape, tag, strides)


def output(given: Operand, role: Role = Role.OUTPUT) -> Operand:
    if given.dtype is DataType.E8M0:
        raise Invalid(f"{given.name} cannot be e8m0, which only holds scales")
    return replace(given, tensor=replace(given.tensor, role=role))


def renamed(given: Operand, name: str) -> Operand:
    return replace(given, name=name)


def following(tag: str, source_tag: str) -> str:
    """A destination whose layout is left open takes its source's."""
    return source_tag if tag in ("any", "undef") else tag


class Lowering:
    """Hands out a case's attributes, and sees that none is left over.

    `masks` holds the policies that mean something else in this driver: by argument, then by policy.
    """

    def __init__(self, settings: Settings, masks: dict[str, dict[str, int]] | None = None) -> None:
        if exempt := exemptions(settings):
            raise Unimplemented(f"no kernel covers {' '.join(exempt)}")
        self._settings, self._masks = settings, masks or {}
        self._left = {
            "attr-scales": dict(attributes.quantities(settings.get("attr-scales", ""), "f32")),
            "attr-zero-points": dict(attributes.quantities(settings.get("attr-zero-points", ""), "s32")),
        }
        self._dropout = attributes.dropout(settings.get("attr-dropout", ""))
        self.entries = attributes.post_ops(settings.get("attr-post-ops", ""))
        self.is_in_place = settings.get("inplace") == "true"
        # Every other mode allows a type that is no more exact.
        self.allows_tf32 = not settings.get("attr-fpmath", "strict").startswith("strict")

    @property
    def is_plain(self) -> bool:
        return not (self.entries or self._dropout or any(self._left.values()))

    @property
    def has_sum(self) -> bool:
        return any(isinstance(entry, SumEntry) for entry in self.entries)

    def _mask(self, argument: str, policy: str) -> int:
        return int(policy) if policy.isdigit() else (_MASKS | self._masks.get(argument, {}))[policy]

    def _quantity(self, option: str, argument: str, name: str, like: Operand) -> Operand | None:
        if (found := self._left[option].get(argument)) is None or found.policy in tuple(Scaling):
            return None
        return self._shaped(self._left[option].pop(argument), argument, name, like)

    def _shaped(self, found: Quantity, argument: str, name: str, like: Operand) -> Operand:
        shape = list(masked(name, found.dtype, like, self._mask(argument, found.policy)).shape)
        for axis, group in zip(reversed(range(len(shape))), reversed(found.groups), strict=False):
            if shape[axis] > 1 and shape[axis] % group:
                raise Invalid(f"groups of {group} do not divide the {shape[axis]} elements of {like.name}")
            shape[axis] = -(-shape[axis] // group)
        return replace(operand(name, found.dtype, like.tensor.axes, shape), value=found.value)

    def scaled(self, given: Operand, argument: str = "") -> Operand:
        """With the scales that the case gives to the argument, which by default has the operand's name."""
        scale = self._quantity("attr-scales", argument or given.name, f"{given.name}_scales", given)
        return replace(given, scale=scale)

    def factor(self, src: Operand) -> Operand | None:
        """Where the source's scale multiplies the result."""
        return self._quantity("attr-scales", src.name, "factor", src)

    def quantized(self, given: Operand, argument: str = "") -> Operand:
        """With its zero points too."""
        zero = self._quantity("attr-zero-points", argument or given.name, f"{given.name}_zero_points", given)
        return replace(self.scaled(given, argument), zero=zero)

    def with_computed_scales(self, result: Operand) -> tuple[Operand, Scaling | None]:
        found = self._left["attr-scales"].get(result.name)
        if not (found and found.policy in tuple(Scaling)):
            return result, None
        whole = self._left["attr-scales"].pop(result.name)._replace(policy="per_tensor")
        scales = self._shaped(whole, result.name, f"{result.name}_scales", result)
        scales = Operand(scales.name, replace(scales.tensor, role=Role.OUTPUT))
        return replace(result, scale=scales), Scaling(found.policy)

    def dropout(self, like: Operand) -> Dropout | None:
        """For a tensor of that shape."""
        entry, self._dropout = self._dropout, None
        if not entry:
            return None
        mask = output(operand("dropout_mask", "u8", like.tensor.axes, like.shape, entry.tag))
        return Dropout(entry.probability, entry.seed, entry.offset, None if entry.tag == "undef" else mask)

    def in_place(self, source: Operand, result: Operand) -> tuple[Operand, Operand]:
        """The two in one buffer, if the case asks for that."""
        if not self.is_in_place:
            return source, result
        if source.tensor != result.tensor:
            raise Invalid(f"in place, {source.name} and {result.name} need one type, shape and layout")
        result = output(result, Role.ACCUMULATOR)
        return replace(source, name=result.name, tensor=result.tensor, alias=source.name), result

    def _side(self, name: str, side: Side, result: Operand) -> Operand:
        return masked(name, side.dtype, result, self._mask("post-ops", side.policy), side.tag, side.strides)

    def post_ops(self, result: Operand, entries: Iterable[PostOpEntry], first: int = 0) -> tuple[PostOp, ...]:
        steps: list[PostOp] = []
        for number, entry in enumerate(entries, first):
            if isinstance(entry, DepthwiseEntry):
                raise Invalid("only a convolution can have a dw post-op, and only one")
            if isinstance(entry, Unary):
                steps.append(entry)
            elif isinstance(entry, ScaleEntry):
                scales = masked(f"post_op{number}", "f32", result, self._mask("dst", entry.policy))
                steps.append(BinaryPostOp(Operator.MUL, replace(scales, value=entry.value)))
            elif isinstance(entry, BinaryEntry):
                name = f"post_op{number}"
                condition = entry.condition and self._side(f"{name}_condition", entry.condition, result)
                steps.append(BinaryPostOp(entry.operator, self._side(name, entry.operand, result), condition))
            else:
                steps.append(SumPostOp(DataType(entry.dtype or result.dtype), entry.scale, entry.zero))
        return tuple(steps)

    def ending(self, result: Operand, steps: Sequence[PostOp]) -> dict[str, Any]:
        """The fields that every operation has."""
        is_read = result.tensor.role is Role.ACCUMULATOR or SumPostOp in map(type, steps)
        return {"result": output(result, Role.ACCUMULATOR if is_read else Role.OUTPUT), "post_ops": (*steps,)}

    def build(self, kind: type[P], result: Operand, ahead: Sequence[PostOp] = (), **fields: Any) -> P:
        """With the case's post-ops, behind those that go `ahead`."""
        steps = [*ahead, *self.post_ops(result, self.entries, len(ahead))]
        for number, step in enumerate(ahead):
            if isinstance(step, BinaryPostOp):
                steps[number] = replace(step, operand=renamed(step.operand, f"post_op{number}"))
        if issubclass(kind, SumOfProducts):
            fields["allows_tf32"] = self.allows_tf32
        return self.checked(kind(**self.ending(result, steps), **fields))

    def checked(self, operation: P) -> P:
        operation.validate()
        if self._dropout:
            given = f"--attr-dropout={self._settings['attr-dropout']}"
            raise Unimplemented(
                f"{given}: here {operation.name} has none; matmul, eltwise, softmax and sdpa do"
            )
        for option, left in self._left.items():
            if left:
                given = f"--{option}={self._settings[option]}"
                raise Unimplemented(f"{given}: here {operation.name} has none for {min(left)}")
        return operation
