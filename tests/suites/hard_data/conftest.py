import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from suites.catalog import parse_case
from tests.support.harness import cases_of
from tests.support.packs import SOURCE, read_context, write_pack

METHODS = Path(__file__).with_name("methods") / "methods.cl"

# The operation, the entry, the features, the arguments ahead of the method, and the global size.
KERNELS = {
    "tanh": ("eltwise", "activation", "tanh", "src dst 0", "dst_elements"),
    "gelu": ("eltwise", "activation", "gelu_tanh", "src dst 1", "dst_elements"),
    "relu": ("eltwise", "relu", "relu", "src dst", "dst_elements"),
    "matmul_gelu": ("matmul", "matmul_gelu", "post-op:gelu_tanh", "src wei dst N K", "dst_elements"),
    "matmul_bias": ("matmul", "matmul_bias", "bias", "src wei bias dst N K", "dst_elements"),
    "matmul_sum": ("matmul", "matmul_sum", "post-op:sum", "src wei dst N K", "dst_elements"),
    "variance": ("lnorm", "lnorm", "", "src mean variance dst C eps", "rows"),
    "softmax": ("softmax", "softmax", "beta", "src dst length inner beta", "outer * inner"),
}


@pytest.fixture
def run_pack(harness, tmp_path):
    """Gives the finding of a kernel of methods.cl, as a pack, on a case's id or a benchdnn line."""

    def finding(kernel, method, problem, data, **keys):
        op, entry, features, arguments, size = KERNELS[kernel]
        table = {
            "op": op,
            "entry": entry,
            "features": features.split(),
            "args": [*arguments.split(), str(method)],
            "global": [size],
            "local": [1],
        }
        keys |= {key: json.dumps(value) for key, value in table.items()}
        folder = write_pack(tmp_path / "pack", (SOURCE, METHODS.read_text()), **keys)
        [case] = cases_of(problem) if problem.startswith("--") else [parse_case(problem)]
        return case.run(harness.with_context(replace(read_context([folder], "mine"), data=data)))

    return finding
