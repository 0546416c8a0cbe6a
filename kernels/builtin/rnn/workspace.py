"""The buffers of a plan: the problem's own, and plain copies of those that gemm or a cell cannot take."""

import math
from collections.abc import Iterable, Iterator

from kernels.builtin.rnn.gemm import Gemm, Step, Submatrix
from kernels.builtin.steps.builder import PlanBuilder
from kernels.descriptors.operation import Operand
from kernels.descriptors.rnn import Rnn
from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.planning.arguments import Argument
from kernels.planning.plan import Launch, Plan, Program, number_of

_FILES = ("rnn.h", "forward.cl", "backward.cl", "transfer.cl")
PROGRAM = Program(("include/codec.h", *(f"builtin/rnn/{file}" for file in _FILES)))

_OPERAND = "operand"


class Workspace:
    def __init__(self, rnn: Rnn) -> None:
        self.rnn, self.tensors = rnn, dict(rnn.tensors)
        self._scratch: dict[str, Tensor] = {}
        q = rnn.quantization
        self.codec: tuple[Argument, ...] = (q.scale, q.zero, number_of(q.rounding)) if q else (1.0, 0, 0)
        self._left, right = (DataType.U8, DataType.S8) if q else (DataType.F32, DataType.F32)
        wanted = {
            "src_layer": rnn.data_type,
            "dst_layer": self.tensors["dst_layer"].dtype,
            **dict.fromkeys(("weights_layer", "weights_iter"), right),
            **dict.fromkeys(("bias", "attention", "diff_src_layer", "diff_dst_layer"), DataType.F32),
            **dict.fromkeys(("diff_weights_layer", "diff_weights_iter"), DataType.F32),
        }
        self._copies: dict[str, str] = {}
        for name, dtype in wanted.items():
            if (tensor := self.tensors.get(name)) and not (tensor.is_dense and tensor.dtype is dtype):
                self._copies[name] = f"plain_{name}"
                self.add(f"plain_{name}", dtype, **dict(zip(tensor.axes, tensor.shape, strict=True)))

    def add(self, name: str, dtype: DataType, **axes: int) -> None:
        self.tensors[name] = self._scratch[name] = Tensor.of(Role.SCRATCH, dtype, **axes)

    def buffer(self, name: str) -> str | None:
        """Where kernels find a tensor. A null pointer if the problem has none."""
        return self._copies.get(name, name) if name in self.tensors else None

    def type_of(self, name: str) -> int:
        return number_of(self.tensors[name].dtype)

    def matrix(self, name: str, *index: int, column_axes: int = 1) -> Submatrix:
        """The part of a tensor under `index`. Its last axes are the columns, and the others the rows."""
        name = self._copies.get(name, name)
        tensor = self.tensors[name]
        columns = math.prod(tensor.shape[-column_axes:])
        rows = math.prod(tensor.shape[len(index) : -column_axes])
        pitch = columns if tensor.is_dense else tensor.strides[-2]  # Only a state can be padded.
        return Submatrix(name, tensor.offset(*index), rows, columns, pitch)

    def plan(self, passes: Iterable[Launch]) -> Plan:
        """The passes, between the launches that make the copies and those that put results back."""
        builder, widening, launches = PlanBuilder(), [], tuple(passes)
        pairs = [[Operand(name, self.tensors[name]) for name in pair] for pair in self._copies.items()]
        for given, copy in pairs:
            if given.tensor.is_dense:
                sides = (Submatrix(side.name, 0, 1, side.elements, 0) for side in (given, copy))
                widening.append(self.transfer(*sides))
            elif given.tensor.role is not Role.OUTPUT:
                builder.store(builder.read(given), copy)
        entering = len(builder.plan().launches)
        for given, copy in pairs:
            if given.tensor.role is not Role.INPUT:
                builder.store(builder.read(copy), given)
        edges = builder.plan()
        launches = (*widening, *edges.launches[:entering], *launches, *edges.launches[entering:])
        return Plan(launches, self._scratch | edges.scratch, edges.tables)

    def transfer(self, src: Submatrix, dst: Submatrix, twin: Submatrix | None = None) -> Launch:
        source = (src.tensor, self.type_of(src.tensor), src.offset, twin.offset if twin else -1)
        target = (dst.tensor, self.type_of(dst.tensor), dst.offset, dst.pitch)
        arguments = (dst.rows, dst.columns, *source, src.pitch, src.column_stride, *target, *self.codec)
        return Launch.over(dst.rows * dst.columns, PROGRAM, "transfer", *arguments)

    def product(self, a: Submatrix, b: Submatrix, c: Submatrix, accumulate: bool = False) -> Iterator[Step]:
        """c (+)= a x b, where a is stored as h is."""
        q = self.rnn.quantization
        zero = q.zero + (128 if q.data is DataType.S8 else 0) if q else None
        if self.tensors[a.tensor].dtype is not self._left:
            room = self.tensors[_OPERAND].elements if _OPERAND in self.tensors else 0
            self.add(_OPERAND, self._left, element=max(room, a.rows * a.columns))
            operand = Submatrix(_OPERAND, 0, a.rows, a.columns, a.columns)
            yield self.transfer(a, operand)
            a = operand
        yield Gemm(a, b, c, accumulate=accumulate, a_zero=zero)
