"""A matrix product on blocks of tensors, to which several operations come down."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from kernels.descriptors.tensor import DataType, Tensor


class Matrix(Struct, frozen=True):
    """Element (row, column) lies at `at + row * down + column * across` of the tensor."""

    tensor: str
    dtype: DataType
    at: int
    down: int
    across: int
    # Buffers of `int` that say how far each row and column lies from `at`. The strides then only tell which
    # axis is the closer packed. b may have both lists, and c the second.
    row_places: str | None = None
    column_places: str | None = None

    @classmethod
    def of(cls, name: str, tensor: Tensor, down: int, across: int, start: int = 0) -> "Matrix":
        """`down` and `across` are axes of the tensor."""
        return cls(name, tensor.dtype, tensor.start + start, tensor.steps[down], tensor.steps[across])

    def transposed(self) -> "Matrix":
        places = self.column_places, self.row_places
        return Matrix(self.tensor, self.dtype, self.at, self.across, self.down, *places)


class Term(Struct, frozen=True):
    """a[rows, depth] x b[depth, columns]."""

    a: Matrix
    b: Matrix
    depth: int

    def transposed(self) -> "Term":
        return Term(self.b.transposed(), self.a.transposed(), self.depth)


class Product(Struct, frozen=True):
    """c = the sum of the terms + bias. No size is 0. The bias may be c itself."""

    rows: int
    columns: int
    terms: tuple[Term, ...]
    c: Matrix
    bias: Matrix | None = None
    # For each matrix of a batch, four numbers: how far its a, b, bias and c lie from the first one's.
    starts: Sequence[int] = (0, 0, 0, 0)

    @property
    def matrices(self) -> int:
        return len(self.starts) // 4

    @property
    def depth(self) -> int:
        return sum(term.depth for term in self.terms)

    @property
    def sums_integers(self) -> bool:
        return self.terms[0].a.dtype.is_integer

    @property
    def is_listed(self) -> bool:
        return bool(self.terms[0].b.column_places or self.c.column_places)

    def transposed(self) -> "Product":
        starts = list(self.starts)
        starts[0::4], starts[1::4] = starts[1::4], starts[0::4]
        terms = tuple(term.transposed() for term in self.terms)
        bias = self.bias and self.bias.transposed()
        return Product(self.columns, self.rows, terms, self.c.transposed(), bias, starts)

    def lying(self) -> "Product":
        """The same, with no more rows than columns."""
        return self.transposed() if self.rows > self.columns else self

    def stored_by_rows(self) -> "Product":
        """The same, with c's adjacent elements along a row where it has any."""
        return self.transposed() if self.c.down == 1 < self.c.across and not self.is_listed else self

    def folded(self) -> "Product":
        """A batch that shares b, and whose rows follow on evenly, as one tall matrix."""
        if self.matrices == 1 or len(self.terms) > 1:
            return self
        [term], bias = self.terms, self.bias
        a_down, b_step, bias_down, c_down = (step // self.rows for step in self.starts[4:8])
        steps = [down * self.rows for down in (a_down, 0, bias_down, c_down)]
        downs = (term.a.down, bias.down if bias else 0, self.c.down)
        follows = self.rows == 1 or downs == (a_down, bias_down, c_down)
        if b_step or not follows or list(self.starts) != [n * s for n in range(self.matrices) for s in steps]:
            return self
        term, c = replace(term, a=replace(term.a, down=a_down)), replace(self.c, down=c_down)
        bias = bias and replace(bias, down=bias_down)
        return Product(self.matrices * self.rows, self.columns, (term,), c, bias)

    def is_aligned(self, which: int, width: int, *numbers: int) -> bool:
        """Whether `numbers`, and the starts of a (0), b (1) or c (3), are all multiples of `width`."""
        return not any(number % width for number in (*numbers, *self.starts[which::4]))


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)
