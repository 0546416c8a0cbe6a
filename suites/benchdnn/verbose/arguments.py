"""From one call in a log to benchdnn's arguments. Functions raise ValueError with the reason."""

import re
from collections.abc import Callable, Iterable

from suites.benchdnn.driver import Dialect
from suites.benchdnn.intermediate.attributes import function
from suites.benchdnn.registry import find_driver
from suites.benchdnn.verbose.attributes import options_of
from suites.benchdnn.verbose.calls import Call, LoggedTensor

_Options = dict[str, str]

_DRIVERS = {
    "convolution": "conv",
    "deconvolution": "deconv",
    "inner_product": "ip",
    "pooling": "pool",
    "batch_normalization": "bnorm",
    "layer_normalization": "lnorm",
    "group_normalization": "gnorm",
    "logsoftmax": "softmax",
    "gemm": "matmul",
}
_DIRECTIONS = {
    "forward_training": "FWD_D",
    "forward_inference": "FWD_I",
    "forward_scoring": "FWD_I",
    "backward_data": "BWD_D",
    "backward_weights": "BWD_W",
    "backward": "BWD_DW",
}
_SOURCE, _RESULT = (
    ("src", "data", "src_a", "diff_src", "diff"),
    ("src_fused", "dst", "diff_dst", "data", "src"),
)


def _joined(tensors: Iterable[LoggedTensor], field: str) -> str:
    return ":".join(getattr(tensor, field) for tensor in tensors)


def _one_type(call: Call) -> _Options:
    data = call.tensor(*_SOURCE)
    return {"dt": data.dtype, "tag": data.tag}


def _two_types(call: Call) -> _Options:
    """In the spellings of all drivers with a source and a result."""
    src, dst = pair = call.tensor(*_SOURCE), call.tensor(*_RESULT)
    types = {"dt": _joined(pair, "dtype"), "sdt": src.dtype, "ddt": dst.dtype}
    return types | {"tag": src.tag, "stag": src.tag, "dtag": dst.tag, "strides": _joined(pair, "strides")}


def _weighted(call: Call) -> _Options:
    tensors = call.tensor(*_SOURCE), call.tensor("wei", "src_b"), call.tensor(*_RESULT)
    options = {"dt": _joined(tensors, "dtype"), "strides": _joined(tensors, "strides")}
    options |= {f"{letter}tag": tensor.tag for letter, tensor in zip("swd", tensors, strict=True)}
    if bias := call.first_of("bia"):
        options |= {"bia-dt": bias.dtype, "bia_mask": (re.findall(r"_mask([0-9]+)", bias.flags) or ["2"])[0]}
    return options


def _matmul(call: Call) -> _Options:
    """The log does not have the lengths of groups, so they are made about equal."""
    src, wei = call.tensor(*_SOURCE), call.tensor("wei")
    if src.encoding[:1] != ("grouped",):
        encodings = ":".join("".join(tensor.encoding[:1]) for tensor in (src, wei)) + ":"
        return _weighted(call) | {"encoding": encodings.strip(":") and encodings}
    axis, count = map(int, src.encoding[1:3])
    whole = int(re.split("[x:]", call.problem)[axis])
    lengths = "+".join(str((whole + number) // count) for number in range(count))
    return _weighted(call) | {"grouped": f"{axis}:{count}:{lengths}"}


def _several_sources(call: Call) -> _Options:
    sources, dst = call.all_named("src"), call.tensor("dst")
    types = {"sdt": _joined(sources[: 1 if call.kind == "concat" else None], "dtype"), "ddt": dst.dtype}
    return types | {
        "stag": _joined(sources, "tag"),
        "dtag": dst.tag,
        "strides": _joined((*sources[:2], dst), "strides"),
    }


def _normalization(call: Call) -> _Options:
    """Before 1.0 the flags are the bits of a number, and before 2.3 S stands for scale and shift."""
    flags = call.auxiliary.get("flags", "")
    if flags.isdecimal():
        flags = "".join(letter for bit, letter in enumerate("GSR") if int(flags) >> bit & 1)
    types = _one_type(call) if call.kind == "batch_normalization" else _two_types(call)
    return types | {"flags": flags.replace("S", "CH"), "ss_dt": call.tensor("scale", "shift").dtype}


def _eltwise(call: Call) -> _Options:
    """Some functions had other names or no parameters before 3.0."""
    name = call.auxiliary.get("alg", "").removeprefix("eltwise_")
    given = name, call.auxiliary.get("alpha", "0"), call.auxiliary.get("beta", "0")
    is_as_today = name in ("soft_relu", "hardswish") and float(given[1])
    name, alpha, beta = given if is_as_today else function(*given)
    return _one_type(call) | {"alg": name, "alpha": alpha, "beta": beta}


def _prelu(call: Call) -> _Options:
    pair = call.tensor(*_SOURCE), call.tensor("wei", "weights")
    return {"sdt": _joined(pair, "dtype"), "stag": _joined(pair, "tag")}


def _reorder(call: Call) -> _Options:
    masks = re.findall(r"(s8|zp)m([0-9]+)", call.tensor("dst").flags)
    return _two_types(call) | {
        "oflag": "+".join(f"{kind.replace('s8', 's8s8')}_comp:{mask}" for kind, mask in masks)
    }


def _rnn(call: Call) -> _Options:
    """Before 1.0 the direction follows the cell's name."""
    described = call.auxiliary.get("alg", "") + call.auxiliary.get("direction", "")
    cell, *direction = re.split(r"_?(?:uni|bi)directional_", described)
    data, dst = call.tensor("src_layer").dtype, call.tensor("dst_layer").dtype
    state = (call.first_of("src_iter", "dst_iter") or call.tensor("src_layer")).dtype
    return {
        "prop": _DIRECTIONS.get(call.propagation, ""),
        "cfg": f"{state}{data}{state}{dst}" if data in ("u8", "s8") else data,
        "alg": cell.replace("gru_linear_before_reset", "lbr_gru"),
        "direction": "".join(direction),
        "activation": call.auxiliary.get("activation", "").removeprefix("eltwise_"),
        "with-peephole": str(bool(call.first_of("wei_peephole"))),
        "with-projection": str(bool(call.first_of("wei_proj"))),
    }


def _shuffle(call: Call) -> _Options:
    return _one_type(call) | {"group": call.auxiliary.get("group_size") or call.auxiliary["group"]}


def _sdpa(call: Call) -> _Options:
    tensors = [call.tensor(name) for name in ("query", "key", "val", "dst")]
    mask = call.auxiliary.get("msk", "none")
    tags = {f"{tensor.name[0]}tag": tensor.tag for tensor in tensors}
    scale = call.auxiliary.get("scl", "").partition(":")[0]
    return tags | {
        "dt": _joined(tensors, "dtype"),
        "mdt": call.tensor("msk").dtype,
        "mask": mask,
        "scale": scale,
    }


_OPTIONS: dict[str, Callable[[Call], _Options]] = {
    **dict.fromkeys(("conv", "deconv", "ip"), _weighted),
    **dict.fromkeys(("binary", "concat", "sum"), _several_sources),
    **dict.fromkeys(("bnorm", "gnorm", "lnorm"), _normalization),
    **dict.fromkeys(("pool", "reduction", "resampling", "softmax"), _two_types),
    "lrn": _one_type,
    "shuffle": _shuffle,
    "eltwise": _eltwise,
    "matmul": _matmul,
    "prelu": _prelu,
    "reorder": _reorder,
    "rnn": _rnn,
    "sdpa": _sdpa,
}


def _descriptor(driver: str, problem: str) -> str:
    """Early releases give keys where benchdnn has sizes, and other widths for an RNN."""
    keyed = dict(re.findall(r"([a-z]+)([0-9]+)", problem)) if problem[:1].isalpha() else {}
    if keyed and driver == "matmul":
        batch = f"{keyed['b']}x" if "b" in keyed else ""
        return "{0}{m}x{k}:{0}{k}x{n}".format(batch, **keyed)
    if keyed and driver in ("eltwise", "softmax", "shuffle"):
        return "x".join(keyed.values())
    if driver == "rnn" and "dhc" not in keyed:
        return re.sub(r"dlc[0-9]+", "", problem).replace("dic", "dhc")
    return problem


def arguments_of(call: Call) -> list[str]:
    """The driver, those options that it has and that are not at their defaults, and the descriptor."""
    kind = call.kind.removesuffix("_v2")
    if (name := _DRIVERS.get(kind, kind)) not in _OPTIONS:
        raise ValueError(f"clfarm has no driver for {kind[:40]}")
    driver = find_driver(name, Dialect.CURRENT)
    try:
        given = {"dir": _DIRECTIONS.get(call.propagation, ""), **call.auxiliary, **_OPTIONS[name](call)}
        descriptor = driver.descriptors.parse(_descriptor(name, call.problem))[0]
    except (KeyError, IndexError):
        raise ValueError(f"its {kind} lacks a field") from None
    given.pop("runtime_dims_masks", None)  # The line has the sizes that it ran with.
    attributes = options_of(call.attributes, "wei" if call.first_of("wei") else "src")
    if unknown := attributes.keys() - {option.name for option in driver.options}:
        raise ValueError(f"clfarm does not know the attribute {min(unknown)[:40]}")
    values = ((option, (given | attributes).get(option.name, "")) for option in driver.options)
    parsed = ((option, option.parse(value)) for option, value in values if value.strip(":"))
    return [
        f"--{name}",
        *(f"--{option.name}={value}" for option, value in parsed if value != option.default),
        descriptor,
    ]
