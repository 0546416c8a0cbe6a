"""The strided matrix product from which other operations are built."""

from typing import Any

from msgspec import Struct

from kernels.planning.plan import Launch, Program

_F32 = Program(("gemm/gemm.cl",))
_INT8 = Program(("gemm/gemm.cl",), ("-DINT8",))
_TILE_ROWS, _TILE_COLUMNS = 4, 16  # As in gemm.cl.


class Block(Struct, frozen=True):
    """A matrix inside a tensor. Offset and strides count elements."""

    tensor: str
    offset: int
    rows: int
    columns: int
    pitch: int
    column_stride: int = 1

    def transposed(self) -> "Block":
        return Block(self.tensor, self.offset, self.columns, self.rows, self.column_stride, self.pitch)

    def take_rows(self, first: int, count: int) -> "Block":
        offset = self.offset + first * self.pitch
        return Block(self.tensor, offset, count, self.columns, self.pitch, self.column_stride)

    def take_columns(self, first: int, count: int) -> "Block":
        return self.transposed().take_rows(first, count).transposed()


def gemm(a: Block, b: Block, c: Block, *, accumulate: bool = False, a_zero: int | None = None) -> Launch:
    """c (+)= a x b. With `a_zero` the types are u8, s8 and s32; without it, f32."""
    assert (a.rows, a.columns, b.columns) == (c.rows, b.rows, c.columns)
    assert b.column_stride == c.column_stride == 1
    tiles = -(-c.rows // _TILE_ROWS) * -(-c.columns // _TILE_COLUMNS)
    return Launch.over(
        tiles,
        _F32 if a_zero is None else _INT8,
        "gemm",
        *(c.rows, c.columns, a.columns),
        *(a.tensor, a.offset, a.pitch, a.column_stride),
        *(b.tensor, b.offset, b.pitch),
        *(c.tensor, c.offset, c.pitch),
        *(a_zero or 0, int(accumulate)),
    )


def parts_of(launch: Launch) -> tuple[Block, Block, Block, bool] | None:
    """What `gemm` was given, if it made this launch for f32: a, b, c, and whether to accumulate."""
    if launch.program is not _F32:
        return None
    fields: tuple[Any, ...] = launch.arguments
    rows, columns, depth, a, a_at, a_pitch, a_step, b, b_at, b_pitch, c, c_at, c_pitch, _, accumulate = fields
    left, right = Block(a, a_at, rows, depth, a_pitch, a_step), Block(b, b_at, depth, columns, b_pitch)
    return left, right, Block(c, c_at, rows, columns, c_pitch), bool(accumulate)
