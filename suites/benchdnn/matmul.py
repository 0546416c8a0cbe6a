"""The matmul driver, which only the current dialect has."""

import re
from collections.abc import Iterator

from kernels.descriptors.matmul import Matmul, Operand
from kernels.descriptors.tensor import DataType
from kernels.errors import Invalid, Unimplemented
from suites.benchdnn import layouts
from suites.benchdnn.driver import (
    ATTRIBUTES,
    CONTEXTS,
    TYPES,
    Dialect,
    Driver,
    Option,
    Settings,
    State,
    choice,
    whole_number,
)

_TENSORS = ("src", "wei", "dst")
_COVERED_TYPES = ("f32", "f16", "bf16")
# With any value but their default, these change the result. A lower fpmath only permits less precision.
_UNCOVERED = ("encoding", "grouped", *(option.name for option in ATTRIBUTES if option.default == ""))


def _types(text: str) -> str:
    names = text.lower().split(":")
    if len(names) not in (1, 3) or not set(names) <= set(TYPES):
        raise ValueError(f"it takes one type or SRC:WEI:DST, of {', '.join(TYPES)}")
    return names[0] if len(set(names)) == 1 else ":".join(names)


def _strides(text: str) -> str:
    if not re.fullmatch(r"(\d+(x\d+)*)?(:(\d+(x\d+)*)?){2}", text, re.ASCII):
        raise ValueError("it takes SRC:WEI:DST, each empty or such as 64x1")
    return text.strip(":") and text


def _masks(text: str) -> str:
    if not re.fullmatch(r"\d+(:\d+)?", text, re.ASCII):
        raise ValueError("it takes SRC:WEI, two whole numbers")
    masks = [int(mask) for mask in (text.split(":") * 2)[:2]]
    return "{}:{}".format(*masks) if any(masks) else ""


def _shapes(descriptor: str) -> list[tuple[int, ...]]:
    return [tuple(map(int, part.split("x"))) for part in descriptor.split(":")]


def _descriptor(text: str) -> tuple[str, str]:
    sizes, _, name = text.partition("n")
    sizes = sizes.removesuffix("_")
    if not re.fullmatch(r"\d{1,18}(x\d{1,18})+(:\d{1,18}(x\d{1,18})+){1,2}", sizes, re.ASCII):
        raise ValueError("it must read MxK:KxN, perhaps with batch sizes ahead and dst's sizes behind")
    src, wei, *dst = _shapes(sizes)
    if len(src) != len(wei) or any(len(shape) != len(src) for shape in dst):
        raise ValueError("the tensors need the same number of sizes")
    shapes = [src, wei, *(shape for shape in dst if shape != _product_shape(src, wei))]
    return ":".join("x".join(map(str, shape)) for shape in shapes), name.strip('"\u201c\u201d')


def _product_shape(src: tuple[int, ...], wei: tuple[int, ...]) -> tuple[int, ...]:
    return (*(b if a == 1 else a for a, b in zip(src[:-2], wei, strict=False)), src[-2], wei[-1])


def _sizes(descriptor: str) -> dict[str, int]:
    src, wei, *_ = _shapes(descriptor)
    *batch, rows, columns = _product_shape(src, wei)
    return {"M": rows, "N": columns, "K": src[-1]} | {f"B{axis}": size for axis, size in enumerate(batch)}


def _resized(descriptor: str, sizes: dict[str, int]) -> str:
    """An operand that was broadcast along a batch axis still is."""
    shapes = []
    for shape, names in zip(_shapes(descriptor), ("MK", "KN"), strict=False):
        batch = [size if size == 1 else sizes[f"B{axis}"] for axis, size in enumerate(shape[:-2])]
        shapes.append("x".join(map(str, (*batch, *(sizes[name] for name in names)))))
    return ":".join(shapes)


def _split(state: State) -> Iterator[State]:
    """No bias counts once, whatever the list of masks."""
    for dtype in state["bia-dt"]:
        yield state | {"bia-dt": (dtype,), "bia_mask": state["bia_mask"][: 1 if dtype == "undef" else None]}


def _normalize(settings: Settings, descriptor: str) -> tuple[Settings, str]:
    return {k: v for k, v in settings.items() if k != "bia_mask" or settings["bia-dt"] != "undef"}, descriptor


def _lower(settings: Settings, descriptor: str) -> Matmul:
    shapes = _shapes(descriptor)
    shapes = [*shapes, _product_shape(*shapes[:2])][:3]
    types, tags = (settings["dt"].split(":") * 3)[:3], [settings[f"{name[0]}tag"] for name in _TENSORS]
    strides = (settings["strides"] or "::").split(":")
    _check_runtime_sizes(settings["runtime_dims_masks"], len(shapes[0]), tags, strides)

    missing = [f"--{name}={settings[name]}" for name in _UNCOVERED if settings[name]]
    missing += [
        f"--{name[0]}tag={tag}" for name, tag in zip(_TENSORS, tags, strict=True) if layouts.is_blocked(tag)
    ]
    missing += [f"--dt={settings['dt']}"] * (not set(types) <= set(_COVERED_TYPES))
    missing += [f"--bia-dt={settings['bia-dt']}"] * (settings["bia-dt"] not in ("undef", *_COVERED_TYPES))
    if missing:
        raise Unimplemented(f"no kernel covers {' '.join(missing)}")

    src, wei, dst = (
        Operand(
            DataType(dtype),
            shape,
            tuple(map(int, given.split("x"))) if given else layouts.strides(tag, shape),
        )
        for dtype, shape, tag, given in zip(types, shapes, tags, strides, strict=True)
    )
    bias = None
    if settings["bia-dt"] != "undef":
        shape = tuple(
            size if int(settings["bia_mask"]) >> axis & 1 else 1 for axis, size in enumerate(dst.shape)
        )
        bias = Operand(DataType(settings["bia-dt"]), shape)
    matmul = Matmul(src, wei, dst, bias)
    matmul.validate()
    return matmul


def _check_runtime_sizes(masks: str, rank: int, tags: list[str], strides: list[str]) -> None:
    """Every size is an argument of the kernels here, so the masks only decide whether the case is valid."""
    if not masks:
        return
    src, wei = map(int, masks.split(":"))
    dst = (src | wei) & (2 ** (rank - 2) - 1) | src & 2 ** (rank - 2) | wei & 2 ** (rank - 1)
    for name, mask, tag, given in zip(_TENSORS, (src, wei, dst), tags, strides, strict=True):
        if mask and tag == "any" and not given:
            raise Invalid(f"{name} has sizes that are known only at run time, so it needs a tag or strides")


CURRENT = Driver(
    name="matmul",
    dialect=Dialect.CURRENT,
    options=(
        Option("dt", "f32", _types, bare=True),
        *(Option(f"{name[0]}tag", "any", layouts.parse_tag) for name in _TENSORS),
        Option("encoding", ""),
        Option("grouped", ""),
        Option("strides", "", _strides),
        Option("runtime_dims_masks", "", _masks),
        *ATTRIBUTES,
        *CONTEXTS,
        choice("bia-dt", "undef", *TYPES),
        whole_number("bia_mask", 2),
    ),
    descriptor=_descriptor,
    sizes=_sizes,
    resized=_resized,
    split=_split,
    normalize=_normalize,
    suite=lambda settings: f"benchdnn/matmul/{settings['dt'].partition(':')[0]}",
    lower=_lower,
)
