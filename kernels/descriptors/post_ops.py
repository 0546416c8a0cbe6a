"""Functions of one number, operators on two, and the post-ops that apply them to a result."""

from enum import StrEnum

from msgspec import Struct

from kernels.descriptors.operation import Operand
from kernels.descriptors.tensor import DataType


class Function(StrEnum):
    """operators.h numbers the members in this order. docs/reference/benchdnn.md has their formulas."""

    RELU = "relu"
    ABS = "abs"
    CLIP = "clip"
    CLIP_V2 = "clip_v2"
    ELU = "elu"
    EXP = "exp"
    GELU_ERF = "gelu_erf"
    GELU_TANH = "gelu_tanh"
    HARDSIGMOID = "hardsigmoid"
    HARDSWISH = "hardswish"
    LINEAR = "linear"
    LOG = "log"
    LOGISTIC = "logistic"
    MISH = "mish"
    POW = "pow"
    ROUND = "round"  # Halves go to the even neighbour.
    SOFT_RELU = "soft_relu"
    SQRT = "sqrt"
    SQUARE = "square"
    SWISH = "swish"
    TANH = "tanh"
    # benchdnn does not have the rest, and they have no backward pass.
    NEGATE = "negate"
    NOT = "not"
    FLOOR = "floor"
    TRUNCATE = "truncate"
    ROUND_AWAY = "round_away"
    RSQRT = "rsqrt"
    SIN = "sin"
    COS = "cos"
    ERF = "erf"
    EXPM1 = "expm1"
    LOG1P = "log1p"


class Operator(StrEnum):
    """operators.h numbers the members in this order."""

    ADD = "add"
    SUB = "sub"
    MUL = "mul"
    DIV = "div"
    MIN = "min"
    MAX = "max"
    GE = "ge"  # The comparisons give 0 or 1.
    GT = "gt"
    LE = "le"
    LT = "lt"
    EQ = "eq"
    NE = "ne"
    PRELU = "prelu"  # The second is the first one's slope below zero.
    SELECT = "select"  # The first where a condition holds, else the second.
    # benchdnn does not have the rest.
    AND = "and"
    OR = "or"
    SQUARED_DIFFERENCE = "squared_difference"
    POWER = "power"

    @property
    def is_comparison(self) -> bool:
        return self in ("ge", "gt", "le", "lt", "eq", "ne")


BENCHDNN_FUNCTIONS = tuple(Function)[: list(Function).index(Function.NEGATE)]
BENCHDNN_OPERATORS = tuple(Operator)[: list(Operator).index(Operator.AND)]


class Unary(Struct, frozen=True):
    """A function with its parameters, which are numbers of f32."""

    function: Function
    alpha: float = 0.0
    beta: float = 0.0

    @property
    def kind(self) -> str:
        return self.function.value


class BinaryPostOp(Struct, frozen=True):
    operator: Operator
    operand: Operand
    condition: Operand | None = None

    @property
    def kind(self) -> str:
        return self.operator.value


class SumPostOp(Struct, frozen=True):
    """Adds `scale * (before - zero)`, where `before` is what the result's bytes held, read as `dtype`."""

    dtype: DataType
    scale: float = 1.0
    zero: float = 0.0

    kind = "sum"


PostOp = Unary | BinaryPostOp | SumPostOp
