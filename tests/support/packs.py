"""Small kernel packs for matmul, right and wrong."""

from farm.config.contexts import context_of
from farm.model.request import Request, Selection

SOURCE = """\
__kernel void mine(__global const float *src, __global const float *wei, __global float *dst,
                   int M, int N, int K)
{
    const int n = get_global_id(0), m = get_global_id(1);
    float sum = 0.0f;
    for (int k = 0; k < K; k++)
        sum += src[m * K + k] * wei[k * N + n];
    dst[m * N + n] = sum;
}
"""
STORE = "dst[m * N + n] = sum;"
_LOOP = "for (int k = 0; k < K; k++)"
# A change by which the kernel does its work three times, and is still right.
THREE_TIMES = _LOOP, f"volatile float kept; for (int i = 0; i < 3; i++, kept = sum) if (sum = 0, 1) {_LOOP}"
KEYS = {
    "name": '"mine"',
    "op": '"matmul"',
    "source": '"mine.cl"',
    "entry": '"mine"',
    "types": '["f32"]',
    "args": '["src", "wei", "dst", "M", "N", "K"]',
    "global": '["N", "M"]',
    "local": "[1, 1]",
}


def write_pack(folder, change=("", ""), **keys):
    """`change` replaces a part of the source. `keys` are TOML values, or None to leave a key out."""
    assert change[0] in SOURCE
    folder.mkdir(exist_ok=True)
    (folder / "mine.cl").write_text(SOURCE.replace(*change))
    table = KEYS | {key.rstrip("_"): value for key, value in keys.items()}
    lines = [f"{key} = {value}" for key, value in table.items() if value]
    (folder / "pack.toml").write_text("\n".join(["[[kernel]]", *lines]))
    return folder


def races(once_in):
    """A change by which one element is wrong in one launch of so many. Only for a CPU."""
    tick = "(uint)((ulong)__builtin_readcyclecounter() * 2654435761ul >> 20)"
    return STORE, f"if (m == 1 && n == 5 && {tick} % {once_in} == 0) sum += 1000; {STORE}"


def read_context(folders, kernel, build_options=""):
    folders = tuple(map(str, folders))
    return context_of(
        Request(selection=Selection(), kernels=folders, kernel=kernel, build_options=build_options)
    )
