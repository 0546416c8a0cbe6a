"""Recurrent networks: a matrix product and an elementwise cell for each step."""

from kernels.declaration import ANY_TENSOR, DIFFERENT_TYPES, Kernel
from kernels.descriptors.rnn import Cell, Rnn
from kernels.descriptors.tensor import DataType
from kernels.errors import Unimplemented
from kernels.plan import Plan
from kernels.rnn import backward, forward

# Every step is several launches, and a plan holds them all.
_MAX_CELLS = 200_000


def _plan(rnn: Rnn) -> Plan:
    if rnn.layers * rnn.directions * rnn.steps > _MAX_CELLS:
        raise Unimplemented(f"layers x directions x steps is above {_MAX_CELLS:,}")
    passes = (forward, backward) if rnn.backward else (forward,)
    scratch = {name: tensor for one in passes for name, tensor in one.scratch(rnn).items()}
    tensors = rnn.tensors() | scratch
    return Plan(tuple(launch for one in passes for launch in one.launches(rnn, tensors)), scratch)


KERNELS = (
    Kernel(
        name="rnn_f32",
        operation=Rnn.name,
        types={ANY_TENSOR: frozenset({DataType.F32})},
        features=frozenset({*Cell, "forward", "backward"}),
        plan=_plan,
    ),
    Kernel(
        name="rnn_int8",
        operation=Rnn.name,
        types={ANY_TENSOR: frozenset({DataType.F32, DataType.U8, DataType.S8})},
        features=frozenset({Cell.LSTM, "forward", DIFFERENT_TYPES}),
        priority=lambda _: 10,
        plan=_plan,
    ),
)
