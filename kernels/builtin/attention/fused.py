"""The tuned kernel for attention, which fused.cl explains."""

import itertools
from collections.abc import Iterator
from typing import Self, cast

from kernels.builtin.tuned.composite import TUNED_PRIORITY
from kernels.builtin.tuned.method import Setting, local_memory_lack, tuned_program
from kernels.builtin.tuned.product import ceil_div
from kernels.descriptors.attention import Attention, Causal
from kernels.descriptors.matmul import PLAIN_TYPES
from kernels.descriptors.operation import Operand
from kernels.devices import DeviceFacts
from kernels.planning.arguments import Argument
from kernels.planning.kernel import ANY_TENSOR, DIFFERENT_TYPES, Kernel, Tunables
from kernels.planning.plan import Launch, Plan, number_of

_SPACE = {
    "WIDTH": (4, 8, 16),
    "LANES": (1, 2, 4, 8, 16, 32),
    "TEAMS": (1, 2, 4, 8, 16),
    "WORK_ROWS": (1, 2, 4, 8),
}
_LONGEST = 512  # Of a query or a value, which a group holds.
_MOST_SUMS = 512  # Floats of dst that a work item holds.
_WIDE_GROUP = 32  # The fastest on an H200.


def _fields(operand: Operand | None) -> tuple[Argument, ...]:
    """As fused.cl's TENSOR."""
    return (operand.name, *operand.tensor.steps) if operand else (None, 0, 0, 0, 0)


class FusedAttention(Kernel[Attention]):
    is_reserved = True
    has_cheap_plan = True

    @classmethod
    def of(cls) -> Self:
        return cls(
            name="sdpa_fused",
            operation=Attention,
            types={ANY_TENSOR: PLAIN_TYPES},
            features=frozenset({"shared-heads", "mask", *Causal, "strides", DIFFERENT_TYPES}),
            fixed_priority=TUNED_PRIORITY,
            space=_SPACE,
        )

    def objection(self, operation: Attention, tunables: Tunables) -> str | None:
        if len(operation.scores) > 4:
            return "takes only one batch axis"
        if max(operation.query.shape[-1], operation.value.shape[-1]) > _LONGEST:
            return f"takes no query or value of more than {_LONGEST} elements"
        return None

    def lack(self, operation: Attention, device: DeviceFacts, tunables: Tunables) -> str | None:
        setting = cast(Setting, tunables)
        each_row = operation.query.shape[-1] + setting["LANES"] * (setting["WIDTH"] + 1)
        return local_memory_lack(4 * setting["TEAMS"] * setting["WORK_ROWS"] * each_row, device)

    def default_tunables(self, operation: Attention, device: DeviceFacts) -> Setting:
        """A decoding step has one query, and must not pay for more."""
        queries = operation.scores[-2]
        rows = max(count for count in _SPACE["WORK_ROWS"] if count <= queries)
        if not device.is_wide:
            return {"WIDTH": device.float_vector, "LANES": 2, "TEAMS": 1, "WORK_ROWS": rows}
        is_full, most = rows == _SPACE["WORK_ROWS"][-1], min(_WIDE_GROUP, device.max_group_size)
        lanes = max(1, most // 2) if is_full else most
        return {"WIDTH": 8 if is_full else 4, "LANES": lanes, "TEAMS": most // lanes, "WORK_ROWS": rows}

    def settings(self, operation: Attention, device: DeviceFacts) -> Iterator[Setting]:
        for width, lanes, teams, rows in itertools.product(*_SPACE.values()):
            is_sized = 32 <= lanes * teams <= 256 if device.is_wide else lanes <= 4 and teams == 1
            if is_sized and rows * operation.value.shape[-1] <= _MOST_SUMS * lanes:
                yield dict(zip(_SPACE, (width, lanes, teams, rows), strict=True))

    def plan(self, operation: Attention, device: DeviceFacts, tunables: Tunables) -> Plan:
        op, setting = operation, cast(Setting, tunables)
        (batch, heads, queries, keys), group = op.scores, setting["LANES"] * setting["TEAMS"]
        types = {
            f"{each.name.upper()}_TYPE": number_of(each.dtype)
            for each in (op.query, op.key, op.value, op.result)
        }
        depths = {"DEPTH": op.query.shape[-1], "VALUE_DEPTH": op.value.shape[-1]}
        program = tuned_program("attention/fused.cl", {**setting, **types, **depths})
        groups = batch * heads * ceil_div(queries, setting["TEAMS"] * setting["WORK_ROWS"])
        sizes = heads, heads // op.key.shape[1], queries, keys, op.diagonal, op.scale
        mask = (1, number_of(op.mask.dtype)) if op.mask else (0, 0)
        tensors = (
            field for each in (op.query, op.key, op.value, op.mask, op.result) for field in _fields(each)
        )
        return Plan((Launch(program, "attention", (groups * group,), (group,), (*sizes, *mask, *tensors)),))
