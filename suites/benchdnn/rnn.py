"""The rnn driver, in both dialects."""

import re
from functools import cache, partial

from kernels.descriptors.rnn import Activation, Arrangement, Cell, Direction, Layouts, Quantization, Rnn
from kernels.descriptors.tensor import DataType, Rounding
from kernels.errors import Invalid, Unimplemented
from suites.benchdnn import layouts
from suites.benchdnn.driver import (
    ATTRIBUTES,
    CONTEXTS,
    Dialect,
    Driver,
    Option,
    Settings,
    choice,
    split_keyed,
    switch,
    whole_number,
)
from suites.benchdnn.legacy import written_parts

_CELLS = {
    "VANILLA_RNN": Cell.VANILLA,
    "VANILLA_LSTM": Cell.LSTM,
    "VANILLA_GRU": Cell.GRU,
    "LBR_GRU": Cell.LBR_GRU,
}
_ACTIVATIONS = ("RELU", "TANH", "LOGISTIC")
# The types of src_iter, src_layer, dst_iter and dst_layer.
_U8_CONFIGURATIONS = ("u8u8u8u8", "u8u8u8f32", "f32u8f32u8", "f32u8f32f32")
_S8_CONFIGURATIONS = tuple(name.replace("u8", "s8") for name in _U8_CONFIGURATIONS)
_DIRECTION = choice("direction", *Direction, bare=True)
# The others permit less precision and do not demand it, or say who owns scratch memory.
_FOREIGN_ATTRIBUTES = tuple(option.name for option in ATTRIBUTES if option.default == "")

# Each key, with its default or the key whose value is its default.
_Keys = tuple[tuple[str, int | str], ...]
_COMMON_KEYS: _Keys = (("l", 1), ("t", 1), ("mb", 2), ("sic", 0), ("slc", "sic"))
_LEGACY_KEYS: _Keys = (*_COMMON_KEYS, ("dic", "sic"), ("dlc", "sic"))
_CURRENT_KEYS: _Keys = (*_COMMON_KEYS, ("dhc", "sic"), ("dic", "dhc"))


def _sizes(keys: _Keys, text: str) -> tuple[dict[str, int], str]:
    given, name = split_keyed(text, dict(keys))
    if not given.get("sic"):
        raise ValueError("it needs sic, the width of the state")
    sizes: dict[str, int] = {}
    for key, default in keys:
        sizes[key] = (
            (given.get(key) or sizes[default]) if isinstance(default, str) else given.get(key, default)
        )
    return sizes, name


def _spelled(keys: _Keys, sizes: dict[str, int]) -> str:
    return "".join(f"{key}{sizes[key]}" for key, default in keys if sizes[key] != sizes.get(str(default)))


def _descriptor(keys: _Keys, text: str) -> tuple[str, str]:
    sizes, name = _sizes(keys, text)
    return _spelled(keys, sizes), "" if name == "wip" else name  # Legacy prints "wip" for no name.


def _stated(keys: _Keys, descriptor: str) -> dict[str, int]:
    """Without the widths that follow another, so that they go on following it."""
    return split_keyed(descriptor, dict(keys))[0]


def _resized(keys: _Keys, _: str, sizes: dict[str, int]) -> str:
    return _descriptor(keys, "".join(f"{key}{size}" for key, size in sizes.items()))[0]


@cache
def _overridden(keys: _Keys, descriptor: str, **overrides: str) -> str:
    sizes = _sizes(keys, descriptor)[0]
    return _spelled(keys, sizes | {key: int(size) for key, size in overrides.items() if size != "0"})


def _normalize(keys: _Keys, settings: Settings, descriptor: str) -> tuple[Settings, str]:
    kept = dict(settings)
    descriptor = _overridden(
        keys, descriptor, **{key: kept.pop(key) for key in ("l", "t", "mb") if key in kept}
    )
    if kept["alg"] != "VANILLA_RNN":
        del kept["activation"]
    if "8" not in kept["cfg"]:
        del kept["scaling"]
        kept.pop("scaling-proj", None)
    return kept, descriptor


def _suite(settings: Settings) -> str:
    cell = settings["alg"].lower().removeprefix("vanilla_").replace("rnn", "vanilla")
    return f"benchdnn/rnn/{cell}" + ("-int8" if "8" in settings["cfg"] else "")


def _rnn(settings: Settings, sizes: dict[str, int], hidden: int, **more: object) -> Rnn:
    rnn = Rnn(
        cell=_CELLS[settings["alg"].replace("AUGRU", "GRU")],
        layers=sizes["l"],
        steps=sizes["t"],
        batch=sizes["mb"],
        input_width=sizes["slc"],
        state_width=sizes["sic"],
        hidden=hidden,
        direction=Direction(settings["direction"]),
        activation=Activation(settings["activation"].lower() if settings["alg"] == "VANILLA_RNN" else "tanh"),
        backward=settings["prop"] == "BWD_DW",
        **more,  # type: ignore[arg-type]
    )
    rnn.validate()
    return rnn


def _legacy_attribute(text: str) -> str:
    """Only irmode has a meaning here, so the other parts' values are not looked into."""
    silent = ("", "nearest", "none", "none:1", "none:1.0")
    return ";".join(f"{name}={value}" for name, value in written_parts(text).items() if value not in silent)


def _normalize_legacy(settings: Settings, descriptor: str) -> tuple[Settings, str]:
    if settings["cfg"] != "f32" and settings["alg"] != "VANILLA_LSTM":
        raise ValueError(f"--cfg={settings['cfg']} needs --alg=VANILLA_LSTM")
    if settings["cfg"] != "f32" and settings["scaling"] == "none":
        raise ValueError(f"--cfg={settings['cfg']} needs --scaling=common or --scaling=per_oc")
    # The rounding mode gets a setting of its own, so that an id can show it plainly.
    rounding = "down" if "irmode=down" in settings["attr"] else settings.get("irmode", "nearest")
    others = settings["attr"].removeprefix("irmode=down").lstrip(";")
    changed = {**settings, "attr": others, "irmode": rounding if settings["cfg"] != "f32" else "nearest"}
    return _normalize(_LEGACY_KEYS, changed, descriptor)


def _lower_legacy(settings: Settings, descriptor: str) -> Rnn:
    sizes = _sizes(_LEGACY_KEYS, descriptor)[0]
    hidden = sizes["dic"]
    if sizes["dlc"] != hidden:
        raise Invalid(f"the output is the hidden state, so dlc ({sizes['dlc']}) must equal dic ({hidden})")
    if settings["alg"] == "VANILLA_LSTM" and sizes["sic"] < hidden:
        raise Invalid(
            f"src_iter also holds the cell state, so sic ({sizes['sic']}) must reach dic ({hidden})"
        )
    quantization = None
    if settings["cfg"] != "f32":
        src_iter, _, dst_iter, dst_layer = map(DataType, re.findall("u8|f32", settings["cfg"]))
        rounding, per_channel = Rounding(settings["irmode"]), settings["scaling"] == "per_oc"
        quantization = Quantization(63.5, 64, rounding, 63.0, per_channel, src_iter, dst_iter, dst_layer)
    rnn = _rnn(settings, sizes, hidden, quantization=quantization)
    if settings["attr"]:
        raise Unimplemented(f"--attr={settings['attr']}: a recurrent network takes only irmode")
    return rnn


LEGACY = Driver(
    name="rnn",
    dialect=Dialect.LEGACY,
    options=(
        choice("alg", *_CELLS, bare=True),
        choice("activation", *_ACTIVATIONS, bare=True),
        choice("prop", "FWD_D", "BWD_DW", bare=True),
        _DIRECTION,
        choice("cfg", "f32", *_U8_CONFIGURATIONS, bare=True),
        choice("scaling", "none", "common", "per_oc"),
        Option("attr", "", _legacy_attribute),
        whole_number("mb"),
    ),
    derived=(choice("irmode", Rounding.NEAREST_EVEN, Rounding.DOWN),),
    descriptor=partial(_descriptor, _LEGACY_KEYS),
    sizes=partial(_stated, _LEGACY_KEYS),
    resized=partial(_resized, _LEGACY_KEYS),
    normalize=_normalize_legacy,
    suite=_suite,
    lower=_lower_legacy,
)


def _tags(text: str) -> str:
    if text.count(":") not in (0, 2):
        raise ValueError("it takes SRC:WEI:DST")
    return ":".join(tag or "any" for tag in (text.split(":") if ":" in text else [text] * 3))


def _contradiction(settings: Settings, sizes: dict[str, int]) -> str | None:
    alg, projected = settings["alg"], settings["with-projection"] == "true"
    src_tag, _, dst_tag = settings["tag"].split(":")
    rules = {
        "dhc must equal dic without a projection": sizes["dhc"] != sizes["dic"] and not projected,
        "with several layers, slc must equal dic": sizes["l"] > 1 and sizes["slc"] != sizes["dic"],
        "with several steps, sic must equal dic": sizes["t"] > 1 and sizes["sic"] != sizes["dic"],
        "in a GRU, sic must equal dic": "GRU" in alg and sizes["sic"] != sizes["dic"],
        "an AUGRU has one layer, left to right": "AUGRU" in alg
        and (sizes["l"] > 1 or settings["direction"] != "left2right"),
        "only an LSTM has peepholes or a projection": alg != "VANILLA_LSTM"
        and (projected or settings["with-peephole"] == "true"),
        "--trivial-strides=false needs src and dst tags other than any": settings["trivial-strides"]
        == "false"
        and "any" in (src_tag, dst_tag),
        "VANILLA_RNN needs an activation": settings.get("activation") == "UNDEF",
    }
    return next((rule for rule, broken in rules.items() if broken), None)


def _layouts(settings: Settings) -> Layouts:
    def arranged(tag: str, rank: int) -> Arrangement | None:
        found = layouts.arrangement(tag, rank)
        return None if found == (tuple(range(rank)), ()) else found

    src, weights, dst = map(arranged, settings["tag"].split(":"), (3, 5, 3))
    return Layouts(src, weights, dst, padded=settings["trivial-strides"] == "false")


def _types(settings: Settings) -> dict[str, object]:
    """The fields of `Rnn` that --cfg decides."""
    types = [DataType(name) for name in re.findall(r"b?[fsu]\d+", settings["cfg"])]
    if len(types) < 4:
        return {"dtype": types[0], "cell_dtype": types[-1]}
    src_iter, data, dst_iter, dst_layer = types
    scale, zero = (63.5, 28) if data is DataType.U8 else (32.0, 0)
    quantization = Quantization(
        *(scale, zero, Rounding.NEAREST_EVEN, 64.0, settings["scaling"] == "per_oc"),
        *(src_iter, dst_iter, dst_layer, data),
        real_cell_state=True,
        projection_per_channel=settings["scaling-proj"] == "per_oc",
    )
    return {"quantization": quantization}


def _lower_current(settings: Settings, descriptor: str) -> Rnn:
    sizes = _sizes(_CURRENT_KEYS, descriptor)[0]
    if rule := _contradiction(settings, sizes):
        raise Invalid(rule)
    rnn = _rnn(
        settings,
        sizes,
        sizes["dhc"],
        relu_slope=0.8999999761581421,  # 0.9 as f32, so that kernel and reference use the same number.
        accumulate=settings["flags"] != "O",
        peephole=settings["with-peephole"] == "true",
        projection=sizes["dic"] if settings["with-projection"] == "true" else None,
        attention="AUGRU" in settings["alg"],
        linear=settings["skip-nonlinear"] == "true",
        storage=_layouts(settings),
        **_types(settings),
    )
    if given := [f"--{name}={settings[name]}" for name in _FOREIGN_ATTRIBUTES if settings[name]]:
        raise Unimplemented(f"{' '.join(given)}: a recurrent network takes no such attribute")
    if rnn.quantization and rnn.backward:
        raise Unimplemented(f"--cfg={settings['cfg']} with --prop=BWD_DW: int8 has no backward pass")
    return rnn


CURRENT = Driver(
    name="rnn",
    dialect=Dialect.CURRENT,
    options=(
        choice("prop", "FWD_I", "FWD_D", "BWD_DW", bare=True),
        choice(
            "cfg",
            "f32",
            "bf16",
            "f16",
            "bf16f32",
            "f16f32",
            *_U8_CONFIGURATIONS,
            *_S8_CONFIGURATIONS,
            bare=True,
        ),
        Option("tag", "any:any:any", _tags),
        choice("alg", *_CELLS, "VANILLA_AUGRU", "LBR_AUGRU", bare=True),
        switch("with-peephole", False),
        switch("with-projection", False),
        choice("scaling", "common", "per_oc"),
        choice("scaling-proj", "common", "per_oc"),
        _DIRECTION,
        choice("activation", *_ACTIVATIONS, "UNDEF", bare=True),
        switch("skip-nonlinear", False),
        switch("trivial-strides", True),
        choice("flags", "", "O"),
        *map(whole_number, ("l", "t", "mb")),
        *ATTRIBUTES,
        *CONTEXTS,
    ),
    inert=frozenset({"match"}),
    descriptor=partial(_descriptor, _CURRENT_KEYS),
    sizes=partial(_stated, _CURRENT_KEYS),
    resized=partial(_resized, _CURRENT_KEYS),
    normalize=partial(_normalize, _CURRENT_KEYS),
    suite=_suite,
    lower=_lower_current,
)
