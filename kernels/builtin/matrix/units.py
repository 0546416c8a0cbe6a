"""Whose matrix units clfarm can reach, and which factors they take."""

from typing import NamedTuple

from kernels.builtin.tuned.method import Setting, tuned_program
from kernels.descriptors.operation import Operand
from kernels.descriptors.products import SumOfProducts
from kernels.descriptors.tensor import NIBBLE_TYPES, DataType
from kernels.devices import MATRIX, DeviceFacts
from kernels.planning.kernel import Tunables
from kernels.planning.plan import Program, Sums

EMULATED = "EMULATED"  # A tunable of every kernel for the units. With 1, plain OpenCL C stands in for them.
WARP = 32  # As in the headers.

FactorTypes = tuple[DataType, DataType]
_BYTES = frozenset({DataType.S8, DataType.U8})
_SHORT = _BYTES | {*NIBBLE_TYPES, DataType.F8_E5M2, DataType.F8_E4M3}  # Both f16 and bf16 hold these exactly.


class _Units(NamedTuple):
    header: str
    local_memory: int = 0  # What a group gets, where that is more than the driver reports. The probe uses it.


_EMULATION = _Units("emulated.h")
# NVIDIA's driver reports 48 KB, and gives a kernel what the card has, which is 99 KB at least.
_VENDORS = {"nvidia": _Units("nvidia.h", 99 << 10)}


def _units(device: DeviceFacts) -> _Units:
    return _VENDORS.get(device.stack, _EMULATION) if MATRIX in device.capabilities else _EMULATION


def program_for_units(file: str, device: DeviceFacts, defines: Setting) -> Program:
    header = (_EMULATION if defines[EMULATED] else _units(device)).header
    return tuned_program(f"matrix/{file}", defines, "builtin/matrix/unit.h", f"builtin/matrix/{header}")


def local_memory_for(device: DeviceFacts) -> int:
    return _units(device).local_memory


def lack_of_units(device: DeviceFacts, tunables: Tunables) -> str | None:
    needed = "int64" if tunables[EMULATED] else MATRIX
    return f"needs {needed}, which the device lacks" if device.lacking(frozenset({needed})) else None


def sums_with(tunables: Tunables) -> Sums:
    return Sums.EMULATED if tunables[EMULATED] else Sums.MATRIX


def common_half_type(*factors: Operand) -> DataType | None:
    """f16 or bf16, if it holds all their numbers exactly."""
    types = {factor.dtype for factor in factors} - _SHORT
    return next((half for half in (DataType.F16, DataType.BF16) if types <= {half}), None)


def factor_types(operation: SumOfProducts) -> FactorTypes | None:
    """Those in which the units can take its two factors, where f32 stands for tf32."""
    first, second, _ = operation.factored()
    if any(factor.scale or factor.zero for factor in (first, second)):
        return None
    if operation.sums_integers:
        bytes_ = [DataType.S8 if each.dtype in NIBBLE_TYPES else each.dtype for each in (first, second)]
        return (bytes_[0], bytes_[1]) if _BYTES.issuperset(bytes_) else None
    dtype = common_half_type(first, second) or (DataType.F32 if operation.may_use_tf32 else None)
    return (dtype, dtype) if dtype else None
