"""The tuned kernel for a language model's decoding step: a few rows times weights of four bits."""

import itertools
import math
from collections.abc import Iterator
from typing import Self, cast

from msgspec.structs import replace

from kernels.builtin.steps.builder import PlanBuilder
from kernels.builtin.steps.products import finish_sums
from kernels.builtin.tuned.method import Setting, local_memory_lack, tuned_program
from kernels.builtin.tuned.product import ceil_div
from kernels.descriptors.matmul import PLAIN_TYPES, Matmul
from kernels.descriptors.operation import Operand
from kernels.descriptors.tensor import NIBBLE_TYPES, OPERAND_TYPES, DataType
from kernels.devices import DeviceFacts
from kernels.planning.arguments import Argument
from kernels.planning.kernel import ANY_TENSOR, Kernel, Tunables, every_feature
from kernels.planning.plan import Launch, Plan, number_of

_CHUNK, _WORD = 32, 8  # Terms, as in four_bits.cl.
_MOST_ROWS = 8
_MOST_VECTORS = 16  # Of sums, in a work item.
_POWERS = (1, 2, 4, 8, 16, 32, 64)
_SPACE = {"LANES": (*_POWERS, 128), "TEAMS": _POWERS[:-1], "WORK_COLUMNS": _POWERS}
_HEADERS = ("builtin/steps/real.h", "include/nibbles.h")


def _rows(op: Matmul) -> int:
    return math.prod(op.result.shape[:-1])


def _is_by_column(op: Matmul) -> bool:
    return op.second.tensor.strides[-2] == 1


def _pitch(op: Matmul) -> int:
    """In elements."""
    return op.second.tensor.steps[-1 if _is_by_column(op) else -2]


def _is_plain(operand: Operand) -> bool:
    return operand.dtype in PLAIN_TYPES and operand.tensor.is_dense and not (operand.scale or operand.zero)


def _side(op: Matmul, name: str, side: Operand | None) -> tuple[Setting, tuple[Argument, ...]]:
    """Its defines, and its SIDE."""
    if side is None:
        return {f"{name}_TYPE": -1, f"{name}_GROUP": 0}, (None, 0, 0)
    group = op.depth // side.shape[-2] if side.shape[-2] > 1 else 0
    defines = {f"{name}_TYPE": number_of(side.dtype), f"{name}_GROUP": group}
    return defines, (side.name, *side.tensor.steps[-2:])


class FourBitProduct(Kernel[Matmul]):
    is_reserved = True

    @classmethod
    def of(cls) -> Self:
        return cls(
            name="matmul_4bit",
            operation=Matmul,
            types={"wei": frozenset(NIBBLE_TYPES), ANY_TENSOR: frozenset(OPERAND_TYPES) - {DataType.F64}},
            features=every_feature(Matmul, "empty"),
            fixed_priority=4.5,
            space=_SPACE,
        )

    def objection(self, operation: Matmul, tunables: Tunables) -> str | None:
        op, wei = operation, operation.second
        sides, columns = [side.shape for side in (wei.scale, wei.zero) if side], wei.shape[-1]
        lengths = op.depth, *(op.depth // shape[-2] for shape in sides)
        is_by_row = wei.tensor.strides[-1] == 1 and not (columns % _WORD or _pitch(op) % _WORD)
        is_aligned = not _pitch(op) % _CHUNK if _is_by_column(op) else is_by_row
        needs = {
            f"at most {_MOST_ROWS} rows in all": _rows(op) <= _MOST_ROWS,
            "one matrix of weights": wei.elements == op.depth * columns,
            f"K and its groups in multiples of {_CHUNK}": not any(length % _CHUNK for length in lengths),
            "no groups of columns": all(shape[-1] in (1, columns) for shape in sides),
            "weights whose lines start at whole vectors": is_aligned and not wei.tensor.blocks,
            "sums that need not be exact integers": not op.sums_integers,
            f"WORK_COLUMNS in multiples of {_WORD} for this layout": _is_by_column(op)
            or not int(tunables["WORK_COLUMNS"]) % _WORD,
        }
        return next((f"needs {need}" for need, is_met in needs.items() if not is_met), None)

    def lack(self, operation: Matmul, device: DeviceFacts, tunables: Tunables) -> str | None:
        lanes, teams, columns = (int(tunables[name]) for name in _SPACE)
        if lanes * teams > device.max_group_size:
            return f"needs groups of {lanes * teams}, and the device's largest is {device.max_group_size}"
        return local_memory_lack(4 * _rows(operation) * teams * columns * (lanes + 1), device)

    def default_tunables(self, operation: Matmul, device: DeviceFacts) -> Setting:
        if not device.is_wide:
            values = (1, 1, 4 if _is_by_column(operation) else 32)
        elif _is_by_column(operation) and _rows(operation) == 1 and operation.depth >= 4096:
            values = (64, 1, 8)
        elif _is_by_column(operation):
            values = (32, 4, 4 if _rows(operation) <= 2 else 2)
        else:
            values = (32 if _rows(operation) <= 2 else 8, 8, _WORD)
        return dict(zip(_SPACE, values, strict=True))

    def settings(self, operation: Matmul, device: DeviceFacts) -> Iterator[Setting]:
        for lanes, teams, columns in itertools.product(*_SPACE.values()):
            is_sized = 32 <= lanes * teams <= 512 if device.is_wide else lanes == 1 and teams <= 4
            vectors = columns if _is_by_column(operation) else columns // _WORD
            if is_sized and _rows(operation) * vectors <= _MOST_VECTORS:
                yield dict(zip(_SPACE, (lanes, teams, columns), strict=True))

    def plan(self, operation: Matmul, device: DeviceFacts, tunables: Tunables) -> Plan:
        """Where there is more to do than the product, the general steps do that."""
        op, wei, setting = operation, operation.second, cast(Setting, tunables)
        builder = PlanBuilder(op)
        src, rest = op.factored()[0], replace(op, second=wei.unscaled())
        src = src if _is_plain(src) else builder.read(src)
        is_last = _is_plain(op.result) and not (op.bias or op.post_ops or op.dropout or rest.factored()[2])
        out = op.result if is_last else builder.new(op.result.shape)
        (of_scales, scales), (of_zeros, zeros) = _side(op, "SCALE", wei.scale), _side(op, "ZERO", wei.zero)
        types = {
            f"{letter}_TYPE": number_of(each.dtype)
            for letter, each in zip("ABC", (src, wei, out), strict=True)
        }
        shape = {"WIDTH": _WORD, "ROWS": _rows(op), "BY_COLUMN": _is_by_column(op)}
        defines = {**setting, **types, **shape, **of_scales, **of_zeros}
        program = tuned_program("matmul/four_bits.cl", defines, *_HEADERS)
        columns, group = wei.shape[-1], setting["LANES"] * setting["TEAMS"]
        groups = ceil_div(columns, setting["TEAMS"] * setting["WORK_COLUMNS"])
        arguments = columns, op.depth, _pitch(op) // _WORD, src.name, wei.name, *scales, *zeros, out.name
        builder.add(Launch(program, "product_4bit", (groups * group,), (group,), arguments))
        if not is_last:
            finish_sums(builder, rest, out)
        return builder.plan()
