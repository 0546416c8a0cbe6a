"""The cases that an operation brings along: operations/NAME/TYPE/SIZES."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from kernels.descriptors.operation import Operation
from kernels.descriptors.registry import operations
from kernels.descriptors.tensor import CODEC_TYPES, DataType
from kernels.errors import Invalid, Unimplemented, unknown
from suites.builtin.operations.forms import FORMS
from suites.execution.case import ProblemCase

_SIZE = re.compile(r"([A-Za-z_]+)([0-9]{1,9})")

# For each operation that has no examples of its own: a case with as few features as it can have.
_SIMPLE_CASES = {
    "arithmetic": "operations/arithmetic/f32/rows1rounds3",
    "binary": "benchdnn/current/binary/f32:f32/add/9x70:9x70",
    "bnorm": "benchdnn/current/bnorm/FWD_D/f32/ic5ih7",
    "concat": "benchdnn/current/concat/f32/3x5x7:3x2x7",
    "conv": "benchdnn/current/conv/FWD_D/f32/ic3ih7oc5oh7kh3ph1",
    "copy": "operations/copy/f32/rows1",
    "count": "operations/count/n65",
    "deconv": "benchdnn/current/deconv/FWD_D/f32/ic3ih4oc5oh7kh3sh2ph1",
    "eltwise": "benchdnn/current/eltwise/FWD_D/f32/relu/9x70",
    "fingerprint": "operations/fingerprint/u8/seeds3rows2width5",
    "gather": "operations/gather/f32/b/a2b5c3picks4",
    "gnorm": "benchdnn/current/gnorm/FWD_D/f32/g2ic6ih5",
    "grouped_matmul": "benchdnn/current/matmul/f32/grouped=0:3:2+0+5/7x33:3x33x5",
    "ip": "benchdnn/current/ip/FWD_D/f32/attr-post-ops=relu/mb3ic33oc5",
    "keypoints": "operations/keypoints/sharp/f32/nchw/n5c14side3",
    "lnorm": "benchdnn/current/lnorm/FWD_D/f32/9x70",
    "lrn": "benchdnn/current/lrn/FWD_D/f32/ACROSS/ic9ih3",
    "lstm_elt": "selector/lstm_elt/f32/b1h70",
    "lstm_gemm": "selector/lstm_gemm/f32/b1i33h5",
    "matmul": "benchdnn/current/matmul/f32/7x33:33x5",
    "mean_squared_error": "runtime/mse/e5w13r2",
    "move": "operations/move/transpose/f32/a3b5c8",
    "normalize": "operations/normalize/l2/f32/outer3length7inner2radius2",
    "pool": "benchdnn/current/pool/FWD_D/f32/max/ic3ih7oh3kh3sh2ph0",
    "prelu": "benchdnn/current/prelu/FWD_D/f32/9x70:9x70",
    "reduction": "benchdnn/current/reduction/f32/sum/9x70:9x1",
    "regions": "operations/regions/maximum/f32/nchw/n3c2h5w7boxes9oh2ow3",
    "reorder": "benchdnn/current/reorder/f32/ddt=f16/9x70",
    "resampling": "operations/resize/nearest/origins/f32/nchw/n2c2h3w7oh8ow3",
    "rnn": "benchdnn/current/rnn/FWD_I/f32/VANILLA_RNN/left2right/TANH/l1t3mb2sic5",
    "sdpa": "benchdnn/current/sdpa/FWD_I/f32/1x2x5x8:1x2x8x7:1x2x7x6",
    "shuffle": "benchdnn/current/shuffle/FWD_D/f32/group=2/3x6x7",
    "softmax": "benchdnn/current/softmax/FWD_D/f32/SOFTMAX/9x70",
    "sparse_matmul": "benchdnn/current/matmul/f32/encoding=csr+0.75::/7x33:33x5",
    "squash": "operations/squash/logistic/n65bits3",
    "sum": "benchdnn/current/sum/f32:f32/9x70",
    "suppress": "operations/suppress/drop/f32/shared/all/rows12classes3",
    "top_k": "operations/top_k/f32/rows5width14k4",
    "training": "training/forward/b1i15h30o12",
    "uniform": "operations/uniform/n67",
    "zero": "runtime/zero/n1r9",
}


@dataclass(frozen=True, slots=True)
class ExampleCase(ProblemCase):
    kind: type[Operation]
    dtype: DataType
    numbers: dict[str, int]
    with_edge_cases = True

    @property
    def id(self) -> str:
        return f"{self.suite}/{self.dtype}/" + "".join(f"{name}{size}" for name, size in self.numbers.items())

    @property
    def suite(self) -> str:
        return f"operations/{self.kind.name}"

    def sizes(self) -> dict[str, int]:
        return dict(self.numbers)

    def resized(self, sizes: dict[str, int]) -> "ExampleCase":
        return replace(self, numbers=self.numbers | sizes)

    def lowered(self) -> Operation:
        return self.kind.from_sizes(self.dtype, self.numbers)


def tails() -> Iterator[str]:
    return (f"{name}/{example}" for name, kind in operations().items() for example in kind.examples)


def simple_case(kind: type[Operation]) -> str | None:
    """The id of a case on which to try a new kernel."""
    return f"operations/{kind.name}/{kind.examples[0]}" if kind.examples else _SIMPLE_CASES.get(kind.name)


def parse(name: str, words: list[str]) -> ExampleCase:
    """Raises ValueError with the reason."""
    if name not in operations():
        raise ValueError(unknown("operation", name, {*FORMS, *operations()}))
    if len(words) != 2 or words[0] not in CODEC_TYPES or _SIZE.sub("", words[1]):
        raise ValueError(f"it must read operations/{name}/TYPE/SIZES, as in operations/{name}/f32/rows3")
    numbers = {key: int(size) for key, size in _SIZE.findall(words[1])}
    case = ExampleCase(operations()[name], DataType(words[0]), numbers)
    try:
        case.lowered()
    except KeyError as missing:
        raise ValueError(f"{name} needs the size {missing}") from None
    except Unimplemented as error:
        raise ValueError(f"{error}; `clfarm ops {name}` shows one that it has") from None
    except Invalid:
        pass  # That is the case's outcome.
    return case
