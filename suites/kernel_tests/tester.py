"""The `t` that a test gets. It records what the test asks for, and nothing runs until the test returns."""

import hashlib
import posixpath
from collections.abc import Collection, Sequence
from functools import cached_property, partial
from typing import Any, Literal, NoReturn

import numpy as np

from kernels.descriptors.tensor import DataType, Role
from kernels.devices import DeviceFacts
from kernels.errors import TestError, Unsupported, unknown
from kernels.planning.arguments import Local, Sampler
from kernels.runtime.device import Device
from suites.execution.room import require_room
from suites.kernel_tests.blocks import BlockFormat
from suites.kernel_tests.expectations import Statement, Tolerance
from suites.kernel_tests.formats import FORMATS
from suites.kernel_tests.launches import UNFINISHED, Call, TestKernel, program_of, require, words_of
from suites.kernel_tests.loading import Unpacked
from suites.kernel_tests.recording import Recording
from suites.kernel_tests.tensors import Part, Storage, TestTensor, Written, whole_number
from suites.kernel_tests.written_blocks import WrittenBlocks
from suites.tracing.assumptions import MATH, NATIVE, SUMS, Assumptions
from suites.tracing.numbers import number
from suites.tracing.traced import Traced, recorded

_ADDRESSING, _FILTERS = ("none", "clamp", "clamp_to_edge", "repeat", "mirrored_repeat"), ("nearest", "linear")
# numpy's default types say nothing of what a kernel takes.
_TYPE_OF_DATA = {"float64": "f32", "int64": "i32"}


class Tester:
    """Each test takes one as its first argument. See docs/reference/kernel-tests.md."""

    def __init__(self, recording: Recording, device: Device, files: Unpacked, path: str) -> None:
        self._recording, self._device, self._files = recording, device, files
        self._folder = posixpath.dirname(path)

    @property
    def device(self) -> DeviceFacts:
        self._recording.reads_device = True
        return self._device.facts

    @cached_property
    def rng(self) -> np.random.Generator:
        """Random numbers that depend only on the case, for data that the test makes itself."""
        return np.random.default_rng(int.from_bytes(hashlib.sha256(self._recording.seed.encode()).digest()))

    def skip(self, reason: str) -> NoReturn:
        """End the case as `unsupported`."""
        raise Unsupported(str(reason))

    def input(
        self,
        *shape: Any,
        dtype: Any = None,
        within: tuple[float, float] | None = None,
        view: int = 0,
        image: str | None = None,
        data: Any = None,
    ) -> TestTensor:
        """A tensor that kernels only read. Its type is f32, unless `dtype` or `data` has another."""
        return self._new(Role.INPUT, shape, dtype, view, image, within, data)

    def output(self, *shape: Any, dtype: Any = "f32", view: int = 0, image: str | None = None) -> TestTensor:
        """A tensor of which the kernels must write every element."""
        return self._new(Role.OUTPUT, shape, dtype, view, image)

    def inout(
        self,
        *shape: Any,
        dtype: Any = None,
        within: tuple[float, float] | None = None,
        view: int = 0,
        image: str | None = None,
        data: Any = None,
    ) -> TestTensor:
        """A tensor that kernels change. In an expression it stands for its values before the launches."""
        return self._new(Role.ACCUMULATOR, shape, dtype, view, image, within, data)

    def scratch(self, size: int, /) -> TestTensor:
        """So many bytes of global memory, whose content is not checked."""
        return self._new(Role.SCRATCH, (whole_number(size, "a size in bytes"),), "u8", 0, None)

    def local(self, size: int, /) -> Local:
        """So many bytes of `__local` memory."""
        if not (count := whole_number(size, "a size in bytes")):
            raise TestError("OpenCL takes no local memory of 0 bytes")
        return Local(count)

    def sampler(
        self, normalized: bool = False, addressing: str = "clamp", filter: str = "nearest"
    ) -> Sampler:
        _check_choice("addressing", addressing, _ADDRESSING)
        _check_choice("filter", filter, _FILTERS)
        return Sampler(bool(normalized), addressing, filter)

    def constant(self, values: Any, /) -> Traced:
        """A bare array as a traced one, so that what the kernel computes from it gets its bounds too."""
        return recorded(self._recording.trace, number, np.asarray(values))  # type: ignore[no-any-return]

    def work(self, flops: float = 0, bytes: float | None = None) -> None:
        """State the work of all launches, for perf mode. By default each tensor's bytes count once."""
        self._recording.flops = whole_number(int(flops), "flops")
        self._recording.traffic = None if bytes is None else whole_number(int(bytes), "bytes")

    def kernel(
        self,
        name: str | Sequence[str],
        options: str | Sequence[str] = "",
        needs: str | Collection[str] = (),
        subgroup_size: int | None = None,
    ) -> TestKernel:
        """The kernel FILE:ENTRY. In a list, the files before it are compiled ahead of its own."""
        *before, last = [name] if isinstance(name, str) else name
        file, _, entry = str(last).rpartition(":")
        if not (file and entry.isidentifier()):
            raise TestError(f'a kernel is named "FILE:ENTRY", such as "norm.cl:rms_norm", and not {last!r}')
        program = program_of(
            self._files.folder.pack,
            self._folder,
            [self._files.relative(each, self._folder) for each in (*before, file)],
            options,
        )
        require(self._device, needs, subgroup_size)
        return TestKernel(program, entry, subgroup_size, self._device, self._files.place, self._launch)

    def expect(
        self,
        tensor: Traced,
        expression: Any,
        *,
        sums: Literal["f32", "f16", "matrix"] | None = None,
        math: Literal["f32", "native", "f16"] | None = None,
        native: str | Collection[str] = (),
        nan: bool = False,
        rtol: float | None = None,
        atol: float | None = None,
    ) -> None:
        """State what a tensor, or a part of it, holds after the last launch."""
        if isinstance(tensor, WrittenBlocks):
            raise tensor.needs_fields()
        if not isinstance(part := tensor.whole if isinstance(tensor, Written) else tensor, Part):
            raise TestError(
                "t.expect takes an output or an inout first, or a part of one, and then its expression"
            )
        own = "f64" if part.tensor.stored.dtype is DataType.F64 else "f32"
        _check_choice("sums", sums or own, (*SUMS, own))
        _check_choice("math", math or own, (*MATH, own))
        for function in (functions := tuple(words_of(native))):
            _check_choice("native", function, NATIVE)
        assumptions = Assumptions(sums or own, math or own, functions)
        tolerance = Tolerance.of(rtol, atol)
        fitted = _in_shape(self._traced(expression, tolerance), part.shape)
        statement = Statement(
            part.places, fitted.step, assumptions, tolerance, self._files.place(), bool(nan)
        )
        self._recording.expectations[part.tensor.step].add(statement)
        self._recording.name_after(self._files.variables())

    def _traced(self, expression: Any, tolerance: Tolerance | None) -> Traced:
        if expression is ...:
            raise TestError(UNFINISHED)
        advice = "use functions that can be traced, or give rtol or atol"
        is_bare = not isinstance(expression, Traced)
        traced: Traced = self.constant(expression) if is_bare else expression
        _ = traced.current  # An output has none until it is covered.
        if traced.step.untraced and not tolerance:
            raise TestError(f"clfarm cannot trace a bound through {traced.step.untraced}; {advice}")
        if is_bare and traced.step.has_table and not tolerance:
            raise TestError(
                f"this is a bare array, and no expression of the test's tensors, so it has no bound; {advice}"
            )
        return traced

    def _new(
        self,
        role: Role,
        shape: Sequence[Any],
        dtype: Any,
        view: int,
        image: str | None,
        within: Any = None,
        data: Any = None,
    ) -> TestTensor:
        shape = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple | list) else shape
        if any(size is ... for size in shape) or dtype is ...:
            raise TestError(UNFINISHED)
        if data is not None:
            data = np.asarray(data)
            dtype = _TYPE_OF_DATA.get(data.dtype.name, data.dtype) if dtype is None else dtype
            shape = shape or _shape_of(data, dtype)
        storage = Storage(shape, "f32" if dtype is None else dtype, view, image, self._recording.next_seed)
        require(self._device, ["images"] * bool(image) + ["fp64"] * (storage.dtype is DataType.F64))
        require_room({"a tensor": storage.tensor(role)}, self._device.facts)
        return self._recording.add(role, storage, within, data)

    def _launch(self, call: Call) -> None:
        self._recording.calls.append(call)
        self._recording.name_after(self._files.variables())


def _check_choice(keyword: str, given: Any, choices: Collection[str]) -> None:
    if given not in choices:
        raise TestError(f"{keyword}: {unknown('value', str(given), dict.fromkeys(choices))}")


def _shape_of(data: Any, dtype: Any) -> tuple[int, ...]:
    """The data of a block format are its bytes."""
    if not (form := dtype if isinstance(dtype, BlockFormat) else FORMATS.get(str(dtype))):
        return tuple(data.shape)
    if data.dtype != np.uint8 or not data.ndim or data.shape[-1] % form.layout.itemsize:
        raise TestError(f"the data of {form} are bytes, as uint8, in blocks of {form.layout.itemsize}")
    return *data.shape[:-1], data.shape[-1] // form.layout.itemsize * form.count


def _in_shape(x: Traced, shape: tuple[int, ...]) -> Traced:
    """Axes of size 1 do not count, and otherwise numpy's rules of broadcasting hold."""
    if [size for size in x.shape if size != 1] == [size for size in shape if size != 1]:
        return x if x.shape == shape else x.reshape(shape)
    try:
        return x.rearranged(partial(np.broadcast_to, shape=shape))
    except ValueError:
        raise TestError(f"the tensor has the shape {shape}, and the expression {x.shape}") from None
