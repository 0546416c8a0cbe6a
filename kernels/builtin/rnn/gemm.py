"""The strided matrix product of a recurrent network's steps."""

import math

from msgspec import Struct

from kernels.planning.plan import Launch, Program

_F32 = Program(("builtin/rnn/gemm.cl",))
_INT8 = Program(("builtin/rnn/gemm.cl",), ("-DINT8",))
_TILE_ROWS, _TILE_COLUMNS = 4, 16  # As in gemm.cl.


class Submatrix(Struct, frozen=True):
    """A matrix inside a tensor. Offset and strides count elements."""

    tensor: str
    offset: int
    rows: int
    columns: int
    pitch: int
    column_stride: int = 1

    def transposed(self) -> "Submatrix":
        return Submatrix(self.tensor, self.offset, self.columns, self.rows, self.column_stride, self.pitch)

    def take_rows(self, first: int, count: int) -> "Submatrix":
        offset = self.offset + first * self.pitch
        return Submatrix(self.tensor, offset, count, self.columns, self.pitch, self.column_stride)

    def take_columns(self, first: int, count: int) -> "Submatrix":
        return self.transposed().take_rows(first, count).transposed()


class Gemm(Struct, frozen=True):
    """c (+)= a x b. With `a_zero` the types are u8, s8 and s32; without it, f32."""

    a: Submatrix
    b: Submatrix
    c: Submatrix
    accumulate: bool = False
    a_zero: int | None = None

    def launch(self) -> Launch:
        a, b, c = self.a, self.b, self.c
        assert (a.rows, a.columns, b.columns) == (c.rows, b.rows, c.columns)
        assert b.column_stride == c.column_stride == 1
        tiles = -(-c.rows // _TILE_ROWS) * -(-c.columns // _TILE_COLUMNS)
        factors = (a.tensor, a.offset, a.pitch, a.column_stride, b.tensor, b.offset, b.pitch)
        result = (c.tensor, c.offset, c.pitch, self.a_zero or 0, int(self.accumulate))
        program = _F32 if self.a_zero is None else _INT8
        sizes = (c.rows, c.columns, a.columns)
        return Launch.over(tiles, program, "gemm", *sizes, *factors, *result, flops=2 * math.prod(sizes))


Step = Launch | Gemm  # Each kernel has its own way to launch a product.
