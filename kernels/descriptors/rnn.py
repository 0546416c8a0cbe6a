"""A stack of recurrent layers, with the workspace through which every step can be checked."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from kernels.descriptors.operation import Operand, Operation, Size, operands_of, require
from kernels.descriptors.rnn_schema import RNN
from kernels.descriptors.tensor import DataType, Placement, Role, Rounding, Tensor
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
    """int8 inference. Data is stored as q = scale * x + zero, and weights as s8."""

    scale: float
    zero: int
    rounding: Rounding
    weight_scale: float
    per_channel: bool  # Column j of n has weight_scale * (1 + j / n).
    src_iter: DataType
    dst_iter: DataType
    dst_layer: DataType
    data: DataType = DataType.U8
    real_cell_state: bool = False  # Or else it has the types of src_iter and dst_iter.
    projection_per_channel: bool = False


# The arguments of `Tensor.laid_out`: the axes from the outermost in, and the blocks.
Arrangement = tuple[tuple[int, ...], tuple[tuple[int, int], ...]]


class Layouts(Struct, frozen=True):
    """Each holds for a tensor's gradient too. None is row-major."""

    src: Arrangement | None = None
    weights: Arrangement | None = None
    dst: Arrangement | None = None
    # One element of padding follows each row of a state, and each outermost slice of src and dst.
    padded: bool = False


def _laid_out(tensor: Tensor, arrangement: Arrangement | None, padded_axis: int | None) -> Tensor:
    """`padded_axis` counts from the outermost. A blocked layout has no strides to pad."""
    order, blocks = arrangement or (tuple(range(len(tensor.shape))), ())
    tensor = tensor.laid_out(order, blocks) if arrangement else tensor
    if padded_axis is None or blocks:
        return tensor
    strides, stride = list(tensor.strides), tensor.strides[order[padded_axis]] + 1
    for axis in order[padded_axis::-1]:
        strides[axis], stride = stride, stride * tensor.shape[axis]
    return replace(tensor, placement=Placement(0, tuple(strides), stride))


class Rnn(Operation, frozen=True, kw_only=True):
    """A stack of recurrent layers. It writes every step's state, so that each step can be checked by itself.

    Each direction is its own stack, and the two meet once, above the top layer.
    """

    name = "rnn"
    schema = RNN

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
    dtype: DataType = DataType.F32  # Of data and weights, unless they are quantised. Gradients are f32.
    cell_dtype: DataType = DataType.F32  # Of the bias and the cell state.
    peephole: bool = False
    projection: int | None = None  # The width to which an LSTM's output is projected.
    attention: bool = False  # Makes a GRU an AUGRU.
    linear: bool = False  # Each function of a cell becomes a multiple of `linear_step`.
    storage: Layouts = Layouts()

    @property
    def output_width(self) -> int:
        """Of one direction."""
        return self.projection or self.hidden

    @property
    def data_type(self) -> DataType:
        """Of all that a matrix product of the forward pass reads from the left."""
        return self.quantization.data if self.quantization else self.dtype

    @property
    def linear_step(self) -> float:
        """Gate k multiplies by k + 1 of these, and an LSTM's cell state by five. 0 unless `linear`."""
        if not self.linear:
            return 0.0
        terms = self.gates * (max(self.gates, self.hidden, self.batch) if self.backward else 1)
        least = (terms + (self.cell is Cell.LSTM)) * (2 if self.quantization else 1)
        return 0.5 ** max(1, (least - 1).bit_length())

    @property
    def directions(self) -> int:
        return 2 if self.direction in (Direction.CONCAT, Direction.SUM) else 1

    @property
    def gates(self) -> int:
        return {Cell.VANILLA: 1, Cell.LSTM: 4, Cell.GRU: 3, Cell.LBR_GRU: 3}[self.cell]

    @property
    def flops(self) -> int:
        """As benchdnn counts the products, but a backward case here is timed with its forward pass."""
        columns = self.gates * (self.input_width + self.state_width) + (self.projection or 0)
        forward = 2 * self.hidden * columns * self.batch * self.layers * self.directions * self.steps
        return forward * 3 if self.backward else forward

    def validate(self) -> None:
        hidden, slc, sic, output = self.hidden, self.input_width, self.state_width, self.output_width
        sizes = (self.layers, self.steps, self.batch, slc, sic, hidden, output)
        require(min(sizes) >= 1, "every size must be at least 1")
        width = f"the {'projected' if self.projection else 'hidden'} width ({output})"
        if self.layers > 1 and slc != output:
            raise Invalid(f"a layer reads the one below, so slc ({slc}) must equal {width}")
        if self.steps > 1 and sic != output:
            raise Invalid(f"a step reads the one before, so sic ({sic}) must equal {width}")
        if self.cell is Cell.GRU and sic != hidden:
            raise Invalid(f"a GRU gates its state, so sic ({sic}) must equal {width}")
        if self.cell is Cell.LBR_GRU and sic < hidden:
            raise Invalid(f"a GRU keeps its state, so sic ({sic}) must reach {width}")
        if self.cell is not Cell.LSTM and (self.peephole or self.projection):
            raise Invalid("only an LSTM has peepholes or a projection")
        is_one_gru = self.gates == 3 and self.layers == 1 and self.direction is Direction.LEFT_TO_RIGHT
        if self.attention and not is_one_gru:
            raise Invalid("only a GRU of one layer, left to right, takes attention")

    def sizes(self) -> dict[str, Size]:
        return {
            "L": self.layers,
            "D": self.directions,
            "T": self.steps,
            "N": self.batch,
            "G": self.gates,
            "SLC": self.input_width,
            "SIC": self.state_width,
            "DHC": self.hidden,
            "DIC": self.output_width,
            "cell": self.cell.value,
            "direction": self.direction.value,
            "activation": self.activation.value,
            "alpha": float(self.relu_slope),
            "linear_step": self.linear_step,
        }

    def feature_flags(self) -> dict[str, object]:
        return {
            self.cell: True,
            "backward": self.backward,
            "accumulate": self.backward and self.accumulate,
            "directions": self.direction is not Direction.LEFT_TO_RIGHT,
            "peephole": self.peephole,
            "projection": self.projection,
            "attention": self.attention,
            "linear": self.linear,
            "strides": self.storage != Layouts(),
            "int8": self.quantization,
        }

    def attributes(self) -> Sequence[object]:
        q = self.quantization
        return (q.scale, q.zero, q.rounding.value) if q else ()

    def with_batch(self, length: int) -> Self | None:
        return None if self.backward else replace(self, batch=length)

    def operands(self) -> Iterable[Operand | None]:
        tensors = self._forward_tensors() | (self._backward_tensors() if self.backward else {})
        layouts = self.storage
        for names, arrangement, padded_axis in (
            ("src_layer", layouts.src, 0),
            ("dst_layer", layouts.dst, 0),
            ("src_iter src_iter_c dst_iter dst_iter_c", None, 2),
            ("diff_src_layer", layouts.src, None),
            ("diff_dst_layer", layouts.dst, None),
            ("weights_layer weights_iter diff_weights_layer diff_weights_iter", layouts.weights, None),
        ):
            for name in tensors.keys() & names.split():
                tensors[name] = _laid_out(tensors[name], arrangement, padded_axis if layouts.padded else None)
        return operands_of(tensors)

    def _per_stack(self, role: Role, dtype: DataType, **axes: int) -> Tensor:
        return Tensor.of(role, dtype, layer=self.layers, direction=self.directions, **axes)

    def _per_step(self, dtype: DataType = DataType.F32, **axes: int) -> Tensor:
        """Part of the workspace. Steps are stored by time, whichever way they run."""
        return self._per_stack(Role.OUTPUT, dtype, time=self.steps, batch=self.batch, **axes)

    def _state(self, role: Role, dtype: DataType, width: int) -> Tensor:
        return self._per_stack(role, dtype, batch=self.batch, channel=width)

    def _sequence(self, role: Role, dtype: DataType, width: int) -> Tensor:
        return Tensor.of(role, dtype, time=self.steps, batch=self.batch, channel=width)

    def _parameters(self, prefix: str, role: Role, weights: DataType, bias: DataType) -> dict[str, Tensor]:
        columns = {"gate": self.gates, "channel": self.hidden}
        biases = self.gates + (self.cell is Cell.LBR_GRU)
        tensors = {
            "weights_layer": self._per_stack(role, weights, row=self.input_width, **columns),
            "weights_iter": self._per_stack(role, weights, row=self.state_width, **columns),
            "bias": self._per_stack(role, bias, gate=biases, channel=self.hidden),
        }
        if self.peephole:
            tensors["weights_peephole"] = self._per_stack(role, DataType.F32, gate=3, channel=self.hidden)
        if self.projection:
            dtype = weights if weights.is_integer else DataType.F32
            sizes = {"row": self.hidden, "channel": self.projection}
            tensors["weights_projection"] = self._per_stack(role, dtype, **sizes)
        return {prefix + name: tensor for name, tensor in tensors.items()}

    @property
    def _dst_width(self) -> int:
        return self.output_width * (2 if self.direction is Direction.CONCAT else 1)

    def _forward_tensors(self) -> dict[str, Tensor]:
        data, hidden, q = self.data_type, self.hidden, self.quantization
        src_iter, dst_iter, dst_layer = (q.src_iter, q.dst_iter, q.dst_layer) if q else (data, data, data)
        tensors = {
            "src_layer": self._sequence(Role.INPUT, data, self.input_width),
            "src_iter": self._state(Role.INPUT, src_iter, self.state_width),
            **self._parameters("", Role.INPUT, DataType.S8 if q else data, self.cell_dtype),
            "h": self._per_step(data, channel=self.output_width),
            "dst_layer": self._sequence(Role.OUTPUT, dst_layer, self._dst_width),
            "dst_iter": self._state(Role.OUTPUT, dst_iter, self.output_width),
        }
        if self.cell is not Cell.VANILLA:
            tensors["gates"] = self._per_step(gate=self.gates, channel=hidden)  # After their functions.
        if self.cell is Cell.LSTM:
            src_c, dst_c = (src_iter, dst_iter) if q and not q.real_cell_state else (self.cell_dtype,) * 2
            tensors["src_iter_c"] = self._state(Role.INPUT, src_c, hidden)
            tensors["c"] = self._per_step(self.cell_dtype, channel=hidden)
            tensors["dst_iter_c"] = self._state(Role.OUTPUT, dst_c, hidden)
        if self.projection:
            tensors["unprojected"] = self._per_step(data, channel=hidden)
        if self.cell is Cell.GRU:
            tensors["reset_h"] = self._per_step(data, channel=hidden)  # r * h
        if self.cell is Cell.LBR_GRU:
            tensors["recurrent"] = self._per_step(channel=hidden)  # h U2 + b3
        if self.attention:
            tensors["attention"] = self._sequence(Role.INPUT, DataType.U8 if q else data, 1)
        return tensors | (self._int8_tensors(q) if q else {})

    def _int8_tensors(self, q: Quantization) -> dict[str, Tensor]:
        f32, scales = DataType.F32, self.gates * self.hidden if q.per_channel else 1
        tensors = {
            "weights_scales": Tensor.of(Role.INPUT, f32, column=scales),
            "h0": self._state(Role.OUTPUT, q.data, self.state_width),  # src_iter as the cells read it.
        }
        if self.cell is Cell.LSTM:
            tensors["c0"] = self._state(Role.OUTPUT, f32, self.hidden)
        if self.projection:
            scales = self.projection if q.projection_per_channel else 1
            tensors["projection_scales"] = Tensor.of(Role.INPUT, f32, column=scales)
        return tensors

    def _backward_tensors(self) -> dict[str, Tensor]:
        f32, hidden = DataType.F32, self.hidden
        tensors = {
            "diff_dst_layer": self._sequence(Role.INPUT, f32, self._dst_width),
            "diff_dst_iter": self._state(Role.INPUT, f32, self.output_width),
            "diff_gates": self._per_step(gate=self.gates, channel=hidden),  # Before their functions.
            "diff_x": self._per_step(channel=self.input_width),  # Of the input that the step read.
            "diff_h": self._per_step(channel=self.state_width),  # Of the state that the step read.
            "diff_src_layer": self._sequence(Role.OUTPUT, f32, self.input_width),
            "diff_src_iter": self._state(Role.OUTPUT, f32, self.state_width),
            **self._parameters("diff_", Role.ACCUMULATOR if self.accumulate else Role.OUTPUT, f32, f32),
        }
        if self.cell is Cell.LSTM:
            tensors["diff_dst_iter_c"] = self._state(Role.INPUT, f32, hidden)
            tensors["diff_c"] = self._per_step(channel=hidden)
            tensors["diff_src_iter_c"] = self._state(Role.OUTPUT, f32, hidden)
        if self.peephole:
            tensors["peephole_terms"] = self._per_step(gate=3, channel=hidden)  # Of diff_weights_peephole.
        if self.projection:
            tensors["diff_projected"] = self._per_step(channel=self.projection)
            tensors["diff_unprojected"] = self._per_step(channel=hidden)
        if self.cell is Cell.GRU:
            tensors["diff_reset_h"] = self._per_step(channel=hidden)
        if self.cell is Cell.LBR_GRU:
            tensors["diff_recurrent"] = self._per_step(gate=3, channel=hidden)  # Of the three parts of h U.
        if self.attention:
            tensors["attention_terms"] = self._per_step(channel=hidden)  # Of diff_attention.
            tensors["diff_attention"] = self._sequence(Role.OUTPUT, f32, 1)
        return tensors


OPERATIONS = (Rnn,)
