"""What the selector must answer, written from docs/design/selection.md.

It reads a case's own words, and neither a manifest nor a descriptor, so that no mistake can cancel out.
"""

import math
from typing import Protocol

from kernels.devices import DeviceFacts


class CaseWords(Protocol):
    """A selector case, as its id spells it."""

    @property
    def name(self) -> str: ...

    @property
    def types(self) -> tuple[str, str]: ...

    @property
    def extents(self) -> dict[str, int]: ...

    @property
    def options(self) -> dict[str, str]: ...


_Size = tuple[int, int, int]
# The eligible kernels from the best down, each with the global and local size of its launches.
Ranking = dict[str, list[tuple[_Size, _Size]]]


def ranking(case: CaseWords, device: DeviceFacts) -> Ranking:
    kernels = {"lstm_gemm": _lstm_gemm, "lstm_elt": _lstm_elt, "matmul": _matmul}[case.name](case, device)
    most = device.max_group_size
    return {name: sizes for name, sizes in kernels.items() if all(math.prod(g) <= most for _, g in sizes)}


def tuned(case: CaseWords, device: DeviceFacts) -> tuple[str, ...]:
    """The tuned kernels of which one must lead, if the case is large. A plain layout leaves no choice."""
    sizes, options = case.extents, case.options
    if case.name == "matmul":
        batch, rows, columns, depth = sizes.values()
        sides = {"src": rows, "wei": columns}
        inputs = [(1 if options.get("shared") == name else batch) * sides[name] * depth for name in sides]
        inputs.append(batch * rows * columns if options.get("bias") == "full" else 0)
        is_plain = batch == 1 and rows <= columns and options.keys() <= {"bias"}
    elif case.name == "lstm_gemm":
        batch, rows, columns = 1, sizes["b"], 4 * sizes["h"]
        depths = [sizes["i"], sizes["h"]] if "hidden" in options else [sizes["i"]]
        depth, directions = sum(depths), 1 + ("direction" in options)
        steps = int(options.get("sequence", 1)) * int(options.get("input_y", 1))
        inputs = [directions * columns * max(depths), rows * steps * sizes["i"]]
        inputs.append(rows * int(options.get("hidden_y", 1)) * sizes["h"] if "hidden" in options else 0)
        is_plain = rows <= columns and not options.keys() & {"yxfb", "byxf", "fyxb"}
    else:
        return ()
    flops, on_cpu = 2 * batch * rows * columns * depth, device.kind == "cpu"
    if not flops or (flops < 2**26 and max(inputs) < 2**20):
        return ()
    methods = ["panels" if on_cpu else "blocked"]
    if not is_plain or min(sizes["k"] if case.name == "matmul" else min(depths), columns // 8) < 2:
        methods += ["dots", "rows"]
    elif case.name == "lstm_gemm" and rows <= 8:
        methods = ["dots"]
    elif rows <= (8 if on_cpu else 4):
        methods = ["rows"]
    return tuple(f"{case.name}_{method}" for method in methods)


def _general(device: DeviceFacts, items: int, second: int, third: int = 1) -> list[tuple[_Size, _Size]]:
    group = max(size for size in (1, 2, 4, 8, 16, 32, 64) if size <= device.max_group_size)
    return [((64 * math.ceil(items / 64), second, third), (group, 1, 1))] if items * second * third else []


def _lstm_gemm(case: CaseWords, device: DeviceFacts) -> Ranking:
    batch, width, rows = case.extents["b"], case.extents["i"], 4 * case.extents["h"]
    general = {"lstm_gemm_general": _general(device, rows, batch)}
    present = {"all", "input", "weights", "output", *case.options}
    present |= {"recurrent"} if "hidden" in case.options else set()
    reordered = any(case.options.get(layout) in present for layout in ("yxfb", "byxf", "fyxb"))
    if reordered or case.types[0] != case.types[1]:
        return general
    gemvs: Ranking = {}
    if "subgroups" in device.capabilities and 16 in device.subgroup_sizes:
        gemvs["lstm_gemv_subgroup"] = [((16, rows, batch), (16, 1, 1))]
    gemvs["lstm_gemv_local"] = [((32, rows, batch), (32, 1, 1))]
    is_one_long_row = batch == 1 and width >= 64 and "input_y" not in case.options
    return gemvs | general if is_one_long_row else general | gemvs


def _lstm_elt(case: CaseWords, device: DeviceFacts) -> Ranking:
    return {"lstm_elt": _general(device, case.extents["h"], case.extents["b"])}


def _matmul(case: CaseWords, device: DeviceFacts) -> Ranking:
    batch, rows, columns, depth = (case.extents[letter] for letter in "bmnk")
    general = {"matmul_general": _general(device, rows * columns, 1, batch)}
    if 0 in (batch, rows, columns, depth):
        return general
    tiled: Ranking = {
        "matmul_tiled": [((16 * math.ceil(columns / 64), 16 * math.ceil(rows / 64), batch), (16, 16, 1))]
    }
    return tiled | general if min(rows, columns) >= 32 and depth >= 16 else general | tiled
