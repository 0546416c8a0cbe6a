"""A tensor of blocks that kernels write.

Each field has a type and bounds of its own, and so is a tensor of its own. They are packed into the blocks
before the test's launches, and taken out again afterwards.
"""

import math
from collections.abc import Iterator
from typing import Any, NoReturn

from kernels.errors import TestError
from kernels.planning.plan import Launch, Program
from suites.kernel_tests.tensors import TestTensor, Written

_COPYING = Program(("runtime/block_fields.cl",))


class WrittenBlocks(TestTensor):
    """What `t.output` and `t.inout` return for a block format. Its fields are its attributes."""

    fields: dict[str, Written]

    def __getattr__(self, name: str) -> Any:
        return self.fields[name] if name in vars(self).get("fields", ()) else super().__getattr__(name)

    @property
    def current(self) -> NoReturn:
        raise self.needs_fields()

    def needs_fields(self) -> TestError:
        names = ", ".join(f".{name}" for name in self.fields)
        return TestError(f"a kernel writes these blocks, so use and expect their fields: {names}")

    def copies(self, into_blocks: bool) -> Iterator[Launch]:
        assert self.storage.format
        layout, (*outer, row) = self.storage.format.layout, self.stored.shape
        row_stride = self.stored.strides[-2] if outer else 0
        for name, field in self.fields.items():
            assert layout.fields
            dtype, offset = layout.fields[name][:2]
            size = dtype.itemsize, row // layout.itemsize, math.prod(outer)
            arguments = (
                self.name,
                self.offset + offset,
                layout.itemsize,
                row_stride,
                field.name,
                int(into_blocks),
            )
            yield Launch(_COPYING, "copy_field", size, None, arguments, is_timed=False)
