"""One LSTM step in two operations, on four-axis tensors (b, f, y, x) as in clDNN."""

import math
from collections.abc import Iterable, Mapping
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from kernels.descriptors.operation import Operand, Operation, Size, require
from kernels.descriptors.schema import Schema, TensorSpec
from kernels.descriptors.tensor import DataType, Placement, Role, Tensor, dense_strides
from kernels.errors import Invalid

AXES = "bfyx"
LAYOUTS = ("bfyx", "yxfb", "byxf", "fyxb")  # Each lists the axes from the outermost in.
# Where the input, output and forget gates and the candidate z stand among four blocks.
GATE_ORDERS = ("iofz", "ifoz", "izof", "ifzo")


class Storage(Struct, frozen=True):
    """How one tensor is kept."""

    dtype: DataType
    layout: str = LAYOUTS[0]
    offset: int = 0  # Elements ahead of the first.
    padding: int = 0  # Elements added to each axis, which makes the pitches larger than the sizes.

    def tensor(self, role: Role, shape: tuple[int, ...], allocated: tuple[int, ...] | None = None) -> Tensor:
        padded = [size + self.padding for size in allocated or shape]
        strides = dense_strides(padded, [AXES.index(axis) for axis in self.layout])
        placement = Placement(self.offset, strides, self.offset + math.prod(padded))
        return Tensor(role, self.dtype, tuple(AXES), shape, placement)


class _Step(Operation, frozen=True, kw_only=True):
    storage: Mapping[str, Storage]  # By tensor. An optional tensor is there if it is here.
    batch: int
    hidden_size: int
    directions: int = 1
    direction: int = 0

    def _validate(self, *sizes: int, per_direction: Mapping[str, int]) -> None:
        require(min(self.batch, self.hidden_size, *sizes) >= 1, "every size must be at least 1")
        reason = f"there is no direction {self.direction} of {self.directions}; there are at most two"
        require(0 <= self.direction < self.directions <= 2, reason)
        for name, n in per_direction.items():
            require(n in (1, self.directions), f"{name} is {n}, and must be 1 or the number of directions")

    def _inputs(self, **shapes: tuple[int, ...]) -> list[Operand]:
        present = (name for name in shapes if name in self.storage)
        return [Operand(name, self.storage[name].tensor(Role.INPUT, shapes[name])) for name in present]

    def feature_flags(self) -> dict[str, object]:
        return {
            "batches": self.batch > 1,
            "directions": self.directions > 1,
            "offset": any(storage.offset for storage in self.storage.values()),
            "pitches": any(storage.padding for storage in self.storage.values()),
        }

    def with_batch(self, length: int) -> Self | None:
        return replace(self, batch=length)

    def sizes(self) -> dict[str, Size]:
        return {"batch": self.batch, "H": self.hidden_size, "D": self.directions, "direction": self.direction}

    def layouts(self) -> frozenset[str]:
        return frozenset(storage.layout for storage in self.storage.values())


_STEP = Schema(
    sizes={
        "batch H": "Rows of the batch, and the hidden state's size.",
        "D direction": "The number of directions, and the one to compute.",
    },
    features={
        "batches": "batch is above 1.",
        "directions": "D is 2.",
        "offset": "A tensor starts at its offset, and not at the start of its buffer.",
        "pitches": "A tensor's strides are larger than its sizes.",
    },
)


class LstmGemm(_Step, frozen=True, kw_only=True):
    """output[b, row] = weights[d, row] . input[b] + recurrent[d, row] . hidden[b] + bias[d, row]."""

    name = "lstm_gemm"
    schema = Schema(
        tensors={
            "input": TensorSpec("(batch, sequence, input_y, I). Only the first step is read.", AXES),
            "weights": TensorSpec("(1, D, 4 H, I)", AXES),
            "hidden": TensorSpec("(batch, 1, hidden_y, H)", AXES),
            "recurrent": TensorSpec("(1, D, 4 H, H)", AXES),
            "bias": TensorSpec("(1, 1, D, 4 H)", AXES),
            "output": TensorSpec("(batch, 1, 1, 4 H). The buffer has room for D along f.", AXES),
        },
        sizes={
            "I sequence": "As in the shapes.",
            "input_y hidden_y": "1, or D where each direction has its own input or hidden state.",
        },
        features={
            "bias": "There is a bias.",
            "hidden": "There are `hidden` and `recurrent`.",
            "sequence": "sequence is above 1.",
        },
        layouts=LAYOUTS,
        shared=(_STEP,),
    )

    input_size: int
    sequence: int = 1  # Only the first step is read.
    input_y: int = 1  # Above 1, each direction has its own input. Likewise the next.
    hidden_y: int = 1

    @property
    def flops(self) -> int:
        depth = self.input_size + (self.hidden_size if "hidden" in self.storage else 0)
        return 2 * self.batch * 4 * self.hidden_size * depth

    def validate(self) -> None:
        per_direction = {"the input's y": self.input_y, "the hidden state's y": self.hidden_y}
        self._validate(self.input_size, self.sequence, per_direction=per_direction)
        if ("hidden" in self.storage) != ("recurrent" in self.storage):
            raise Invalid("the hidden state and the recurrent weights come together")

    def operands(self) -> Iterable[Operand | None]:
        rows, directions = 4 * self.hidden_size, self.directions
        inputs = self._inputs(
            input=(self.batch, self.sequence, self.input_y, self.input_size),
            weights=(1, directions, rows, self.input_size),
            hidden=(self.batch, 1, self.hidden_y, self.hidden_size),
            recurrent=(1, directions, rows, self.hidden_size),
            bias=(1, 1, directions, rows),
        )
        # There is room for every direction, and only the first is written.
        written, allocated = (self.batch, 1, 1, rows), (self.batch, directions, 1, rows)
        return *inputs, Operand("output", self.storage["output"].tensor(Role.OUTPUT, written, allocated))

    def feature_flags(self) -> dict[str, object]:
        optional = {name: name in self.storage for name in ("bias", "hidden")}
        return {**super().feature_flags(), **optional, "sequence": self.sequence > 1}

    def sizes(self) -> dict[str, Size]:
        per_direction = {"input_y": self.input_y, "hidden_y": self.hidden_y}
        return {**super().sizes(), "I": self.input_size, "sequence": self.sequence, **per_direction}


class LstmElt(_Step, frozen=True, kw_only=True):
    """From four blocks of H gate values to the new h (at f = 0) and c (at f = 1).

    c = logistic(i) * tanh(z) + logistic(f) * cell, and h = logistic(o) * tanh(c).
    """

    name = "lstm_elt"
    schema = Schema(
        tensors={
            "input": TensorSpec("(batch, 1, 1, 4 H)", AXES),
            "cell": TensorSpec("(batch, 1, cell_y, H)", AXES),
            "output": TensorSpec("(batch, 2, 1, H)", AXES),
        },
        sizes={
            "cell_y": "1, or D where each direction has its own cell state.",
            "clip": "i, f and z are clipped to this size ahead of their functions. 0 is no limit.",
            "input_forget": "1 if that feature is on, else 0.",
            "i_block o_block f_block z_block": "Which of the four blocks of the input holds that gate.",
        },
        features={
            "cell": "There is a cell state.",
            "clip": "clip is above 0.",
            "input-forget": "logistic(i) * tanh(z) is multiplied by 1 - f, with f as it comes in.",
            "gate-order": "The blocks are not in the order i, o, f, z.",
        },
        layouts=LAYOUTS,
        shared=(_STEP,),
    )

    cell_y: int = 1
    order: str = GATE_ORDERS[0]
    clip: float = 0.0  # 0 is off.
    input_forget: bool = False

    def validate(self) -> None:
        self._validate(per_direction={"the cell state's y": self.cell_y})
        if self.order not in GATE_ORDERS or not self.clip >= 0:
            raise Invalid(f"the order is one of {', '.join(GATE_ORDERS)}, and the clip is not negative")

    def operands(self) -> Iterable[Operand | None]:
        batch, hidden = self.batch, self.hidden_size
        inputs = self._inputs(input=(batch, 1, 1, 4 * hidden), cell=(batch, 1, self.cell_y, hidden))
        return *inputs, Operand("output", self.storage["output"].tensor(Role.OUTPUT, (batch, 2, 1, hidden)))

    def feature_flags(self) -> dict[str, object]:
        return super().feature_flags() | {
            "cell": "cell" in self.storage,
            "clip": self.clip > 0,
            "input-forget": self.input_forget,
            "gate-order": self.order != GATE_ORDERS[0],
        }

    def sizes(self) -> dict[str, Size]:
        blocks = {f"{gate}_block": block for block, gate in enumerate(self.order)}
        own = {"cell_y": self.cell_y, "clip": float(self.clip), "input_forget": int(self.input_forget)}
        return {**super().sizes(), **own, **blocks}


OPERATIONS = (LstmGemm, LstmElt)
