"""matmul's `--grouped` and `--encoding`, each of which makes it another operation."""

import re

from msgspec.structs import replace

from kernels.descriptors.grouped_matmul import GROUP, GroupedMatmul
from kernels.descriptors.matmul import Matmul
from kernels.descriptors.operation import Operand, require
from kernels.descriptors.post_ops import BinaryPostOp, PostOp
from kernels.descriptors.sparse_matmul import Encoding, SparseMatmul
from kernels.descriptors.tensor import nearest_f32
from kernels.errors import Invalid, Unimplemented
from suites.benchdnn.attributes import BinaryEntry
from suites.benchdnn.lowering import Lowering, operand

_GROUPS = re.compile(r"([01]):([0-9]{1,9}):([0-9]{1,18}(?:\+[0-9]{1,18})*)(?::[0-9]+)?")
_ENCODING = re.compile(r"(csr|coo)(?:\+([0-9]*\.?[0-9]+))?", re.IGNORECASE)
_USUAL_SPARSITY = "0.9"


def groups(text: str) -> tuple[bool, tuple[int, ...]]:
    """Whether they divide K, and their lengths."""
    if not (found := _GROUPS.fullmatch(text)):
        raise Invalid("--grouped must read DIM:COUNT:LENGTH+LENGTH..., where DIM is 0 for M or 1 for K")
    lengths = tuple(map(int, found[3].split("+")))
    require(len(lengths) == int(found[2]), f"--grouped has {len(lengths)} lengths for {found[2]} groups")
    return found[1] == "1", lengths


def grouped(lowering: Lowering, text: str, operands: list[Operand], bias_type: str) -> GroupedMatmul:
    """The operands are src, wei and dst."""
    (groups_terms, lengths), (src, wei, dst) = groups(text), operands
    require(bias_type == "undef" or not groups_terms, "groups along K have no bias")

    def by_group(name: str, dtype: str, width: int = 1) -> Operand:
        shape = (len(lengths), *[1] * (len(dst.shape) - 2), width)
        return operand(name, dtype, (GROUP, *dst.tensor.axes[1:]), shape)

    plain = GroupedMatmul(first=src, second=wei, result=dst, lengths=lengths, groups_terms=groups_terms)
    plain.validate()  # The attributes count on sound shapes.
    src, wei, dst = map(lowering.quantized, operands)
    steps: list[PostOp] = []
    for entry, step in zip(lowering.entries, lowering.post_ops(dst, lowering.entries), strict=True):
        is_common = isinstance(entry, BinaryEntry) and entry.operand.policy in ("0", "common")
        if is_common and isinstance(step, BinaryPostOp):
            step = replace(step, operand=by_group(step.operand.name, step.operand.dtype))
        steps.append(step)
    bias = None if bias_type == "undef" else by_group("bias", bias_type, dst.shape[-1])
    return lowering.checked(replace(plain, first=src, second=wei, bias=bias, **lowering.ending(dst, steps)))


def sparse(text: str, dense: Matmul) -> SparseMatmul:
    """That product, with the one factor sparse that the text says."""
    parts = text.split(":")
    require(len(parts) == 3, "--encoding must read SRC:WEI:DST, as in csr+0.99::")
    if parts[2] or all(parts[:2]) or len(dense.result.shape) > 2 or dense.dropout or dense.scaling:
        raise Unimplemented(f"--encoding={text}: only one factor of a plain 2-D product can be sparse")
    if not (found := _ENCODING.fullmatch(parts[0] or parts[1])) or float(found[2] or 0) > 1:
        raise Invalid("an encoding is csr, coo or packed, perhaps with a share of zeros, as in csr+0.99")
    factor = dense.first if parts[0] else dense.second
    if factor.zero or (factor.scale and factor.scale.elements > 1):
        raise Unimplemented(f"a sparse {factor.name} can have one scale, and no zero point")
    count = max(1, int(factor.elements * (1 - nearest_f32(float(found[2] or _USUAL_SPARSITY)))))
    values = Operand.input(factor.name, factor.dtype, min(count, factor.elements))
    if scale := factor.scale:
        values = replace(values, scale=replace(scale.reshaped(1), value=scale.value))
    return SparseMatmul(
        first=values if parts[0] else dense.first,
        second=dense.second if parts[0] else values,
        bias=dense.bias,
        result=dense.result,
        post_ops=dense.post_ops,
        encoding=Encoding(found[1].lower()),
    )
