"""The grammar alone of some benchdnn drivers. The program judges the values."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from kernels.descriptors.operation import Operation
from kernels.errors import Invalid, Unimplemented
from suites.benchdnn.case import BenchdnnCase
from suites.benchdnn.driver import KNOWN_NAMES, Dialect, Driver, Option, Settings, split_name
from suites.benchdnn.intermediate import attributes as intermediate
from suites.benchdnn.options import ATTRIBUTES
from suites.benchdnn.registry import DRIVERS

# Of all these drivers, in the order in which their lists nest. None of them names a file.
_OPTIONS = (
    "dir prop cfg dt sdt idt odt ddt bia-dt bia_dt fmt ifmt ofmt tag stag wtag dtag strides ld bs alg "
    "group axis flags alpha beta batch-kind brgemm-attr def-scales both-dir-dt both-dir-fmt merge"
).split()
_ATTRIBUTES = {
    Dialect.LEGACY: (Option("attr", ""),),
    Dialect.INTERMEDIATE: intermediate.OPTIONS,
    Dialect.CURRENT: (Option("attr", ""), *ATTRIBUTES),
}
# We have kernels for these too. But a program's baselines know their cases by the ids of this grammar.
_ALSO_PLAIN = ("deconv", "gnorm", "lrn", "prelu", "resampling", "shuffle")
_INNERMOST = ("mb", "inplace")
_KEYED = re.compile(r"(?:[a-z]++-?[0-9][0-9.]*+(?:e-?[0-9]++)?+_?)++")
_DIMS = re.compile(r"[0-9]{1,18}(?:[x:][0-9]{1,18})*_?")
_PAIR = re.compile(r"([a-z]+)(-?[0-9][0-9.]*(?:e-?[0-9]+)?)")
# The other keys are tied to each other, or are no sizes.
_FREE_KEYS = ("mb", "ic", "oc", "id", "ih", "iw")


def driver_for(name: str, dialect: Dialect) -> Driver:
    """Raises ValueError where there is none."""
    if name == "graph":
        raise ValueError("the graph driver reads its cases from files, and a case may name none on a worker")
    if name == "self":
        raise ValueError("the self driver tests benchdnn itself, and has no cases")
    if name not in KNOWN_NAMES:
        raise ValueError(f"benchdnn has no driver named {name}")
    return _plain(name, dialect) if is_plain(name, dialect) else DRIVERS[name, dialect]


def is_plain(name: str, dialect: Dialect, settings: Sequence[str] = ()) -> bool:
    """`settings` are those parts of an id. In this grammar, each has a name."""
    return (name, dialect) not in DRIVERS or (name in _ALSO_PLAIN and all("=" in part for part in settings))


def _lowered(own: Driver, settings: Settings, descriptor: str) -> Operation:
    options = {spelling: option for option in own.options for spelling in option.spellings}
    given = {name: value for name, value in settings.items() if value}
    if foreign := sorted(given.keys() - options):
        raise Unimplemented(f"clfarm's {own.name} driver has no --{foreign[0]}; it runs only with --program")
    try:
        parsed = {options[name].name: options[name].parse(value) for name, value in given.items()}
        defaults = {option.name: option.default for option in own.options}
        return BenchdnnCase.of(own, defaults | parsed, *own.descriptors.parse(descriptor)).operation()
    except ValueError as error:
        raise Invalid(str(error)) from None


@cache
def _plain(name: str, dialect: Dialect) -> Driver:
    def lower(settings: Settings, descriptor: str) -> Operation:
        if own := DRIVERS.get((name, dialect)):
            return _lowered(own, settings, descriptor)
        raise Unimplemented(f"clfarm has no kernels for the {name} driver; it runs only with --program")

    shared = _ATTRIBUTES[dialect]
    outer, inner = ([Option(option, "") for option in names] for names in (_OPTIONS, _INNERMOST))
    return Driver(name, (*outer, *shared, *inner), _AnyDescriptors(), lower, dialect, row=lambda _: "")


class _AnyDescriptors:
    def parse(self, text: str) -> tuple[str, str]:
        sizes, name = split_name(text)
        if not (_DIMS.fullmatch(sizes) or _KEYED.fullmatch(sizes)):
            raise ValueError("it must be sizes such as 2x16x3, or keys with numbers such as mb2ic16")
        return sizes.replace("_", ""), name

    def normalize(self, settings: Settings, descriptor: str) -> tuple[Settings, str]:
        """`--mb` goes into a descriptor with keys, so that it shrinks like any size."""
        if not (settings.get("mb", "").isdecimal() and _PAIR.match(descriptor)):
            return settings, descriptor
        if int(settings["mb"]):
            descriptor = f"mb{int(settings['mb'])}" + re.sub(r"mb\d+", "", descriptor)
        return {**settings, "mb": ""}, descriptor

    def sizes(self, descriptor: str) -> dict[str, int]:
        if _DIMS.fullmatch(descriptor):
            return {name: int(size) for tensor in _named_dims(descriptor) for name, size in tensor if name}
        pairs = dict(_PAIR.findall(descriptor))
        # Where the output's extent is given, the input's cannot change alone.
        free = [key for key in _FREE_KEYS if not (key[1] in "dhw" and f"o{key[1]}" in pairs)]
        return {key: int(pairs[key]) for key in free if pairs.get(key, "").isdecimal()}

    def resized(self, descriptor: str, sizes: Mapping[str, int]) -> str:
        if _DIMS.fullmatch(descriptor):
            tensors = _named_dims(descriptor)
            return ":".join("x".join(str(sizes.get(name, size)) for name, size in dims) for dims in tensors)
        return _PAIR.sub(lambda pair: f"{pair[1]}{sizes.get(pair[1], pair[2])}", descriptor)


def _named_dims(descriptor: str) -> list[list[tuple[str, str]]]:
    """A size of a later tensor is the first tensor's where they are equal, and a 1 there is a broadcast."""
    first, *others = (tensor.split("x") for tensor in descriptor.split(":"))
    named = [[(f"d{axis}", size) for axis, size in enumerate(first)]]
    for number, tensor in enumerate(others, 1):
        named.append([])
        for axis, size in enumerate(tensor):
            # In a product, MxK:KxN, the shared size is one axis further on.
            same = next((f"d{at}" for at in (axis, axis + 1) if first[at : at + 1] == [size]), None)
            named[-1].append(("" if size == "1" else same or f"t{number}d{axis}", size))
    return named
