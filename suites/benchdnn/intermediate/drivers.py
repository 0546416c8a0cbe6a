"""What each driver of oneDNN 1.0 to 3.1 has that today's lacks, and what that means today."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from kernels.descriptors.operation import require
from suites.benchdnn import (
    binary,
    bnorm,
    concat,
    conv,
    dims,
    eltwise,
    ip,
    lnorm,
    matmul,
    options,
    pool,
    reduction,
    reorder,
    rnn,
    softmax,
    summation,
)
from suites.benchdnn.driver import Driver, Option, State, split_keyed
from suites.benchdnn.intermediate import attributes
from suites.benchdnn.intermediate.translation import older, without_default
from suites.benchdnn.values import spelled_real

_TYPE = "f64|f32|f16|bf16|s32|s8|u8"
_OVERRULES_TYPES = {"cfg": ("dt",)}


def _own(driver: Driver, name: str) -> Option:
    return next(option for option in driver.options if option.name == name)


def _configuration(pattern: str, advice: str) -> Option:
    def parse(text: str) -> str:
        if not re.fullmatch(pattern.replace("T", f"({_TYPE})"), text.lower()):
            raise ValueError(f"it takes one type, or {advice}")
        return text.lower()

    return Option("cfg", "", parse)


# The fourth type is that of the sums. A suffix picks benchdnn's own data and thresholds.
_THREE_TYPES = _configuration(
    "(T|T{3,4})(_wino|_full|_no_limits)?", "those of src, wei and dst, as in u8s8f32"
)
_TWO_TYPES = _configuration("T{1,2}", "those of src and dst, as in u8f32")


def _configured(settings: dict[str, str], descriptor: str) -> str:
    if settings["cfg"]:
        settings["dt"] = ":".join(re.findall(_TYPE, settings["cfg"])[:3])
    return descriptor


# The configurations whose bias is not f32.
_BIAS_TYPES = {
    **dict.fromkeys(("bf16", "bf16:bf16:bf16"), "bf16"),
    **dict.fromkeys(("f16", "f16:f16:f16", "f16:f16:s8", "f16:f16:u8", "bf16:bf16:f16", "u8:s8:f16"), "f16"),
}
_WITHOUT_BIAS = {"FWD_B": "FWD_D", "BWD_WB": "BWD_W"}


def _weighted(settings: dict[str, str], descriptor: str) -> str:
    _configured(settings, descriptor)
    if settings["cfg"] and settings["dt"] in _BIAS_TYPES and settings["dir"] in _WITHOUT_BIAS:
        settings.update({"dir": _WITHOUT_BIAS[settings["dir"]], "bia-dt": _BIAS_TYPES[settings["dt"]]})
    return descriptor


def _binary(settings: dict[str, str], descriptor: str) -> str:
    """benchdnn draws powers of two for `--scaling`."""
    if settings["scaling"] == "common":
        require(not settings["attr-scales"], "--scaling does not go with other scales")
        settings["attr-scales"] = "src:common:0.5+src1:common:2"
    return descriptor


def _algorithm(text: str) -> str:
    name = text.lower().removeprefix("eltwise_")
    return name if name in attributes.FUNCTIONS else _own(eltwise.CURRENT, "alg").parse(text)


def _eltwise(settings: dict[str, str], descriptor: str) -> str:
    names = ("alg", "alpha", "beta")
    settings.update(zip(names, attributes.function(*(settings[name] for name in names)), strict=True))
    return descriptor


def _softmax(settings: dict[str, str], descriptor: str) -> str:
    if settings["dt"]:
        settings["sdt"] = settings["ddt"] = settings["dt"]
    if settings["tag"]:
        settings["stag"] = settings["dtag"] = settings["tag"]
    return descriptor


_PRODUCT_KEYS = {"mb": "B0", "m": "M", "n": "N", "k": "K"}  # With their names in `sizes`.


class _KeyedProducts(matmul.Products):
    """Before 1.7 a product reads mb2m3n4k5."""

    def parse(self, text: str) -> tuple[str, str]:
        if text[:1].isdigit():
            return super().parse(text)
        sizes, name = split_keyed(text.lstrip("_"), _PRODUCT_KEYS)
        if not all(sizes.get(key) for key in "mnk"):
            raise ValueError("it must read MxK:KxN, or give m, n and k above 0")
        return "".join(f"{key}{sizes[key]}" for key in _PRODUCT_KEYS if sizes.get(key)), name

    def as_shapes(self, descriptor: str) -> str:
        if descriptor[:1].isdigit():
            return descriptor
        sizes = split_keyed(descriptor, _PRODUCT_KEYS)[0]
        return dims.spelled([sizes[k] for k in ("mb", *keys) if k in sizes] for keys in ("mk", "kn"))

    def sizes(self, descriptor: str) -> dict[str, int]:
        return super().sizes(self.as_shapes(descriptor))

    def resized(self, descriptor: str, sizes: dict[str, int]) -> str:
        if descriptor[:1].isdigit():
            return super().resized(descriptor, sizes)
        return "".join(f"{key}{sizes[name]}" for key, name in _PRODUCT_KEYS.items() if name in sizes)


_PRODUCTS = _KeyedProducts()
_MATMUL_TAGS = ("stag", "wtag", "dtag")
_RUNTIME_SIZES = ("mb", "m", "n", "k")


def _matmul(settings: dict[str, str], descriptor: str) -> str:
    descriptor = _PRODUCTS.as_shapes(_configured(settings, descriptor))
    settings.update({tag: settings[tag] or "abx" for tag in _MATMUL_TAGS})
    batch, m, n, k = (settings[f"runtime_{size}"] == "true" for size in _RUNTIME_SIZES)
    if batch or m or n or k:
        require(not settings["runtime_dims_masks"], "--runtime_dims_masks replaces --runtime_m and its like")
        rows = len(dims.shapes(descriptor)[0]) - 2
        masks = (
            (batch and rows == 1) | down << rows | across << rows + 1 for down, across in ((m, k), (k, n))
        )
        settings["runtime_dims_masks"] = ":".join(map(str, masks))
    return descriptor


_MATMUL_OPTIONS = (
    _THREE_TYPES,
    *(without_default(_own(matmul.CURRENT, tag)) for tag in _MATMUL_TAGS),
    replace(options.BIAS_TYPE, flags=("bia_dt", "bia-dt")),
    *(options.switch(f"runtime_{size}", False) for size in _RUNTIME_SIZES),
    *(Option(f"ld_{tensor}", "") for tensor in ("src", "wei", "dst")),  # No release ever used their values.
)

_COMPENSATIONS = {
    "none": "",
    "conv_s8s8": "s8s8_comp:1",
    "gconv_s8s8": "s8s8_comp:3",
    "conv_zp_comp": "zp_comp:1",
    "gconv_zp_comp": "zp_comp:3",
}
_USUAL_SCALES = ("0.125", "0.25", "0.5", "1", "2", "4", "8")
_ZERO_SCALE = re.compile(r"((?:common|per_\w+):)0\.?0*f?(?=$|[*+;_'])")


def _compensations(text: str) -> str:
    names = text.lower().split(":")
    if set(names) <= _COMPENSATIONS.keys():
        return ":".join(name for name in names if name != "none")
    return _own(reorder.CURRENT, "oflag").parse(text)


def _reorder(settings: dict[str, str], descriptor: str) -> str:
    if set(names := settings["oflag"].split(":")) <= _COMPENSATIONS.keys():
        settings["oflag"] = "+".join(_COMPENSATIONS[name] for name in names)
    return descriptor


def _each_usual_scale(state: State) -> Iterator[State]:
    """A reorder's scale of 0 stands for each of `--def-scales`."""
    usual = tuple(filter(None, state["def-scales"])) or _USUAL_SCALES

    def filled(text: str) -> Iterator[str]:
        found = (zero for zero in _ZERO_SCALE.finditer(text) if not _is_zero_point(text[: zero.start()]))
        if zero := next(found, None):
            for scale, rest in itertools.product(usual, filled(text[zero.end() :])):
                yield text[: zero.end(1)] + scale + rest
        else:
            yield text

    names = ("attr", "attr-oscale", "attr-scales")
    lists = {name: tuple(value for text in state[name] for value in filled(text)) for name in names}
    yield state | lists | {"def-scales": ("",)}


def _is_zero_point(ahead: str) -> bool:
    """Whether what follows that start of `--attr` lies in its zero points."""
    return ahead.rpartition(";")[2].startswith("zero_points=")


_REORDER_OPTIONS = (
    Option("oflag", "", _compensations),
    options.choice("alg", "reference", "bootstrap"),  # How benchdnn gets its own reference.
    Option("def-scales", "", spelled_real),
)

_WIDTHS = rnn.Widths(dhc="sic", dic="dhc", dlc="sic")
_LONG_CONFIGURATION = "bf16f32bf16bf16bf16f32"  # What bf16f32 was called at first.


def _rnn_configuration(text: str) -> str:
    return text.lower() if text.lower() == _LONG_CONFIGURATION else _own(rnn.CURRENT, "cfg").parse(text)


_RNN_OPTIONS = (
    Option("cfg", "f32", _rnn_configuration, bare=True),
    options.choice("scaling", "", "none", "common", "per_oc"),
)


def _rnn(settings: dict[str, str], descriptor: str) -> str:
    """Before 1.4 there is no projection: dic is the hidden state's width, and dlc the output's."""
    sizes = _WIDTHS.sizes(descriptor)
    if "dic" in sizes and "dhc" not in sizes and settings["with-projection"] == "false":
        sizes["dhc"] = sizes.pop("dic")
    if output := sizes.pop("dlc", None):
        hidden = sizes.get("dhc", sizes["sic"])
        require(
            output == hidden, f"the output is the hidden state, so dlc ({output}) must equal dic ({hidden})"
        )
    settings["cfg"] = settings["cfg"].replace(_LONG_CONFIGURATION, "bf16f32")
    if settings.get("scaling") == "none":
        settings["scaling"] = "common"
    if settings["trivial-strides"] == "false" and settings["tag"] == "any:any:any":  # They had no --tag.
        settings["tag"] = "abx:any:abx"
    return "".join(f"{key}{size}" for key, size in sizes.items())


DRIVERS = (
    older(binary.CURRENT, options.choice("scaling", "none", "common"), translate=_binary),
    older(bnorm.CURRENT, options.flags("GSCHRA")),
    older(concat.CURRENT),
    older(conv.CURRENT, _THREE_TYPES, translate=_weighted, overruled=_OVERRULES_TYPES),
    older(eltwise.CURRENT, replace(_own(eltwise.CURRENT, "alg"), parse=_algorithm), translate=_eltwise),
    older(ip.CURRENT, _THREE_TYPES, translate=_weighted, overruled=_OVERRULES_TYPES),
    older(lnorm.CURRENT, options.flags("GSCHM")),
    older(
        matmul.CURRENT, *_MATMUL_OPTIONS, translate=_matmul, overruled=_OVERRULES_TYPES, descriptors=_PRODUCTS
    ),
    older(pool.CURRENT, _TWO_TYPES, translate=_configured, overruled=_OVERRULES_TYPES),
    older(reduction.CURRENT),
    older(reorder.CURRENT, *_REORDER_OPTIONS, translate=_reorder, split=_each_usual_scale),
    older(rnn.CURRENT, *_RNN_OPTIONS, translate=_rnn, descriptors=_WIDTHS),
    older(
        softmax.CURRENT,
        without_default(options.types("dt")),
        options.tag("tag", ""),
        translate=_softmax,
        overruled={"dt": ("sdt", "ddt"), "tag": ("stag", "dtag")},
    ),
    older(summation.CURRENT),
)
