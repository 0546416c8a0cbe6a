"""The `large` suite. The case large/xN/CASE is that case N times over along its batch, as one problem."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from kernels.descriptors.batches import batch_axis
from kernels.descriptors.operation import Operation
from kernels.errors import Invalid
from suites.model.case import Case, Entry, Finding, Harness, Lowered
from suites.model.source import Listed, Source

_MATMUL, _CURRENT = "benchdnn/current/matmul", "benchdnn/current"
# At least one of each family that has a batch. TYPE is f16 for over 2^31 elements, and f32 for over 4 GiB.
_PROBLEMS = (
    f"{_CURRENT}/eltwise/FWD_D/TYPE/relu/alpha=0.25/509x2039",
    f"{_CURRENT}/binary/TYPE:TYPE/add/ddt=TYPE/509x2039:1x2039",
    f"{_MATMUL}/TYPE/8191x131:131x127",
    f"{_MATMUL}/TYPE/encoding=:csr:/8191x131:131x127",
    f"{_CURRENT}/sdpa/FWD_I/TYPE/mask=causal_top_left/61x4x127x32:61x2x32x19:61x2x19x32",
    f"{_CURRENT}/conv/FWD_B/TYPE/mb61ic4ih67oc4kh3ph1",
    f"{_CURRENT}/pool/FWD_I/TYPE/max/mb61ic5ih61kh3sh1ph1",
    f"{_CURRENT}/reduction/TYPE/sum/ddt=TYPE/509x2039:509x1",
    f"{_CURRENT}/softmax/FWD_D/TYPE/SOFTMAX/ddt=TYPE/509x2039",
    f"{_CURRENT}/lnorm/FWD_D/TYPE/flags=CH/509x2039",
    f"{_CURRENT}/concat/TYPE/ddt=TYPE/509x1021:509x1013",
    f"{_CURRENT}/rnn/FWD_D/TYPE/VANILLA_RNN/TANH/l1t1mb8191sic31",
    "operations/gather/TYPE/b/a509b41c47picks43",
    "operations/resize/bilinear/centres/TYPE/nchw/n61c5h47w53oh61ow59",
    "operations/keypoints/sharp/TYPE/nchw/n61c17side31",
    "selector/lstm_elt/TYPE/b509h499",
)
# These have one type, with which they have more than 2^31 elements.
_OTHERS = (
    "operations/squash/tanh/n65521bits3",
    "operations/fingerprint/f16/seeds1rows8191width13",
    "operations/copy/f32/rows17",
    "training/forward/b8191i127h3o5",
)


@dataclass(frozen=True, slots=True)
class LargeCase:
    repeats: int
    inner: Case

    @property
    def id(self) -> str:
        return f"large/x{self.repeats}/{self.inner.id}"

    @property
    def suite(self) -> str:
        return f"large/{self.inner.suite.partition('/')[2].partition('/')[0]}"

    def sizes(self) -> dict[str, int]:
        return {"repeats": self.repeats}

    def resized(self, sizes: dict[str, int]) -> "LargeCase":
        return replace(self, repeats=sizes["repeats"])

    def _one(self) -> Operation:
        operations = self.inner.operations() if isinstance(self.inner, Lowered) else []
        if len(operations) != 1:
            raise Invalid("only a case of one operation can be repeated")
        return operations[0]

    def operations(self) -> list[Operation]:
        one = self._one()
        if not ((batch := batch_axis(one)) and (whole := one.with_batch(batch.length * self.repeats))):
            raise Invalid("it has no batch of independent problems that is outermost in memory")
        if self.repeats < 1:
            raise Invalid("there must be at least one repeat")
        return [whole]

    def run(self, harness: Harness) -> Finding:
        from suites.execution.problem import Problem

        return Problem(self._one(), self.inner.id, whole=self.operations()[0]).run(harness)


def _reaching(inner: Case, elements: int) -> LargeCase:
    """Its largest tensor goes a sixteenth beyond so many."""
    [one] = LargeCase(1, inner).operations()
    largest = max(tensor.places for tensor in one.tensors.values())
    return LargeCase(elements * 17 // 16 // largest, inner)


def sources(parse: Callable[[str], Case]) -> list[Source]:
    cases = [
        _reaching(parse(problem.replace("TYPE", dtype)), elements)
        for problem in _PROBLEMS
        for dtype, elements in (("f16", 2**31), ("f32", 2**30))
    ]
    return [Listed([Entry(case) for case in (*cases, *(_reaching(parse(each), 2**31) for each in _OTHERS))])]


def parse_id(case_id: str, parse_inner: Callable[[str], Case]) -> LargeCase:
    if not (found := re.fullmatch(r"large/x([0-9]{1,9})/(?!large/)(.+)", case_id)):
        raise ValueError("it must read large/xN/CASE, for N repeats of a case along its batch")
    return LargeCase(int(found[1]), parse_inner(found[2]))
