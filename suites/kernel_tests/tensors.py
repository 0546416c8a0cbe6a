"""The tensors of a test. Each is an argument for its kernels, and a traced array for its expressions."""

import math
import operator
from collections.abc import Callable, Sequence, Set
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.tensor import DataType, Placement, Role, Tensor, dense_strides
from kernels.errors import TestError, unknown
from kernels.planning.arguments import ImageOf
from kernels.runtime.replay import CHANNEL_TYPES
from suites.checking.approx import Approx
from suites.checking.hard_data import confined, hardened, sets_of_type
from suites.checking.random_data import RandomStream
from suites.checking.storage import as_loaded
from suites.kernel_tests import data
from suites.kernel_tests.blocks import BlockFormat
from suites.kernel_tests.formats import FORMATS
from suites.model.data_sets import HardSet
from suites.tracing import movement
from suites.tracing.graph import Step, Trace
from suites.tracing.numbers import exactly
from suites.tracing.traced import Traced

Places = NDArray[np.int64]  # Of elements, as indices into the flattened tensor.
EXACT_SET = -1  # The number of the data set of 1 and -1. The random ones count from 0.
_IMAGE_ORDERS = ("r", "rg", "rgba")


class NamedSize(int):
    """The value of a test's parameter. An axis of that size takes the parameter's name."""

    name: str


class Storage:
    """How a tensor lies in its buffer."""

    def __init__(self, shape: Sequence[Any], dtype: Any, view: int, image: str | None, seed: str) -> None:
        self.shape = tuple(whole_number(size, "each size of a shape") for size in shape)
        names = [getattr(size, "name", None) for size in shape]
        self._axes = tuple(n if n and names.count(n) == 1 else f"D{i}" for i, n in enumerate(names))
        self.format = dtype if isinstance(dtype, BlockFormat) else FORMATS.get(str(dtype))
        self.dtype = DataType.U8 if self.format else data.storage_type(dtype, FORMATS)
        self.stored_shape, self.itemsize = self.shape or (1,), self.dtype.size
        if self.format:
            if not self.shape or self.shape[-1] % self.format.count:
                count = self.format.count
                raise TestError(
                    f"the last axis of {self.format} takes multiples of {count}; use Size(step={count})"
                )
            self.itemsize = self.format.layout.itemsize
            self.stored_shape = (*self.shape[:-1], self.shape[-1] // self.format.count * self.itemsize)
        self.placement = self._placed(whole_number(view, "view"), RandomStream(f"{seed} view", 0))
        self.image = image and self._checked_order(image)

    def _placed(self, view: int, stream: RandomStream) -> Placement | None:
        if not view:
            return None
        unit = (
            math.lcm(view, self.format.layout.alignment if self.format else self.dtype.size)
            // self.dtype.size
        )
        offset, padding = (
            stream.integers((2,), 1, 7) | (1, 0)
        ).tolist()  # No better aligned than it must be.
        *outer, row = self.stored_shape
        padded = (*outer, (-(-row // unit) + padding) * unit if outer else row)
        return Placement(offset * unit, dense_strides(padded), offset * unit + math.prod(padded))

    def _checked_order(self, image: str) -> str:
        if (order := str(image).lower()) not in _IMAGE_ORDERS:
            raise TestError(unknown("image order", order, _IMAGE_ORDERS))
        if not 2 <= len(self.shape) <= 4 or self.shape[-1] != len(order) or not all(self.shape):
            shapes = ", ".join(
                f"({axes}, {len(order)})" for axes in ("width", "height, width", "depth, height, width")
            )
            raise TestError(f"an {order} image has one of the shapes {shapes}, and this one is {self.shape}")
        if self.placement or self.format or self.dtype not in CHANNEL_TYPES:
            raise TestError(f"an image is no view, and has one of the types {', '.join(CHANNEL_TYPES)}")
        return order

    def tensor(self, role: Role) -> Tensor:
        return Tensor(role, self.dtype, self._axes or ("element",), self.stored_shape, self.placement)


def whole_number(given: Any, what: str) -> int:
    try:
        if (number := int(operator.index(given))) >= 0:
            return number
    except TypeError:
        pass
    hint = "; // divides without a fraction" if isinstance(given, float) else ""
    raise TestError(f"{what} must be a whole number from 0 up, and is {given!r}{hint}")


class Part(Traced):
    """Some or all of a tensor's elements, in any arrangement. `t.expect` takes it."""

    def __init__(self, tensor: "TestTensor", places: Places) -> None:
        step = Step(partial(movement.rearranged, lambda array: array.reshape(-1)[places]), (tensor.step,))
        super().__init__(tensor.trace, step, None, tensor.dtype)
        self.tensor, self.places, self._is_view = tensor, places, True

    @property
    def shape(self) -> tuple[int, ...]:
        return self.places.shape

    @property
    def current(self) -> Approx:
        if self._current is None:
            assert self.step.function
            self._current = self.step.function(self.tensor.current)
        return self._current

    def rearranged(self, function: Callable[[NDArray[Any]], Any]) -> Traced:
        return Part(self.tensor, np.asarray(function(self.places)))

    def __getitem__(self, index: Any) -> Traced:
        """A kernel may store where an input's integers say."""
        parts = index if isinstance(index, tuple) else (index,)
        return super().__getitem__(tuple(np.asarray(p) if isinstance(p, Traced) else p for p in parts))


class TestTensor(Traced):
    """What `t.input` returns."""

    def __init__(
        self, trace: Trace, role: Role, storage: Storage, seed: str, within: Any, given: Any
    ) -> None:
        super().__init__(trace, Step(), None, np.float32 if storage.format else storage.dtype.numpy_name)
        self.role, self.storage, self.stored, self._seed = role, storage, storage.tensor(role), seed
        self.name, self.place = "", trace.place()  # It is named after the test's variable, or a parameter.
        if within is not None and (storage.format or given is not None):
            raise TestError("within goes neither with data nor with a block format")
        self._within = None if within is None else data.checked_domain(within, storage.dtype)
        self.domain = None if within is None else (float(within[0]), float(within[1]))
        self._given = (
            None if given is None else data.given(given, storage.dtype).reshape(storage.stored_shape)
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.storage.shape

    @property
    def itemsize(self) -> int:
        """The bytes of an element, or of a block."""
        return self.storage.itemsize

    @property
    def offset(self) -> int:
        """Of its first element from its pointer, in bytes."""
        return self.stored.start * self.stored.dtype.size

    @property
    def strides(self) -> tuple[int, ...]:
        """In bytes. For a block format, the last is that from one block to the next."""
        outer = (stride * self.stored.dtype.size for stride in self.stored.strides[:-1])
        return (*outer, self.itemsize)[: self.ndim]

    @property
    def nbytes(self) -> int:
        return self.stored.elements * self.stored.dtype.size

    @property
    def current(self) -> Approx:
        if self._current is None:
            self._current = self.content(self.values(0))
        return self._current

    def values(self, data_set: int) -> NDArray[Any]:
        """What its buffer holds before the launches."""
        if self._given is not None:
            return self._given
        stream, storage = RandomStream(self._seed, data_set), self.storage
        if storage.format:
            return storage.format.random(stream, self.size // storage.format.count).reshape(
                storage.stored_shape
            )
        arguments = stream, storage.stored_shape, storage.dtype, self._within
        exact = data.ones(*arguments) if data_set == EXACT_SET else None
        return data.drawn(*arguments) if exact is None else exact

    @property
    def hard_sets(self) -> Set[HardSet]:
        """Those that can change it."""
        if self._given is not None or not self.size:
            return set()
        return {HardSet.ENDS} if self.storage.format else sets_of_type(self.storage.dtype)

    def hard_values(self, hard_set: HardSet, has_rows: bool) -> NDArray[Any]:
        usual, storage, stream = self.values(0), self.storage, RandomStream(f"{self._seed} {hard_set}", 0)
        if storage.format:
            return storage.format.at_ends(stream, self.shape).reshape(usual.shape)
        values = hardened(hard_set, usual, storage.dtype, [usual.ndim - 1] if has_rows else [], stream)
        return confined(values, storage.dtype, self.domain) if self.domain else values

    def content(self, values: NDArray[Any], is_strict: bool = False) -> Approx:
        """The numbers that a buffer's values stand for."""
        if self.storage.format:
            return as_loaded(self.storage.format.content(values), DataType.F32)
        if (dtype := self.storage.dtype).is_integer:
            integers = values.astype(bool if dtype is DataType.BOOL else dtype.numpy_name)
            return exactly(integers.reshape(self.shape), is_strict)
        return as_loaded(exactly(values.reshape(self.shape), is_strict), dtype)

    def argument(self) -> str | ImageOf:
        if not self.storage.image:
            return self.name
        return ImageOf(self.name, self.storage.image, self.storage.dtype, self.shape[-2::-1])


class Written(TestTensor):
    """What `t.output` and `t.inout` return."""

    after_expect: Callable[[], Approx]  # What an output stands for in a later expression.

    @cached_property
    def whole(self) -> Part:
        return Part(self, np.arange(self.size).reshape(self.shape))

    @property
    def current(self) -> Approx:
        if self._current is None and self.role is Role.OUTPUT:
            self._current = self.after_expect()
        return super().current

    def rearranged(self, function: Callable[[NDArray[Any]], Any]) -> Traced:
        return self.whole.rearranged(function)

    def __getitem__(self, index: Any) -> Traced:
        return self.whole[index]
