"""Random numbers and fingerprints."""

from kernels.coded import general, one_launch, program
from kernels.descriptors.hashing import Fingerprint, Uniform
from kernels.planning.plan import Plan

_PROGRAM = program("hashing/hash.cl")
_LONGEST_ROW = 28  # With its seed, 32 bytes. FarmHash has other formulas for longer keys.


def _fingerprint(one: Fingerprint) -> Plan:
    sizes = (one.rows.shape[0], one.row_bytes)
    return one_launch(one.seeds * sizes[0], _PROGRAM, "fingerprint", *sizes, "seeds", "rows", "dst")


def _too_long(one: Fingerprint) -> str | None:
    return f"takes rows of at most {_LONGEST_ROW} bytes" if one.row_bytes > _LONGEST_ROW else None


KERNELS = (
    general(Uniform.name, lambda one: one_launch(one.length, _PROGRAM, "uniform_numbers", "seeds", "dst")),
    general(Fingerprint.name, _fingerprint, objection=_too_long),
)
