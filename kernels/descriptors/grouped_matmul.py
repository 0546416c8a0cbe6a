"""The grouped matrix product of a mixture of experts."""

import itertools
from collections.abc import Sequence

from kernels.descriptors.fused import FUSED
from kernels.descriptors.operation import Operand, Size, require
from kernels.descriptors.products import SumOfProducts
from kernels.descriptors.schema import Schema, TensorSpec, quantized
from kernels.descriptors.tensor import DataType

GROUP = "group"  # The name of the axis along which an operand has an entry for each.


class GroupedMatmul(SumOfProducts, frozen=True, kw_only=True):
    """Each group of src's rows is multiplied by its own matrix of wei, and gets its own row of the bias.

    A post-op's operand of the shape [G, 1] has a number for each group. A group may be empty.
    """

    name = "grouped_matmul"
    schema = Schema(
        tensors={
            "src": TensorSpec("[M, K]", "MK"),
            "wei": TensorSpec("[G, K, N]", (GROUP, *"KN")),
            "bias": TensorSpec("[G, N]"),
            "ends": TensorSpec("[G]: the running totals of the groups' lengths.", dtype=DataType.S32),
            "dst": TensorSpec("[M, N]", (GROUP, *"MN")),
        },
        sizes={"M N K": "As in the shapes.", "G": "Groups."},
        features={
            "bias": "There is a bias.",
            "grouped-terms": "The groups divide K. wei is then [K, N], and dst [G, M, N].",
        },
        shared=(quantized("src", "wei", "dst"), FUSED),
    )

    lengths: tuple[int, ...]
    groups_terms: bool = False

    @property
    def ends(self) -> Operand:
        return Operand.input("ends", DataType.S32, len(self.lengths))

    @property
    def spans(self) -> list[slice]:
        return [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(self.lengths, initial=0))]

    @property
    def by_group(self) -> list[Operand]:
        """Those that do not broadcast to the result, since they have a row for each group of its rows."""
        operands = () if self.groups_terms else self.operands()
        return [
            each for each in operands if each and each is not self.second and each.tensor.axes[0] == GROUP
        ]

    @property
    def depth(self) -> int:
        return max(self.lengths) if self.groups_terms else self.first.shape[1]

    @property
    def flops(self) -> int:
        return 2 * self.first.elements * self.result.shape[-1]

    @property
    def sums_integers(self) -> bool:
        return False

    def outer_scales(self) -> tuple[None, None]:
        return None, None

    def own_operands(self) -> list[Operand]:
        return [*super().own_operands(), self.ends]

    def validate(self) -> None:
        super().validate()
        (rows, terms), (*groups, depth, _) = self.first.shape, self.second.shape
        require(terms == depth, f"src has {terms} columns, and wei has {depth} rows")
        count = len(self.lengths)
        require(groups in ([], [count]), f"wei needs a matrix for each of {count} groups")
        whole, total = terms if self.groups_terms else rows, sum(self.lengths)
        require(total == whole, f"the groups add up to {total}, and not to {whole}")

    def sizes(self) -> dict[str, Size]:
        (rows, terms), columns = self.first.shape, self.result.shape[-1]
        return {"M": rows, "N": columns, "K": terms, "G": len(self.lengths)}

    def feature_flags(self) -> dict[str, object]:
        return super().feature_flags() | {"grouped-terms": self.groups_terms}

    def attributes(self) -> Sequence[object]:
        return *super().attributes(), self.lengths


OPERATIONS = (GroupedMatmul,)
