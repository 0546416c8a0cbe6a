"""Random elements that the host and a device make alike. docs/design/speed.md defines them."""

from msgspec import Struct

ALWAYS = 1 << 16


class RandomCodes(Struct, frozen=True):
    """An element's bits depend only on these fields and on its place in the buffer.

    They are `low + step * n` for some n below `count`, and have the bit `sign` half of the time.
    """

    key: tuple[int, int]  # Of 32 bits each.
    low: int
    count: int
    step: int = 1
    sign: int = 0
    kept: int = ALWAYS  # Of `ALWAYS` elements so many are drawn, and the others have the bits `rest`.
    rest: int = 0
