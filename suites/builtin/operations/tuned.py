"""Small cases for the tuned kernels, which the selector keeps for large problems."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from kernels.descriptors.operation import Operation
from kernels.errors import Unimplemented
from kernels.selection.tunings import Variant
from suites.benchdnn.case import BenchdnnCase
from suites.benchdnn.case import parse_id as parse_benchdnn
from suites.benchdnn.reader import read_command
from suites.builtin.selector.case import parse_id as parse_selector
from suites.model.case import Case, Finding, Harness
from suites.model.source import Reading

START = "operations/kernel="

_HEADS = "--mask=none,buffer,causal_top_left,causal_bottom_right 2x4x11x6:2x2x6x21:2x2x21x13"
_FOUR_BITS = "--matmul --attr-scales=wei:per_ocic:f16:64x1 --attr-zero-points=wei:per_ocic:u4:32x1"
_COMMANDS = {
    "conv_tuned": "--conv --dir=FWD_B,BWD_D,BWD_WB g2mb2ic6ih5iw19oc10kh3kw2sh2sw1ph1pw0 mb3ic29ih6oc7kh3ph1",
    "deconv_tuned": "--deconv --dir=FWD_B,BWD_D,BWD_WB g2mb2ic6ih3iw9oc10kh3kw2sh2sw1ph1pw0",
    "ip_tuned": "--ip --dir=FWD_B --attr-post-ops=relu mb19ic37oc21",
    "fused_matmul_tuned": "--matmul --bia-dt=f32 --attr-post-ops=relu 3x2x19x21:3x1x21x18",
    "rnn_f32_tuned": "--rnn --alg=VANILLA_LSTM --prop=BWD_DW --direction=concat l2t2mb9sic11",
    "sdpa_fused:WIDTH=4:LANES=2:TEAMS=2:WORK_ROWS=2": (
        f"--sdpa {_HEADS} --qtag=abdc --ktag=abdc --vtag=abdc --dtag=abdc 1x1x13x6:1x1x6x3:1x1x3x13"
    ),
    "sdpa_fused:WIDTH=16:LANES=1:TEAMS=1:WORK_ROWS=4": (
        "--sdpa --dt=f16 --mask=buffer_1d,causal_top_left 2x1x18x7:2x1x7x35:2x1x35x16"
    ),
    "matmul_matrix:EMULATED=1": (
        "--matmul --attr-fpmath=tf32 --wtag=ba --bia-dt=f32 70x52:52x72 --stag=ba --wtag=ab 35x37:37x19"
    ),
    "fused_matmul_matrix:EMULATED=1": "--matmul --dt=u8:s8:s32,s8:u8:f32 2x35x208:2x208x72",
    "conv_matrix:EMULATED=1": "--conv --dt=bf16 --dir=FWD_B,BWD_WB g2mb2ic18ih5iw19oc10kh3kw2sh2sw1ph1pw0",
    "deconv_matrix:EMULATED=1": "--deconv --dt=bf16 --dir=BWD_D mb2ic6ih3iw9oc10kh3kw2sh2sw1ph1pw0",
    "ip_matrix:EMULATED=1": "--ip --dt=s8:s8:f32 --attr-post-ops=relu mb19ic37oc21",
    "sdpa_matrix:EMULATED=1": "--sdpa --dt=f16 --mask=causal_top_left 1x2x24x16:1x1x16x40:1x1x40x16",
    "matmul_4bit:LANES=4:TEAMS=2:WORK_COLUMNS=2": (
        f"{_FOUR_BITS} --dt=f16:s4:f16 --wtag=ba 3x320:320x7 --attr-post-ops=relu --stag=ba 1x64:64x9 "
        "--attr-scales=src:common:0.5 --attr-zero-points= 2x32:32x3"
    ),
    "matmul_4bit:LANES=16:TEAMS=1:WORK_COLUMNS=2": f"{_FOUR_BITS} --dt=f16:u4:f16 --wtag=ba 1x576:576x3",
    "matmul_4bit:LANES=2:TEAMS=2:WORK_COLUMNS=16": (
        f"{_FOUR_BITS} --dt=f32:u4:f32 2x1x192:1x192x56 "
        "--dt=bf16:f4_e2m1:bf16 --attr-scales=wei:per_oc:f32 --attr-zero-points=wei:per_oc:s4 1x96:96x24"
    ),
}


def _blocked(rows: int, columns: int, work: int, depth: int, order: int) -> str:
    shares = f"WORK_ROWS={work}:WORK_COLUMNS={work}"
    return f"matmul_blocked:TILE_ROWS={rows}:TILE_COLUMNS={columns}:{shares}:DEPTH={depth}:ORDER={order}"


def _emulated(rows: int, columns: int, warp_rows: int, steps: int, stages: int) -> str:
    sizes = f"TILE_ROWS={rows}:TILE_COLUMNS={columns}:WARP_ROWS={warp_rows}:WARP_COLUMNS=32"
    return f"matmul_matrix:{sizes}:STEPS={steps}:STAGES={stages}:EMULATED=1"


_DOTS = "dots:WIDTH=4:LANES=8:TEAMS=2:WORK_COLUMNS=4:UNROLL=2:WORK_ROWS=2"
_WIDE_DOTS = "matmul_dots:WIDTH=16:LANES=1:TEAMS=1:WORK_COLUMNS=2:WORK_ROWS=4"
_ROWS = "matmul_rows:WIDTH=4:WORK_VECTORS=2:LANES=4:TEAMS=8:UNROLL=1:WORK_ROWS=2"
_PANELS = "matmul_panels:WIDTH=4:STRIP_ROWS=4:PANEL_VECTORS=3:DEPTH=32"
# M, N and K. A program is built for each kernel, type and alignment, so sizes keep to one alignment.
_QUADS = ((4, 4, 4), (20, 36, 28), (68, 132, 52))
_ODD = ((3, 5, 1), (19, 35, 27), (67, 69, 41))
_FLAT = ((2, 8, 4), (3, 36, 72), (4, 68, 40))
_FLAT_ODD = ((2, 5, 3), (3, 37, 75), (4, 31, 41))
_PIECES = ((8, 8, 8), (40, 72, 64), (136, 80, 200))
# The kernel, the types, the options and the sizes.
_PRODUCTS = (
    (_blocked(64, 128, 8, 16, 1), "f16", ("bias", "bias=full/shared=src"), _QUADS),
    (_blocked(16, 64, 4, 8, 2), "f32", ("transposed=src",), _QUADS),
    (_blocked(64, 32, 4, 8, 0), "f32", ("bias=column/transposed=wei",), _QUADS),
    (_blocked(32, 32, 4, 32, 1), "bf16", ("bias/pitch=all/transposed=src", "bias/transposed=src"), _ODD[1:]),
    (_emulated(64, 64, 32, 2, 3), "f16", ("bias=full",), _PIECES),
    (_emulated(32, 128, 16, 4, 2), "bf16", ("transposed=all",), _PIECES),
    (f"matmul_{_DOTS}", "f32", ("bias=full/transposed=wei", "transposed=all", "bias"), _FLAT + _FLAT_ODD),
    (_WIDE_DOTS, "bf16", ("transposed=wei",), _FLAT_ODD),
    (_ROWS, "f16", ("bias=full", "transposed=src"), _FLAT + _FLAT_ODD),
    (_PANELS, "f32", ("bias=column", "bias=scalar", "bias/transposed=all", "bias=full/transposed=all"), _ODD),
    (_PANELS, "f16:f32", ("bias/pitch=all",), _QUADS),
)


@dataclass(frozen=True, slots=True)
class ForcedCase:
    """A case of benchdnn's, on one kernel."""

    kernel: str  # Perhaps with tunables.
    inner: BenchdnnCase

    @property
    def id(self) -> str:
        return f"{START}{self.kernel}/{self.inner.id}"

    @property
    def suite(self) -> str:
        return "operations/tuned"

    def operations(self) -> list[Operation]:
        return self.inner.operations()

    def sizes(self) -> dict[str, int]:
        return self.inner.sizes()

    def resized(self, sizes: dict[str, int]) -> "ForcedCase":
        return replace(self, inner=self.inner.resized(sizes))

    def run(self, harness: Harness) -> Finding:
        from suites.execution.problem import Problem

        if harness.context.kernel not in (None, Variant.parse(self.kernel).kernel):
            raise Unimplemented(f"the case is for {self.kernel}, not {harness.context.kernel}")
        return Problem(self.inner.operation(), self.id, self.kernel).run(harness)


def parse_id(case_id: str) -> ForcedCase:
    kernel, _, inner = case_id.removeprefix(START).partition("/")
    return ForcedCase(kernel, parse_benchdnn(inner))


def cases() -> Iterator[Case]:
    for kernel, command in _COMMANDS.items():
        for entry in read_command(command, Reading()):
            yield parse_id(f"{START}{kernel}/{entry.case.id}")
    for kernel, types, choices, sizes in _PRODUCTS:
        for options in choices:
            for m, n, k in sizes:
                start = f"selector/matmul/{types}/b2m{m}n{n}k{k}/{options}/kernel={kernel}"
                yield parse_selector(f"{start}:SPLITS=1")
            if options == choices[0] and "blocked" not in kernel:
                yield parse_selector(f"{start}:SPLITS=2")
    start = f"selector/lstm_gemm/f32/b3i41h19/bias/hidden/kernel=lstm_gemm_{_DOTS}"
    yield from (parse_selector(f"{start}:SPLITS={splits}") for splits in (1, 2))
