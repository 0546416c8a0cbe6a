"""Every operation that clfarm knows."""

from functools import cache
from importlib import import_module

from kernels.descriptors.operation import Operation

# A family of operations has this name in three places: its OPERATIONS are in `kernels.descriptors`, its
# kernels in `kernels.builtin`, and its REFERENCES in `suites.references`.
FAMILIES = (
    "attention",
    "basics",
    "convolution",
    "detection",
    "elementwise",
    "fixed_point",
    "grouped_matmul",
    "hashing",
    "lstm",
    "matmul",
    "movement",
    "normalization",
    "pooling",
    "reduction",
    "resampling",
    "rnn",
    "softmax",
    "sparse_matmul",
    "training",
)


@cache
def operations() -> dict[str, type[Operation]]:
    """By name, in alphabetical order."""
    modules = (import_module(f"kernels.descriptors.{family}") for family in FAMILIES)
    return dict(sorted((kind.name, kind) for module in modules for kind in module.OPERATIONS))
