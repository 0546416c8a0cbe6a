"""Random numbers and fingerprints."""

from kernels.builtin.steps.builder import PlanBuilder
from kernels.builtin.steps.kernel import NEEDS_LONG, StepKernel
from kernels.descriptors.hashing import Fingerprint, Uniform
from kernels.planning.kernel import Tunables

_FILE = "hashing/hash.cl"
_LONGEST_ROW = 28  # With its seed, 32 bytes. FarmHash has other formulas for longer keys.


def _uniform(builder: PlanBuilder, op: Uniform) -> None:
    builder.launch(_FILE, "uniform_numbers", op.length, "seeds", "dst")


def _fingerprint(builder: PlanBuilder, op: Fingerprint) -> None:
    height = op.rows.shape[0]
    builder.launch(_FILE, "fingerprint", op.seeds * height, height, op.row_bytes, "seeds", "rows", "dst")


class _Fingerprint(StepKernel[Fingerprint]):
    def objection(self, operation: Fingerprint, tunables: Tunables) -> str | None:
        return f"takes rows of at most {_LONGEST_ROW} bytes" if operation.row_bytes > _LONGEST_ROW else None


KERNELS = (StepKernel.of(Uniform, _uniform), _Fingerprint.of(Fingerprint, _fingerprint, needs=NEEDS_LONG))
