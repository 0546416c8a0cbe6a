"""Tensors with scales and zero points, post-ops, and what every primitive does with its result."""

from collections.abc import Iterator
from enum import StrEnum
from functools import cached_property
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from kernels.descriptors.tensor import DataType, Role, Rounding, Tensor
from kernels.errors import Invalid


class Port(Struct, frozen=True):
    """A tensor under its buffer's name. It stands for `(stored - zero) * scale`.

    Beside a larger tensor of its rank, each element serves a run of that one's along each axis: all of them
    where its size is 1, and else a group. An operation in place has two ports of one name.
    """

    name: str
    tensor: Tensor
    scale: "Port | None" = None
    zero: "Port | None" = None
    value: float | None = None  # Where the case gives one: the only element, or the size of several.

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tensor.shape

    @property
    def dtype(self) -> DataType:
        return self.tensor.dtype

    def reshaped(self, *shape: int) -> "Port":
        """Another view of a dense tensor."""
        return Port(self.name, Tensor(self.tensor.role, self.dtype, ("",) * len(shape), shape))

    def unscaled(self) -> "Port":
        return replace(self, scale=None)


class Function(StrEnum):
    """functions.cl numbers the members in this order. docs/reference/benchdnn.md has their formulas."""

    RELU = "relu"
    ABS = "abs"
    CLIP = "clip"
    CLIP_V2 = "clip_v2"
    ELU = "elu"
    EXP = "exp"
    GELU_ERF = "gelu_erf"
    GELU_TANH = "gelu_tanh"
    HARDSIGMOID = "hardsigmoid"
    HARDSWISH = "hardswish"
    LINEAR = "linear"
    LOG = "log"
    LOGISTIC = "logistic"
    MISH = "mish"
    POW = "pow"
    ROUND = "round"
    SOFT_RELU = "soft_relu"
    SQRT = "sqrt"
    SQUARE = "square"
    SWISH = "swish"
    TANH = "tanh"


class Operator(StrEnum):
    """Of two numbers. real.h numbers the members in this order."""

    ADD = "add"
    SUB = "sub"
    MUL = "mul"
    DIV = "div"
    MIN = "min"
    MAX = "max"
    GE = "ge"  # The comparisons give 0 or 1.
    GT = "gt"
    LE = "le"
    LT = "lt"
    EQ = "eq"
    NE = "ne"
    PRELU = "prelu"  # The second is the first one's slope below zero.
    SELECT = "select"  # The first where a condition holds, else the second.


COMPARISONS = frozenset(map(Operator, ("ge", "gt", "le", "lt", "eq", "ne")))


class Apply(Struct, frozen=True):
    function: Function
    alpha: float = 0.0  # Both are numbers of f32.
    beta: float = 0.0


class Combine(Struct, frozen=True):
    operator: Operator
    operand: Port
    condition: Port | None = None


class Accumulate(Struct, frozen=True):
    """Adds `scale * (before - zero)`, where `before` is what the result's bytes held, read as `dtype`."""

    dtype: DataType
    scale: float = 1.0
    zero: float = 0.0


PostOp = Apply | Combine | Accumulate


class Primitive(Struct, frozen=True, kw_only=True, dict=True):
    """Its numbers go through the post-ops, over the result's scale, plus its zero point, into its type."""

    name: ClassVar[str]

    result: Port
    post_ops: tuple[PostOp, ...] = ()
    rounding: Rounding = Rounding.NEAREST_EVEN  # To integers.

    @property
    def flops(self) -> int:
        return max(tensor.elements for tensor in self.tensors().values())

    def operands(self) -> tuple[Port | None, ...]:
        """All ports but the result and those of the post-ops."""
        raise NotImplementedError

    def ports(self) -> Iterator[Port]:
        combined = [step for step in self.post_ops if isinstance(step, Combine)]
        sides = (port for step in combined for port in (step.operand, step.condition))
        for port in filter(None, (*self.operands(), *sides, self.result)):
            yield from filter(None, (port.scale, port.zero, port))

    @cached_property
    def _tensors(self) -> dict[str, Tensor]:
        return {port.name: port.tensor for port in self.ports()}

    def tensors(self) -> dict[str, Tensor]:
        return dict(self._tensors)

    @cached_property
    def is_double(self) -> bool:
        return any(tensor.dtype is DataType.F64 for tensor in self._tensors.values())

    def validate(self) -> None:
        for step in self.post_ops:
            if isinstance(step, Accumulate) and step.dtype.size != self.result.dtype.size:
                raise Invalid(f"sum cannot read {self.result.dtype} as {step.dtype}, which has another size")

    def features(self) -> frozenset[str]:
        return self._features

    @cached_property
    def _features(self) -> frozenset[str]:
        ports = list(self.ports())
        has = {
            "scales": any(port.scale for port in ports),
            "zero-points": any(port.zero for port in ports),
            "blocks": any(port.tensor.blocks for port in ports),
            "strides": any(port.tensor.placement and not port.tensor.blocks for port in ports),
            "in-place": any(port and port.name == self.result.name for port in self.operands()),
            "backward": self.result.name.startswith("diff_"),
            "empty": not all(port.tensor.elements for port in ports),
        }
        steps = (f"post-op:{_step_name(step)}" for step in self.post_ops)
        return frozenset((*(feature for feature, present in has.items() if present), *steps))


def _step_name(step: PostOp) -> str:
    return step.function if isinstance(step, Apply) else step.operator if isinstance(step, Combine) else "sum"


FEATURES = frozenset(
    ("scales", "zero-points", "blocks", "strides", "in-place", "backward", "empty")
) | frozenset(f"post-op:{name}" for name in (*Function, *Operator, "sum", "dw"))


def is_input(port: Port) -> bool:
    return port.tensor.role is Role.INPUT


def require_broadcast(small: Port, large: Port) -> None:
    if any(size not in (1, full) for size, full in zip(small.shape, large.shape, strict=True)):
        sizes = ["x".join(map(str, port.shape)) for port in (small, large)]
        raise Invalid(f"{small.name} ({sizes[0]}) does not broadcast to {large.name} ({sizes[1]})")
