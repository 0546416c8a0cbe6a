"""Fixed-point curves."""

from kernels.coded import general, one_launch, program
from kernels.descriptors.fixed_point import Squash
from kernels.planning.plan import Plan

_PROGRAM = program("fixed_point/squash.cl")


def _squash(one: Squash) -> Plan:
    return one_launch(one.src.elements, _PROGRAM, "squash", one.integer_bits, int(one.is_tanh), "src", "dst")


KERNELS = (general(Squash.name, _squash),)
