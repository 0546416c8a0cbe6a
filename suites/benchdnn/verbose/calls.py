"""The fields of a line, in the formats of all releases. Functions raise ValueError with the reason."""

import re
from typing import NamedTuple

from suites.benchdnn.layouts import spelled_tag

# What follows it is the call, and then its time. A line of a batch's comment does not count.
EXECUTION = re.compile(
    r"(?!\s*#).*?(?:mkldnn|dnnl|onednn)_verbose,(?:v\d+,)?(?:[\d.]+,)?(?:primitive,)?exec,(.*)"
)
_TYPED_NAME = re.compile(r"(\w+?)[_:](undef|f[48]_e\dm\d|e8m0|b?[fsu]\d+)(?:[:_](.*))?")
_OLDEST_NAMES = {"in": "src", "out": "dst"}


class LoggedTensor(NamedTuple):
    name: str
    dtype: str = "f32"
    tag: str = "any"  # Also where the library chose the layout.
    strides: str = ""
    encoding: tuple[str, ...] = ()  # Of a sparse one, with its parameters.
    flags: str = ""


class Call(NamedTuple):
    kind: str
    propagation: str
    tensors: list[LoggedTensor]
    attributes: str
    auxiliary: dict[str, str]
    problem: str

    @classmethod
    def parse(cls, text: str) -> "Call":
        """Before 1.0 it has no engine, and before 1.1 no attributes."""
        fields = text.split(",")
        if not 6 <= len(fields) <= 8:
            raise ValueError("it is cut short, or mixed with another")
        kind, _, propagation, described, *attributes, auxiliary, problem = fields[len(fields) > 6 :]
        read = _tensor if len(fields) > 6 else _oldest_tensor
        tensors = [tensor for word in described.split() if (tensor := read(word)).dtype != "undef"]
        named = {name: value for name, _, value in (word.partition(":") for word in auxiliary.split())}
        return cls(kind, propagation, tensors, "".join(attributes), named, problem)

    def all_named(self, name: str) -> list[LoggedTensor]:
        return [tensor for tensor in self.tensors if tensor.name == name]

    def first_of(self, *names: str) -> LoggedTensor | None:
        return next((tensor for name in names for tensor in self.all_named(name)), None)

    def tensor(self, *names: str) -> LoggedTensor:
        """Under the first of those names. Where the log has none, f32 is a guess."""
        return self.first_of(*names) or LoggedTensor(names[0])


def _known_tag(tag: str) -> str:
    try:
        return spelled_tag(tag)
    except ValueError:
        return "any"


def _tensor(word: str) -> LoggedTensor:
    """From NAME:TYPE:PROPERTIES:FORMAT:TAG[:STRIDES]:FLAGS. Before 3.6 an underscore follows the name."""
    if not (found := _TYPED_NAME.fullmatch(word)):
        raise ValueError(f"'{word[:40]}' is no tensor")
    properties, form, tag, *rest = f"{found[3] or ''}:::".split(":")
    tensor = LoggedTensor(found[1], found[2], flags=":".join(rest))
    if form == "sparse":
        return tensor._replace(encoding=(tag, *filter(str.isdecimal, rest)))
    if form != "blocked" or "a" in properties or (found[1] == "wei" and "f0" not in rest):
        return tensor
    has_strides = tag.isalpha() and tag.islower() and re.fullmatch(r"[1-9][0-9]*(x[1-9][0-9]*)*", rest[0])
    return tensor._replace(tag=_known_tag(tag), strides=rest[0] if has_strides else "")


def _oldest_tensor(word: str) -> LoggedTensor:
    """From such as `fbia:x` or `in:f32_nchw`. Only the latter's tag is sure to suit the logged sizes."""
    name, _, value = word.partition(":")
    if name in _OLDEST_NAMES:
        dtype, _, tag = value.partition("_")
        return LoggedTensor(_OLDEST_NAMES[name], dtype, _known_tag(tag))
    if name == "dt":
        return LoggedTensor("data", value)
    return LoggedTensor(name[1:], "undef" if value == "undef" else "f32")
