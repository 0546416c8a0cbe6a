"""The rnn driver, in both dialects."""

import re

from kernels.descriptors.rnn import Activation, Arrangement, Cell, Direction, Layouts, Quantization, Rnn
from kernels.descriptors.tensor import DataType, Rounding
from kernels.errors import Invalid, Unimplemented
from suites.benchdnn import attributes, layouts, options
from suites.benchdnn.driver import Dialect, Driver, Option, Settings, split_keyed
from suites.benchdnn.legacy import written_parts
from suites.benchdnn.lowering import exemptions

_CELLS = dict(zip(("VANILLA_RNN", "VANILLA_LSTM", "VANILLA_GRU", "LBR_GRU"), Cell, strict=True))
_ACTIVATIONS = ("RELU", "TANH", "LOGISTIC")
_FLOAT_CONFIGURATIONS = ("f32", "bf16", "f16", "bf16f32", "f16f32")
# The types of src_iter, src_layer, dst_iter and dst_layer.
_U8_CONFIGURATIONS = ("u8u8u8u8", "u8u8u8f32", "f32u8f32u8", "f32u8f32f32")
_S8_CONFIGURATIONS = tuple(name.replace("u8", "s8") for name in _U8_CONFIGURATIONS)
_DIRECTION = options.choice("direction", *Direction, bare=True)
# The others permit less precision and do not demand it, say who owns scratch memory, or are exempt.
_FOREIGN_ATTRIBUTES = ("attr-scales", "attr-zero-points", "attr-precomputed-reductions", "attr-post-ops")


class Widths:
    """The descriptors. Each key comes with its default, or with the key whose value is its default."""

    def __init__(self, **last_keys: str) -> None:
        self._keys: dict[str, int | str] = {"l": 1, "t": 1, "mb": 2, "sic": 0, "slc": "sic", **last_keys}

    def read(self, text: str) -> dict[str, int]:
        """With all defaults filled in."""
        given, sizes = self.sizes(text), dict[str, int]()
        if not given.get("sic"):
            raise ValueError("it needs sic, the width of the state")
        for key, usual in self._keys.items():
            sizes[key] = (given.get(key) or sizes[usual]) if isinstance(usual, str) else given.get(key, usual)
        return sizes

    def _spelled(self, sizes: dict[str, int]) -> str:
        stated = (key for key, usual in self._keys.items() if sizes[key] != sizes.get(str(usual)))
        return "".join(f"{key}{sizes[key]}" for key in stated)

    def parse(self, text: str) -> tuple[str, str]:
        return self._spelled(self.read(text)), split_keyed(text, self._keys)[1]

    def sizes(self, descriptor: str) -> dict[str, int]:
        """Without the widths that follow another, so that they go on following it."""
        return split_keyed(descriptor, self._keys)[0]

    def resized(self, descriptor: str, sizes: dict[str, int]) -> str:
        return self.parse("".join(f"{key}{size}" for key, size in sizes.items()))[0]

    def normalize(self, settings: Settings, descriptor: str) -> tuple[Settings, str]:
        kept = dict(settings)
        if overrides := {key: size for key in ("l", "t", "mb") if (size := int(kept.pop(key, 0)))}:
            descriptor = self._spelled(self.read(descriptor) | overrides)
        if kept["alg"] != "VANILLA_RNN":
            del kept["activation"]
        if "8" not in kept["cfg"]:
            del kept["scaling"]
            kept.pop("scaling-proj", None)
        return kept, descriptor


class _LegacyWidths(Widths):
    def normalize(self, settings: Settings, descriptor: str) -> tuple[Settings, str]:
        if settings["cfg"] != "f32" and settings["alg"] != "VANILLA_LSTM":
            raise ValueError(f"--cfg={settings['cfg']} needs --alg=VANILLA_LSTM")
        if settings["cfg"] != "f32" and settings["scaling"] == "none":
            raise ValueError(f"--cfg={settings['cfg']} needs --scaling=common or --scaling=per_oc")
        # The rounding mode gets a setting of its own, so that an id can show it plainly.
        rounding = "down" if "irmode=down" in settings["attr"] else settings.get("irmode", "nearest")
        others = settings["attr"].removeprefix("irmode=down").lstrip(";")
        irmode = rounding if settings["cfg"] != "f32" else "nearest"
        return super().normalize({**settings, "attr": others, "irmode": irmode}, descriptor)


_CURRENT, _LEGACY = Widths(dhc="sic", dic="dhc"), _LegacyWidths(dic="sic", dlc="sic")


def _row(settings: Settings) -> str:
    cell = settings["alg"].lower().removeprefix("vanilla_").replace("rnn", "vanilla")
    return f"{cell}-int8" if "8" in settings["cfg"] else cell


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


def _lower_legacy(settings: Settings, descriptor: str) -> Rnn:
    sizes = _LEGACY.read(descriptor)
    hidden = sizes["dic"]
    if sizes["dlc"] != hidden:
        raise Invalid(f"the output is the hidden state, so dlc ({sizes['dlc']}) must equal dic ({hidden})")
    if settings["alg"] == "VANILLA_LSTM" and (sic := sizes["sic"]) < hidden:
        raise Invalid(f"src_iter also holds the cell state, so sic ({sic}) must reach dic ({hidden})")
    quantization = None
    if settings["cfg"] != "f32":
        src_iter, _, dst_iter, dst_layer = map(DataType, re.findall("u8|f32", settings["cfg"]))
        rounding, per_channel = Rounding(settings["irmode"]), settings["scaling"] == "per_oc"
        quantization = Quantization(63.5, 64, rounding, 63.0, per_channel, src_iter, dst_iter, dst_layer)
    rnn = _rnn(settings, sizes, hidden, quantization=quantization)
    if settings["attr"]:
        raise Unimplemented(f"--attr={settings['attr']}: a recurrent network takes only irmode")
    return rnn


_LEGACY_OPTIONS = (
    options.choice("alg", *_CELLS, bare=True),
    options.choice("activation", *_ACTIVATIONS, bare=True),
    options.choice("prop", "FWD_D", "BWD_DW", bare=True),
    _DIRECTION,
    options.choice("cfg", "f32", *_U8_CONFIGURATIONS, bare=True),
    options.choice("scaling", "none", "common", "per_oc"),
    Option("attr", "", _legacy_attribute),
    options.whole_number("mb"),
)
_IRMODE = options.choice("irmode", Rounding.NEAREST_EVEN, Rounding.DOWN)
LEGACY = Driver("rnn", _LEGACY_OPTIONS, _LEGACY, _lower_legacy, Dialect.LEGACY, (_IRMODE,), row=_row)


def _tags(text: str) -> str:
    if text.count(":") not in (0, 2):
        raise ValueError("it takes SRC:WEI:DST")
    return ":".join(tag or "any" for tag in (text.split(":") if ":" in text else [text] * 3))


def _contradiction(settings: Settings, sizes: dict[str, int]) -> str | None:
    alg, projected = settings["alg"], settings["with-projection"] == "true"
    is_padded, is_open = settings["trivial-strides"] == "false", "any" in settings["tag"].split(":")[::2]
    is_one_stack = sizes["l"] <= 1 and settings["direction"] == "left2right"
    has_peepholes = settings["with-peephole"] == "true"
    rules = {
        "dhc must equal dic without a projection": sizes["dhc"] != sizes["dic"] and not projected,
        "with several layers, slc must equal dic": sizes["l"] > 1 and sizes["slc"] != sizes["dic"],
        "with several steps, sic must equal dic": sizes["t"] > 1 and sizes["sic"] != sizes["dic"],
        "in a GRU, sic must equal dic": "GRU" in alg and sizes["sic"] != sizes["dic"],
        "an AUGRU has one layer, left to right": "AUGRU" in alg and not is_one_stack,
        "only an LSTM has peepholes or a projection": alg != "VANILLA_LSTM" and (projected or has_peepholes),
        "--trivial-strides=false needs src and dst tags other than any": is_padded and is_open,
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
    sizes = _CURRENT.read(descriptor)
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
    given = [f"--{name}={settings[name]}" for name in _FOREIGN_ATTRIBUTES if settings[name]]
    given += [f"--attr-dropout={text}"] if attributes.dropout(text := settings["attr-dropout"]) else []
    if given := given or exemptions(settings):
        raise Unimplemented(f"{' '.join(given)}: a recurrent network takes no such attribute")
    if rnn.quantization and rnn.backward:
        raise Unimplemented(f"--cfg={settings['cfg']} with --prop=BWD_DW: int8 has no backward pass")
    return rnn


_OPTIONS = (
    options.choice("prop", "FWD_I", "FWD_D", "BWD_DW", bare=True),
    options.choice("cfg", *_FLOAT_CONFIGURATIONS, *_U8_CONFIGURATIONS, *_S8_CONFIGURATIONS, bare=True),
    Option("tag", "any:any:any", _tags),
    options.choice("alg", *_CELLS, "VANILLA_AUGRU", "LBR_AUGRU", bare=True),
    options.switch("with-peephole", False),
    options.switch("with-projection", False),
    options.choice("scaling", "common", "per_oc"),
    options.choice("scaling-proj", "common", "per_oc"),
    _DIRECTION,
    options.choice("activation", *_ACTIVATIONS, "UNDEF", bare=True),
    options.switch("skip-nonlinear", False),
    options.switch("trivial-strides", True),
    options.choice("flags", "", "O"),
    *map(options.whole_number, ("l", "t", "mb")),
    *options.ATTRIBUTES,
)
CURRENT = Driver("rnn", _OPTIONS, _CURRENT, _lower_current, inert=frozenset({"match"}), row=_row)
