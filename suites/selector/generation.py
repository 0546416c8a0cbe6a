"""Generates the suite's ids."""

from collections.abc import Iterator
from itertools import product

from kernels.descriptors.lstm import GATE_ORDERS, LAYOUTS, LstmElt, LstmGemm
from suites.case import Entry
from suites.selector.case import parse_id
from suites.source import Listed, Source

_OPTIONAL = ("", "/bias", "/hidden", "/bias/hidden")
_EVERYTHING = "bias/hidden/direction=1/hidden_y=2/sequence=3/offset=all/pitch=all"


def sources() -> list[Source]:
    ids = [f"selector/{tail}" for part in (_lstm_gemm, _lstm_elt, _matmul) for tail in part()]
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
        for option, tensor in product(("offset", "pitch", "yxfb"), LstmGemm.vocabulary.tensors):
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
        for option, tensor in product(("offset", "pitch"), LstmElt.vocabulary.tensors):
            yield f"{start}/b2h5/cell/{option}={tensor}"
        yield from (
            f"{start}/b3h5/cell/cell_y=2/direction=1/pitch=all/{layout}=all" for layout in LAYOUTS[1:]
        )
    yield from (f"lstm_elt/{types}/b2h17/cell" for types in ("f32:f16", "f16:f32"))


def _matmul() -> Iterator[str]:
    for dtype in ("f32", "f16", "bf16"):
        start = f"matmul/{dtype}"
        yield from (f"{start}/b1m{m}n{n}k{k}" for m, n, k in product((31, 32), (31, 32), (15, 16)))
        for size in (1, 63, 64, 65):
            yield from (f"{start}/b1m{size}n33k17", f"{start}/b1m33n{size}k17", f"{start}/b1m33n33k{size}")
        yield from (
            f"{start}/{sizes}" for sizes in ("b1m1n1k1", "b1m1n512k512", "b1m192n256k320", "b1m2n3k5000")
        )
        yield from (f"{start}/b{batch}m33n35k19{bias}" for batch, bias in product((1, 2), ("", "/bias")))
    for sizes in ("b3m5n7k9", "b2m66n35k19"):
        start = f"matmul/f32/{sizes}"
        yield from (f"{start}/bias={kind}" for kind in ("column", "scalar", "full"))
        yield from (f"{start}/shared={tensor}" for tensor in ("src", "wei"))
        yield from (
            f"{start}/{o}={t}" for o, t in product(("transposed", "pitch"), ("src", "wei", "dst", "all"))
        )
        yield from (
            f"matmul/{types}/{sizes}/bias" for types in ("f32:f16", "f32:bf16", "f16:f32", "bf16:f32")
        )
    yield "matmul/f32/b1m3n5k0/bias"
