"""One LSTM step in two operations, on four-axis tensors (b, f, y, x) as in clDNN."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from msgspec import Struct

from kernels.descriptors.tensor import DataType, Placement, Role, Tensor, Vocabulary, dense_strides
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


class _Step(Struct, frozen=True, kw_only=True):
    storage: Mapping[str, Storage]  # By tensor. An optional tensor is there if it is here.
    batch: int
    hidden_size: int
    directions: int = 1
    direction: int = 0

    def _validate(self, *sizes: int, per_direction: Mapping[str, int]) -> None:
        if min(self.batch, self.hidden_size, *sizes) < 1:
            raise Invalid("every size must be at least 1")
        if not 0 <= self.direction < self.directions <= 2:
            raise Invalid(
                f"there is no direction {self.direction} of {self.directions}; there are at most two"
            )
        for name, size in per_direction.items():
            if size not in (1, self.directions):
                raise Invalid(f"{name} is {size}, and must be 1 or the number of directions")

    def _features(self, **more: bool) -> frozenset[str]:
        has = {
            "batches": self.batch > 1,
            "directions": self.directions > 1,
            "offset": any(storage.offset for storage in self.storage.values()),
            "pitches": any(storage.padding for storage in self.storage.values()),
        }
        return frozenset(feature.replace("_", "-") for feature, present in (has | more).items() if present)

    def _sizes(self) -> dict[str, int | float]:
        return {"batch": self.batch, "H": self.hidden_size, "D": self.directions, "direction": self.direction}

    def layouts(self) -> frozenset[str]:
        return frozenset(storage.layout for storage in self.storage.values())

    def tables(self) -> dict[str, Callable[[], Sequence[int]]]:
        return {}


_SIZES = ("batch", "H", "D", "direction")
_FEATURES = ("batches", "directions", "offset", "pitches")


class LstmGemm(_Step, frozen=True, kw_only=True):
    """output[b, row] = weights[d, row] . input[b] + recurrent[d, row] . hidden[b] + bias[d, row]."""

    name: ClassVar[str] = "lstm_gemm"
    vocabulary: ClassVar[Vocabulary] = Vocabulary(
        tensors=dict.fromkeys(("input", "weights", "hidden", "recurrent", "bias", "output"), AXES),
        sizes=(*_SIZES, "I", "sequence", "input_y", "hidden_y"),
        features=(*_FEATURES, "bias", "hidden", "sequence"),
        layouts=LAYOUTS,
    )

    input_size: int
    sequence: int = 1  # Only the first step is read.
    input_y: int = 1  # Above 1, each direction has its own input. Likewise the next.
    hidden_y: int = 1

    @property
    def flops(self) -> int:
        depth = self.input_size + self.hidden_size * ("hidden" in self.storage)
        return 2 * self.batch * 4 * self.hidden_size * depth

    def validate(self) -> None:
        per_direction = {"the input's y": self.input_y, "the hidden state's y": self.hidden_y}
        self._validate(self.input_size, self.sequence, per_direction=per_direction)
        if ("hidden" in self.storage) != ("recurrent" in self.storage):
            raise Invalid("the hidden state and the recurrent weights come together")

    def tensors(self) -> dict[str, Tensor]:
        rows, directions = 4 * self.hidden_size, self.directions
        shapes = {
            "input": (self.batch, self.sequence, self.input_y, self.input_size),
            "weights": (1, directions, rows, self.input_size),
            "hidden": (self.batch, 1, self.hidden_y, self.hidden_size),
            "recurrent": (1, directions, rows, self.hidden_size),
            "bias": (1, 1, directions, rows),
        }
        inputs = {
            n: self.storage[n].tensor(Role.INPUT, shape) for n, shape in shapes.items() if n in self.storage
        }
        # There is room for every direction, and only the first is written.
        written, allocated = (self.batch, 1, 1, rows), (self.batch, directions, 1, rows)
        return inputs | {"output": self.storage["output"].tensor(Role.OUTPUT, written, allocated)}

    def features(self) -> frozenset[str]:
        return self._features(
            bias="bias" in self.storage, hidden="hidden" in self.storage, sequence=self.sequence > 1
        )

    def sizes(self) -> dict[str, int | float]:
        own = {
            "I": self.input_size,
            "sequence": self.sequence,
            "input_y": self.input_y,
            "hidden_y": self.hidden_y,
        }
        return {**self._sizes(), **own}


class LstmElt(_Step, frozen=True, kw_only=True):
    """From four blocks of H gate values to the new h (at f = 0) and c (at f = 1)."""

    name: ClassVar[str] = "lstm_elt"
    vocabulary: ClassVar[Vocabulary] = Vocabulary(
        tensors=dict.fromkeys(("input", "cell", "output"), AXES),
        sizes=(*_SIZES, "cell_y", "clip", "input_forget", "i_block", "o_block", "f_block", "z_block"),
        features=(*_FEATURES, "cell", "clip", "input-forget", "gate-order"),
        layouts=LAYOUTS,
    )

    cell_y: int = 1
    order: str = GATE_ORDERS[0]
    clip: float = 0.0  # 0 is off.
    input_forget: bool = False

    @property
    def flops(self) -> int:
        return 0  # It has no products to count.

    def validate(self) -> None:
        self._validate(per_direction={"the cell state's y": self.cell_y})
        if self.order not in GATE_ORDERS or not self.clip >= 0:
            raise Invalid(f"the order is one of {', '.join(GATE_ORDERS)}, and the clip is not negative")

    def tensors(self) -> dict[str, Tensor]:
        tensors = {
            "input": self.storage["input"].tensor(Role.INPUT, (self.batch, 1, 1, 4 * self.hidden_size))
        }
        if "cell" in self.storage:
            tensors["cell"] = self.storage["cell"].tensor(
                Role.INPUT, (self.batch, 1, self.cell_y, self.hidden_size)
            )
        return tensors | {
            "output": self.storage["output"].tensor(Role.OUTPUT, (self.batch, 2, 1, self.hidden_size))
        }

    def features(self) -> frozenset[str]:
        reordered = self.order != GATE_ORDERS[0]
        return self._features(
            cell="cell" in self.storage,
            clip=self.clip > 0,
            input_forget=self.input_forget,
            gate_order=reordered,
        )

    def sizes(self) -> dict[str, int | float]:
        blocks = {f"{gate}_block": block for block, gate in enumerate(self.order)}
        own = {"cell_y": self.cell_y, "clip": float(self.clip), "input_forget": int(self.input_forget)}
        return {**self._sizes(), **own, **blocks}
