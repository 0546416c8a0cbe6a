"""What each operation must compute, in float64, and the data on which to ask for it."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from kernels.descriptors.basics import Arithmetic, Copy, MeanSquaredError, Zero
from kernels.descriptors.lstm import LstmElt, LstmGemm
from kernels.descriptors.matmul import Matmul
from kernels.descriptors.normalization import BatchNorm
from kernels.descriptors.rnn import Rnn
from kernels.descriptors.training import Training
from suites.checking.checker import Arrays, Checker
from suites.checking.random_data import RandomStream
from suites.references import basics, batch_norm, lstm, matmul, primitives, rnn, training


class Reference(Struct, frozen=True):
    """Each function takes the operation's descriptor first."""

    fill: Callable[[Any, RandomStream], Arrays]
    run: Callable[[Any, Checker], None]
    may_degenerate: Callable[[Any], bool] = lambda _: False  # Whether one draw might prove too little.
    # Where one term of a sum is within the bound: more data, whose sums are exact.
    exact_fill: Callable[[Any, RandomStream], Arrays | None] = lambda _, __: None
    # Where the given data keeps integers small, so that the result tells: more, of their whole range.
    wide_fill: Callable[[Any, Arrays, RandomStream], Arrays | None] = lambda *_: None


REFERENCES = {
    Zero.name: Reference(basics.fill, basics.run_zero),
    MeanSquaredError.name: Reference(basics.fill, basics.run_mean_squared_error),
    Copy.name: Reference(basics.fill, basics.run_stream),
    Arithmetic.name: Reference(basics.fill_arithmetic, basics.run_stream),
    Training.name: Reference(training.fill, training.in_order),
    Rnn.name: Reference(rnn.fill, rnn.run, rnn.may_degenerate),
    Matmul.name: Reference(matmul.fill, matmul.run, exact_fill=matmul.exact_fill),
    BatchNorm.name: Reference(batch_norm.fill, batch_norm.run),
    LstmGemm.name: Reference(lstm.fill_gemm, lstm.run_gemm),
    LstmElt.name: Reference(lstm.fill_elt, lstm.run_elt, lambda elt: elt.batch * elt.hidden_size < 64),
    **{
        name: Reference(one.fill, one.run, primitives.may_degenerate, one.exact_fill, one.wide_fill)
        for name, one in primitives.RECIPES.items()
    },
}
