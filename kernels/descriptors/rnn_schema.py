"""The names of a recurrent network's tensors, sizes and features."""

from kernels.descriptors.schema import Schema, TensorSpec
from kernels.descriptors.tensor import DataType

_F32 = DataType.F32
_WITH_GRADIENTS = (
    "src_layer src_iter src_iter_c dst_layer dst_iter dst_iter_c attention "
    "weights_layer weights_iter bias weights_peephole weights_projection"
).split()

RNN = Schema(
    tensors={
        "src_layer": TensorSpec("[T, N, SLC]"),
        "src_iter": TensorSpec("[L, D, N, SIC]"),
        "src_iter_c dst_iter_c": TensorSpec("[L, D, N, DHC]: an LSTM's first and last cell state."),
        "weights_layer": TensorSpec("[L, D, SLC, G, DHC]"),
        "weights_iter": TensorSpec("[L, D, SIC, G, DHC]"),
        "bias": TensorSpec("[L, D, G, DHC]; lbr_gru has one more gate."),
        "weights_peephole": TensorSpec("[L, D, 3, DHC]", dtype=_F32),
        "weights_projection": TensorSpec("[L, D, DHC, DIC]"),
        "attention": TensorSpec("[T, N, 1]"),
        "weights_scales projection_scales": TensorSpec("One, or one for each column.", dtype=_F32),
        "h0 c0": TensorSpec("With int8: src_iter and src_iter_c as the cells read them."),
        "h": TensorSpec("[L, D, T, N, DIC]: each step's output, stored by time in either direction."),
        "gates": TensorSpec("[L, D, T, N, G, DHC]: the gates after their functions.", dtype=_F32),
        "c unprojected reset_h recurrent": TensorSpec(
            "[L, D, T, N, DHC]: the cell state, h before projection, a GRU's r * h, and lbr_gru's h U + b."
        ),
        " ".join(f"diff_{name}" for name in _WITH_GRADIENTS): TensorSpec("That tensor's gradient.", (), _F32),
        "diff_gates diff_x diff_h diff_c diff_projected diff_unprojected diff_reset_h diff_recurrent "
        "peephole_terms attention_terms": TensorSpec("The gradients of each step.", dtype=_F32),
        "dst_iter": TensorSpec("[L, D, N, DIC]"),
        "dst_layer": TensorSpec("[T, N, DIC], or twice as wide where two directions are concatenated."),
    },
    sizes={
        "L D T N G": "Layers, directions, steps, rows of the batch, and gates.",
        "SLC SIC DHC DIC": "The widths of the input, the first state, the gates, and the output.",
        "cell": "The cell's feature, as a string.",
        "direction": "'left2right', 'right2left', 'concat' or 'sum'.",
        "activation alpha": "A vanilla cell's 'relu', 'tanh' or 'logistic', and its ReLU's negative slope.",
        "linear_step": "With `linear`, gate k multiplies by k + 1 of these, and the cell state by five.",
    },
    features={
        "vanilla lstm gru lbr_gru": "That cell.",
        "directions": "The direction is not left to right.",
        "peephole projection attention": "The cell has that.",
        "linear": "Each function of the cell is replaced by a multiplication.",
        "strides": "A tensor is not dense and row-major. Use its layout table.",
        "int8": "Data and weights are quantised.",
        "backward": "The backward pass follows the forward pass.",
        "accumulate": "The gradients of weights and bias are added to what their buffers hold.",
    },
)
