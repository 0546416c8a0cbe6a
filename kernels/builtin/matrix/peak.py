"""The kernel that shows what matrix units can do at best."""

from kernels.builtin.matrix.units import EMULATED, WARP, lack_of_units, program_for_units, sums_with
from kernels.descriptors.basics import Arithmetic
from kernels.descriptors.tensor import DataType
from kernels.devices import DeviceFacts
from kernels.planning.kernel import Kernel, Tunables
from kernels.planning.plan import Launch, Plan, Sums, number_of

_BLOCKS, _GROUP = 8, 4 * WARP  # As in peak.cl.
_ROUNDS_IN_A_STEP = 8  # A round is two multiply-adds for each element, and a step of f16 has sixteen.


class MatrixArithmetic(Kernel[Arithmetic]):
    is_reserved = True

    def plan(self, operation: Arithmetic, device: DeviceFacts, tunables: Tunables) -> Plan:
        f16, elements = number_of(DataType.F16), operation.rows * operation.width
        defines = {EMULATED: int(tunables[EMULATED]), "WIDTH": 8, "A_TYPE": f16, "B_TYPE": f16}
        program, items = program_for_units("peak.cl", device, defines), elements // (_BLOCKS * 16 * 16) * WARP
        arguments = elements, operation.rounds // _ROUNDS_IN_A_STEP, "src", "dst"
        return Plan((Launch(program, "matrix_peak", (items,), (_GROUP,), arguments),))

    def sums(self, tunables: Tunables) -> Sums:
        return sums_with(tunables)

    def objection(self, operation: Arithmetic, tunables: Tunables) -> str | None:
        return (
            f"takes rounds in multiples of {_ROUNDS_IN_A_STEP}"
            if operation.rounds % _ROUNDS_IN_A_STEP
            else None
        )

    def lack(self, operation: Arithmetic, device: DeviceFacts, tunables: Tunables) -> str | None:
        return lack_of_units(device, tunables)

    def reason_to_wait(self, operation: Arithmetic, device: DeviceFacts) -> str:
        return "runs only where it is forced, since its speed is not that of f32"

    def default_tunables(self, operation: Arithmetic, device: DeviceFacts) -> Tunables:
        return {EMULATED: 0}
