"""A stack of recurrent layers, with the workspace through which every step can be checked."""

from enum import StrEnum
from typing import ClassVar

from msgspec import Struct

from kernels.descriptors.tensor import DataType, Role, Rounding, Tensor
from kernels.errors import Invalid


class Cell(StrEnum):
    VANILLA = "vanilla"
    LSTM = "lstm"  # Gates i, f, g, o.
    GRU = "gru"  # Gates u, r, candidate. The reset comes before the recurrent product.
    LBR_GRU = "lbr_gru"  # Linear before reset: the reset comes after it, and after a fourth bias.


class Activation(StrEnum):
    """Of the vanilla cell. rnn.h numbers the members in this order."""

    RELU = "relu"
    TANH = "tanh"
    LOGISTIC = "logistic"


class Direction(StrEnum):
    LEFT_TO_RIGHT = "left2right"
    RIGHT_TO_LEFT = "right2left"
    CONCAT = "concat"
    SUM = "sum"


class Quantization(Struct, frozen=True):
    """int8 inference. Data is stored as u8, q = scale * x + zero, and weights as s8."""

    scale: float
    zero: int
    rounding: Rounding
    weight_scale: float
    per_channel: bool  # Column j of n has weight_scale * (1 + j / n).
    src_iter: DataType
    dst_iter: DataType
    dst_layer: DataType


class Rnn(Struct, frozen=True, kw_only=True):
    """Each direction is its own stack of layers; the two meet once, above the top layer."""

    name: ClassVar[str] = "rnn"

    cell: Cell
    layers: int
    steps: int
    batch: int
    input_width: int  # slc
    state_width: int  # sic
    hidden: int
    direction: Direction = Direction.LEFT_TO_RIGHT
    activation: Activation = Activation.TANH
    relu_slope: float = 0.0
    backward: bool = False
    accumulate: bool = True  # Weight and bias gradients are added to what their buffers hold.
    quantization: Quantization | None = None

    @property
    def directions(self) -> int:
        return 2 if self.direction in (Direction.CONCAT, Direction.SUM) else 1

    @property
    def gates(self) -> int:
        return {Cell.VANILLA: 1, Cell.LSTM: 4, Cell.GRU: 3, Cell.LBR_GRU: 3}[self.cell]

    @property
    def flops(self) -> int:
        """As benchdnn counts the products, but a backward case here is timed with its forward pass."""
        cells = self.layers * self.directions * self.steps
        forward = 2 * self.gates * self.hidden * self.batch * (self.input_width + self.state_width) * cells
        return forward * 3 if self.backward else forward

    def validate(self) -> None:
        hidden, slc, sic = self.hidden, self.input_width, self.state_width
        if min(self.layers, self.steps, self.batch, slc, sic, hidden) < 1:
            raise Invalid("every size must be at least 1")
        if self.layers > 1 and slc != hidden:
            raise Invalid(
                f"a layer reads the one below, so slc ({slc}) must equal the hidden width ({hidden})"
            )
        if self.steps > 1 and sic != hidden:
            raise Invalid(
                f"a step reads the one before, so sic ({sic}) must equal the hidden width ({hidden})"
            )
        if self.cell is Cell.GRU and sic != hidden:
            raise Invalid(f"a GRU gates its state, so sic ({sic}) must equal the hidden width ({hidden})")
        if self.cell is Cell.LBR_GRU and sic < hidden:
            raise Invalid(f"a GRU keeps its state, so sic ({sic}) must reach the hidden width ({hidden})")

    def features(self) -> frozenset[str]:
        return frozenset({self.cell.value, "backward" if self.backward else "forward"})

    def tensors(self) -> dict[str, Tensor]:
        return self._forward_tensors() | (self._backward_tensors() if self.backward else {})

    def _per_stack(self, role: Role, dtype: DataType, **axes: int) -> Tensor:
        return Tensor.of(role, dtype, layer=self.layers, direction=self.directions, **axes)

    def _per_step(self, dtype: DataType = DataType.F32, **axes: int) -> Tensor:
        """Part of the workspace. Steps are stored by time, whichever way they run."""
        return self._per_stack(Role.OUTPUT, dtype, time=self.steps, batch=self.batch, **axes)

    def _state(self, role: Role, dtype: DataType, width: int) -> Tensor:
        return self._per_stack(role, dtype, batch=self.batch, channel=width)

    def _sequence(self, role: Role, dtype: DataType, width: int) -> Tensor:
        return Tensor.of(role, dtype, time=self.steps, batch=self.batch, channel=width)

    def _parameters(self, prefix: str, role: Role, weights: DataType) -> dict[str, Tensor]:
        columns = {"gate": self.gates, "channel": self.hidden}
        biases = self.gates + (self.cell is Cell.LBR_GRU)
        return {
            f"{prefix}weights_layer": self._per_stack(role, weights, row=self.input_width, **columns),
            f"{prefix}weights_iter": self._per_stack(role, weights, row=self.state_width, **columns),
            f"{prefix}bias": self._per_stack(role, DataType.F32, gate=biases, channel=self.hidden),
        }

    @property
    def _output_width(self) -> int:
        return 2 * self.hidden if self.direction is Direction.CONCAT else self.hidden

    def _forward_tensors(self) -> dict[str, Tensor]:
        f32, hidden, q = DataType.F32, self.hidden, self.quantization
        data, weights = (DataType.U8, DataType.S8) if q else (f32, f32)
        src_iter, dst_iter, dst_layer = (q.src_iter, q.dst_iter, q.dst_layer) if q else (f32, f32, f32)
        tensors = {
            "src_layer": self._sequence(Role.INPUT, data, self.input_width),
            "src_iter": self._state(Role.INPUT, src_iter, self.state_width),
            **self._parameters("", Role.INPUT, weights),
            "h": self._per_step(data, channel=hidden),
            "dst_layer": self._sequence(Role.OUTPUT, dst_layer, self._output_width),
            "dst_iter": self._state(Role.OUTPUT, dst_iter, hidden),
        }
        if self.cell is not Cell.VANILLA:
            tensors["gates"] = self._per_step(gate=self.gates, channel=hidden)  # After their functions.
        if self.cell is Cell.LSTM:
            tensors["src_iter_c"] = self._state(Role.INPUT, src_iter, hidden)
            tensors["c"] = self._per_step(channel=hidden)
            tensors["dst_iter_c"] = self._state(Role.OUTPUT, dst_iter, hidden)
        if self.cell is Cell.GRU:
            tensors["reset_h"] = self._per_step(channel=hidden)  # r * h
        if self.cell is Cell.LBR_GRU:
            tensors["recurrent"] = self._per_step(channel=hidden)  # h U2 + b3
        if q:
            scales = self.gates * hidden if q.per_channel else 1
            tensors["weights_scales"] = Tensor.of(Role.INPUT, f32, column=scales)
            tensors["h0"] = self._state(Role.OUTPUT, data, self.state_width)  # src_iter as the cells read it.
            tensors["c0"] = self._state(Role.OUTPUT, f32, hidden)
        return tensors

    def _backward_tensors(self) -> dict[str, Tensor]:
        f32, hidden = DataType.F32, self.hidden
        tensors = {
            "diff_dst_layer": self._sequence(Role.INPUT, f32, self._output_width),
            "diff_dst_iter": self._state(Role.INPUT, f32, hidden),
            "diff_gates": self._per_step(gate=self.gates, channel=hidden),  # Before their functions.
            "diff_x": self._per_step(channel=self.input_width),  # Of the input that the step read.
            "diff_h": self._per_step(channel=self.state_width),  # Of the state that the step read.
            "diff_src_layer": self._sequence(Role.OUTPUT, f32, self.input_width),
            "diff_src_iter": self._state(Role.OUTPUT, f32, self.state_width),
            **self._parameters("diff_", Role.ACCUMULATOR if self.accumulate else Role.OUTPUT, f32),
        }
        if self.cell is Cell.LSTM:
            tensors["diff_dst_iter_c"] = self._state(Role.INPUT, f32, hidden)
            tensors["diff_c"] = self._per_step(channel=hidden)
            tensors["diff_src_iter_c"] = self._state(Role.OUTPUT, f32, hidden)
        if self.cell is Cell.GRU:
            tensors["diff_reset_h"] = self._per_step(channel=hidden)
        if self.cell is Cell.LBR_GRU:
            tensors["diff_recurrent"] = self._per_step(gate=3, channel=hidden)  # Of the three parts of h U.
        return tensors
