"""Recurrent networks: a matrix product and an elementwise cell for each step."""

from kernels.descriptors.rnn import Cell, Rnn
from kernels.descriptors.tensor import DataType
from kernels.errors import Unimplemented
from kernels.planning.kernel import ANY_TENSOR, DIFFERENT_TYPES, Kernel
from kernels.planning.plan import Plan
from kernels.rnn import backward, forward
from kernels.rnn.network import Network

# Every step is several launches, and a plan holds them all.
_MAX_CELLS = 200_000

_FORWARD = frozenset({*Cell, "forward", "peephole", "projection", "attention", "linear", "strides"})


def _plan(rnn: Rnn) -> Plan:
    if rnn.layers * rnn.directions * rnn.steps > _MAX_CELLS:
        raise Unimplemented(f"layers x directions x steps is above {_MAX_CELLS:,}")
    network = Network(rnn)
    passes = (forward, backward) if rnn.backward else (forward,)
    return network.plan(launch for one in passes for launch in one.launches(network))


def _types(*data: DataType) -> dict[str, frozenset[DataType]]:
    return {"src_layer": frozenset(data), ANY_TENSOR: frozenset({*data, DataType.F32})}


def _unless_lstm(rnn: Rnn) -> str | None:
    is_f32 = rnn.tensors()["src_layer"].dtype is DataType.F32
    return "takes f32 only in an LSTM" if is_f32 and rnn.cell is not Cell.LSTM else None


KERNELS = (
    Kernel(
        name="rnn_f32",
        operation=Rnn.name,
        types=_types(DataType.F32),
        features=_FORWARD | {"backward"},
        plan=_plan,
    ),
    Kernel(
        name="rnn_int8",
        operation=Rnn.name,
        types=_types(DataType.U8, DataType.S8, DataType.F32),
        objection=_unless_lstm,
        features=_FORWARD | {DIFFERENT_TYPES},
        priority=lambda _: 10,
        plan=_plan,
    ),
    Kernel(
        name="rnn_half",
        operation=Rnn.name,
        types=_types(DataType.F16, DataType.BF16),
        features=_FORWARD | {"backward", DIFFERENT_TYPES},
        priority=lambda _: 10,
        plan=_plan,
    ),
)
