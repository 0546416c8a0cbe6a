"""The matmul driver, which the legacy dialect lacks."""

import re
from collections.abc import Iterator

from kernels.descriptors.grouped_matmul import GROUP
from kernels.descriptors.matmul import Matmul, matrix_axes, product_shape
from kernels.descriptors.operation import require
from kernels.descriptors.products import SumOfProducts
from kernels.errors import Invalid
from suites.benchdnn import dims, layouts, matmul_encodings, options
from suites.benchdnn.driver import Driver, Option, Settings, State, split_name
from suites.benchdnn.lowering import Lowering, masked, operand

_TENSORS = ("src", "wei", "dst")


def _masks(text: str) -> str:
    if not re.fullmatch(r"\d+(:\d+)?", text, re.ASCII):
        raise ValueError("it takes SRC:WEI, two whole numbers")
    masks = [int(mask) for mask in (text.split(":") * 2)[:2]]
    return "{}:{}".format(*masks) if any(masks) else ""


class Products:
    def parse(self, text: str) -> tuple[str, str]:
        sizes, name = split_name(text)
        if not re.fullmatch(r"\d{1,18}(x\d{1,18})+(:\d{1,18}(x\d{1,18})+){1,2}", sizes, re.ASCII):
            raise ValueError("it must read MxK:KxN, perhaps with batch sizes ahead and dst's sizes behind")
        src, wei, *dst = dims.shapes(sizes)
        return dims.spelled([src, wei, *(shape for shape in dst if shape != product_shape(src, wei))]), name

    def sizes(self, descriptor: str) -> dict[str, int]:
        src, wei, *_ = dims.shapes(descriptor)
        *batch, rows, columns = product_shape(src, wei)
        return {"M": rows, "N": columns, "K": src[-1]} | {f"B{axis}": size for axis, size in enumerate(batch)}

    def resized(self, descriptor: str, sizes: dict[str, int]) -> str:
        """An operand that was broadcast along a batch axis still is."""
        shapes = []
        for shape, names in zip(dims.shapes(descriptor), ("MK", "KN"), strict=False):
            batch = [n if n == 1 else sizes.get(f"B{axis}", n) for axis, n in enumerate(shape[:-2])]
            shapes.append((*batch, *(sizes[name] for name in names)))
        return dims.spelled(shapes)

    def normalize(self, settings: Settings, descriptor: str) -> tuple[Settings, str]:
        if not settings["grouped"] and len({part.count("x") for part in descriptor.split(":")}) > 1:
            raise ValueError("the tensors need the same number of sizes")
        if settings["bia-dt"] == "undef":
            settings = dict(settings)
            settings.pop("bia_mask", None)
        return settings, descriptor


def _split(state: State) -> Iterator[State]:
    """No bias counts once, whatever the list of masks."""
    for dtype in state["bia-dt"]:
        yield state | {"bia-dt": (dtype,), "bia_mask": state["bia_mask"][: 1 if dtype == "undef" else None]}


def _lower(settings: Settings, descriptor: str) -> SumOfProducts:
    shapes = _shapes(descriptor, settings["grouped"])
    types, tags = (settings["dt"].split(":") * 3)[:3], [settings[f"{name[0]}tag"] for name in _TENSORS]
    strides, ranks = (settings["strides"] or "::").split(":"), list(map(len, shapes))
    _check_runtime_sizes(settings["runtime_dims_masks"], ranks[0], tags, strides)
    last_axes = ({"per_oc": 1 << n - 1, "per_dim_1": 1 << n - 1, "per_ocic": 3 << n - 2} for n in ranks)
    lowering = Lowering(settings, dict(zip(_TENSORS, last_axes, strict=True)))

    axes = [matrix_axes(rank, *letters) for rank, letters in zip(ranks, ("MK", "KN", "MN"), strict=True)]
    if settings["grouped"]:
        require(not settings["encoding"].strip(":"), "--grouped does not go with --encoding")
        axes = [(GROUP, *names[1:]) if names[2:] else names for names in axes]
        operands = list(map(operand, _TENSORS, types, axes, shapes, tags, strides))
        return matmul_encodings.grouped(lowering, settings["grouped"], operands, settings["bia-dt"])
    src, wei, dst = map(operand, _TENSORS, types, axes, shapes, tags, strides)
    bias = None
    if settings["bia-dt"] != "undef":
        bias = masked("bias", settings["bia-dt"], dst, int(settings["bia_mask"]))
    Matmul(first=src, second=wei, bias=bias, result=dst).validate()  # The attributes count on sound shapes.
    src, wei, dst = map(lowering.quantized, (src, wei, dst))
    (dst, scaling), dropout = lowering.with_computed_scales(dst), lowering.dropout(dst)
    dense = lowering.build(Matmul, dst, first=src, second=wei, bias=bias, dropout=dropout, scaling=scaling)
    return matmul_encodings.sparse(settings["encoding"], dense) if settings["encoding"].strip(":") else dense


def _shapes(descriptor: str, grouped: str) -> list[dims.Shape]:
    """Of src, wei and dst."""
    src, wei, *given = dims.shapes(descriptor)
    if not grouped:
        return [src, wei, *(given or [product_shape(src, wei)])]
    groups_terms, lengths = matmul_encodings.groups(grouped)
    is_sound = (len(src), len(wei)) == (2, 2 if groups_terms else 3)
    require(is_sound, f"these groups need the shapes MxK:{'' if groups_terms else 'Gx'}KxN")
    dst = (*[len(lengths)] * groups_terms, src[0], wei[-1])
    require(given in ([], [dst]), f"dst must be {dims.spelled([dst])}")
    return [src, wei, dst]


def _check_runtime_sizes(masks: str, rank: int, tags: list[str], strides: list[str]) -> None:
    """Every size is an argument of the kernels here, so the masks only decide whether the case is valid."""
    if not masks:
        return
    src, wei = map(int, masks.split(":"))
    if src >> rank - 1 & 1 != wei >> rank - 2 & 1:
        raise Invalid("K must be known only at run time in both src and wei, or in neither")
    if (src ^ wei) & 2 ** (rank - 2) - 1:
        raise Invalid("a batch size must be known only at run time in both src and wei, or in neither")
    dst = src & (2 ** (rank - 1) - 1) | wei & 2 ** (rank - 1)
    for name, mask, tag, given in zip(_TENSORS, (src, wei, dst), tags, strides, strict=True):
        if mask and tag == "any" and not given:
            raise Invalid(f"{name} has sizes that are known only at run time, so it needs a tag or strides")


_OPTIONS = (
    options.types("dt", 3, bare=True),
    *(Option(f"{name[0]}tag", "any", layouts.parse_tag) for name in _TENSORS),
    Option("encoding", ""),
    Option("grouped", ""),
    options.strides("SRC", "WEI", "DST"),
    Option("runtime_dims_masks", "", _masks),
    *options.ATTRIBUTES,
    options.BIAS_TYPE,
    options.whole_number("bia_mask", 2),
)
CURRENT = Driver("matmul", _OPTIONS, Products(), _lower, split=_split)
