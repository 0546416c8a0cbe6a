"""Primitives in which an element of the result comes from one element of each source."""

from typing import ClassVar

from kernels.descriptors.primitives.base import Apply, Operator, Port, Primitive, require_broadcast
from kernels.errors import Invalid


class Eltwise(Primitive, frozen=True, kw_only=True):
    """With `diff_dst`, the result is the gradient."""

    name: ClassVar[str] = "eltwise"

    step: Apply
    data: Port
    diff_dst: Port | None = None
    from_dst: bool = False  # Whether the gradient's `data` is the function's value, and not its argument.

    def operands(self) -> tuple[Port | None, ...]:
        return self.data, self.diff_dst


class Binary(Primitive, frozen=True, kw_only=True):
    name: ClassVar[str] = "binary"

    operator: Operator
    first: Port
    second: Port
    condition: Port | None = None

    def operands(self) -> tuple[Port | None, ...]:
        return self.first, self.second, self.condition

    def validate(self) -> None:
        super().validate()
        for port in filter(None, self.operands()):
            require_broadcast(port, self.result)


class Reorder(Primitive, frozen=True, kw_only=True):
    name: ClassVar[str] = "reorder"

    src: Port
    # Further outputs, each with a factor: that times the result's sum along the axes where their size is 1.
    compensations: tuple[tuple[Port, int], ...] = ()

    def operands(self) -> tuple[Port | None, ...]:
        return self.src, *(port for port, _ in self.compensations)


class WeightedSum(Primitive, frozen=True, kw_only=True):
    name: ClassVar[str] = "sum"

    sources: tuple[Port, ...]
    weights: tuple[float, ...]

    def operands(self) -> tuple[Port | None, ...]:
        return self.sources


class Concat(Primitive, frozen=True, kw_only=True):
    name: ClassVar[str] = "concat"

    sources: tuple[Port, ...]
    axis: int

    def operands(self) -> tuple[Port | None, ...]:
        return self.sources

    def validate(self) -> None:
        super().validate()
        if len({(*port.shape[: self.axis], *port.shape[self.axis + 1 :]) for port in self.sources}) > 1:
            raise Invalid(f"the sources may differ only along axis {self.axis}")
