"""Generates the suite's ids."""

from collections.abc import Iterator
from itertools import product

from kernels.descriptors.lstm import GATE_ORDERS, LAYOUTS, LstmElt, LstmGemm
from suites.builtin.selector.case import parse_id
from suites.model.case import Entry
from suites.model.source import Listed, Source

_OPTIONAL = ("", "/bias", "/hidden", "/bias/hidden")
_EVERYTHING = "bias/hidden/direction=1/hidden_y=2/sequence=3/offset=all/pitch=all"
_SMALL_TILE = "TILE_ROWS=32:TILE_COLUMNS=64:WORK_ROWS=8:WORK_COLUMNS=8:DEPTH=8"


def sources() -> list[Source]:
    ids = [f"selector/{tail}" for part in (_lstm_gemm, _lstm_elt, _matmul, _tuned) for tail in part()]
    cases = {case.id: case for case in map(parse_id, ids)}
    return [Listed([Entry(case) for case in cases.values()])]


def _lstm_gemm() -> Iterator[str]:
    for dtype in ("f32", "f16"):
        start = f"lstm_gemm/{dtype}"
        for batch, width, optional in product((1, 2), (63, 64, 65), _OPTIONAL):
            yield f"{start}/b{batch}i{width}h3{optional}"
        # Every remainder of a lane's four elements, and both sides of each kernel's step and group.
        yield from (f"{start}/b1i{width}h2/bias" for width in (1, 2, 3, 4, 66, 67, 127, 128, 129, 260))
        yield from (f"{start}/b1i64h{size}/hidden" for size in (1, 15, 16, 17, 63, 64, 65, 130))
        yield f"{start}/b1i1024h1024/bias/hidden"
        for batch, direction, own in product((1, 3), (0, 1), ("", "/input_y=2", "/hidden_y=2")):
            yield f"{start}/b{batch}i64h5/bias/hidden/direction={direction}{own}"
        for option, tensor in product(("offset", "pitch", "yxfb"), LstmGemm.schema.tensors):
            yield f"{start}/b{1 + (option == 'pitch')}i66h5/bias/hidden/{option}={tensor}"
        for batch in (1, 2):
            yield f"{start}/b{batch}i65h6/sequence=2"
            yield from (f"{start}/b{batch}i65h6/{_EVERYTHING}/{layout}=all" for layout in LAYOUTS[1:])
            for kernel, width in product(("lstm_gemv_subgroup", "lstm_gemv_local"), (63, 64, 197)):
                yield f"{start}/b{batch}i{width}h7/{_EVERYTHING}/kernel={kernel}"
    for types, batch, width in product(("f32:f16", "f16:f32"), (1, 2), (63, 64)):
        yield f"lstm_gemm/{types}/b{batch}i{width}h3/bias/hidden"


def _lstm_elt() -> Iterator[str]:
    for dtype in ("f32", "f16"):
        start = f"lstm_elt/{dtype}"
        for options in product(("", "/clip=0.3"), ("", "/input_forget"), ("", "/cell")):
            yield f"{start}/b4h3{''.join(options)}"
        yield from (f"{start}/b2h9/cell/clip=1.5/order={order}" for order in GATE_ORDERS)
        yield from (f"{start}/b{batch}h{size}/cell" for batch, size in product((1, 2), (1, 63, 64, 65)))
        yield from (f"{start}/b2h5/cell/direction={d}{own}" for d, own in product((0, 1), ("", "/cell_y=2")))
        for option, tensor in product(("offset", "pitch"), LstmElt.schema.tensors):
            yield f"{start}/b2h5/cell/{option}={tensor}"
        for layout in LAYOUTS[1:]:
            yield f"{start}/b3h5/cell/cell_y=2/direction=1/pitch=all/{layout}=all"
    yield from (f"lstm_elt/{types}/b2h17/cell" for types in ("f32:f16", "f16:f32"))


def _matmul() -> Iterator[str]:
    for dtype in ("f32", "f16", "bf16"):
        start = f"matmul/{dtype}"
        yield from (f"{start}/b1m{m}n{n}k{k}" for m, n, k in product((31, 32), (31, 32), (15, 16)))
        for size in (1, 63, 64, 65):
            yield from (f"{start}/b1m{size}n33k17", f"{start}/b1m33n{size}k17", f"{start}/b1m33n33k{size}")
        yield from (f"{start}/b1m{sizes}" for sizes in ("1n1k1", "1n512k512", "192n256k320", "2n3k5000"))
        # PoCL 7.1 has lost the guard of a work item's last store, which only such sizes need.
        yield from (f"{start}/b1m{m}n{n}k16" for m, n in ((64, 52), (50, 64), (113, 127)))
        yield from (f"{start}/b{batch}m33n35k19{bias}" for batch, bias in product((1, 2), ("", "/bias")))
    for sizes in ("b3m5n7k9", "b2m66n35k19"):
        start = f"matmul/f32/{sizes}"
        yield from (f"{start}/bias={kind}" for kind in ("column", "scalar", "full"))
        yield from (f"{start}/shared={tensor}" for tensor in ("src", "wei"))
        for option, tensor in product(("transposed", "pitch"), ("src", "wei", "dst", "all")):
            yield f"{start}/{option}={tensor}"
        for types in ("f32:f16", "f32:bf16", "f16:f32", "bf16:f32"):
            yield f"matmul/{types}/{sizes}/bias"
    yield "matmul/f32/b1m3n5k0/bias"


def _tuned() -> Iterator[str]:
    """A tuned kernel is built for each type and alignment, so these keep to a few, and vary sizes."""
    for sizes in ("m1n1024k1023", "m1n1024k1024", "m256n256k511", "m256n256k512"):
        yield f"matmul/f32/b1{sizes}"
    for splits in ("SPLITS=1", "SPLITS=3"):
        blocked = f"kernel=matmul_blocked:{_SMALL_TILE}:{splits}"
        for sizes in "m2n4k4 m31n60k8 m32n52k8 m29n64k8 m32n64k12 m33n68k16 m70n132k100".split():
            yield f"matmul/f32/b2{sizes}/{blocked}"

        for m, n, k in ((1, 1, 1), (5, 15, 31), (6, 16, 128), (7, 17, 129), (13, 33, 300), (400, 550, 40)):
            yield f"matmul/f32/b1m{m}n{n}k{k}/bias/kernel=matmul_panels:{splits}"
        for size, k in ((16, 1), (17, 40), (63, 17), (64, 65), (65, 130), (257, 300)):
            yield f"matmul/f32/b2m1n{size}k{k}/bias/kernel=matmul_rows:{splits}"
        for n, k in ((1, 1), (3, 7), (4, 8), (5, 9), (9, 16), (17, 131)):
            yield f"matmul/f32/b2m1n{n}k{k}/bias/transposed=wei/kernel=matmul_dots:{splits}"
        yield f"matmul/f32/b1m65n1k40/transposed=src/kernel=matmul_rows:{splits}"
        yield f"matmul/f32/b1m65n1k40/bias=column/kernel=matmul_dots:{splits}"
    for m, n, k in ((2, 3, 3), (31, 63, 7), (32, 63, 7), (31, 64, 7), (33, 65, 9), (67, 131, 35)):
        yield f"matmul/f16/b2m{m}n{n}k{k}/bias/transposed=wei/kernel=matmul_blocked:{_SMALL_TILE}:SPLITS=1"
    start = "b3m13n35k19"
    for option in ("bias=full", "shared=src", "shared=wei", "transposed=all", "transposed=wei", "pitch=all"):
        yield f"matmul/f32/{start}/{option}/kernel=matmul_panels"
    yield from (f"matmul/{types}/{start}/bias/kernel=matmul_panels" for types in ("f16", "bf16", "f16:f32"))

    for dtype, (width, size) in product(("f32", "f16"), ((1, 1), (7, 8), (16, 17), (131, 33))):
        yield f"lstm_gemm/{dtype}/b1i{width}h{size}/{_EVERYTHING}/kernel=lstm_gemm_dots"
        yield f"lstm_gemm/{dtype}/b4i{width}h{size}/{_EVERYTHING}/kernel=lstm_gemm_panels"
    yield "lstm_gemm/f32/b1i9h5/bias/hidden/yxfb=all/kernel=lstm_gemm_dots"
    yield "lstm_gemm/f32/b19i9h1/bias/hidden/yxfb=all/kernel=lstm_gemm_rows"
    yield f"lstm_gemm/f32/b33i36h20/bias/hidden/yxfb=weights/kernel=lstm_gemm_blocked:{_SMALL_TILE}"
