"""`clfarm init`: a test to fill in for each kernel of a file. It reads the source, and needs no device."""

import json
import keyword
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kernels.errors import InputError

_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*#(?:.*\\\n)*.*", re.MULTILINE)
_ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\)")
# Macros for attributes may stand around `void`.
_KERNEL = re.compile(r"\b(?:__)?kernel\b[^;{}]{0,300}?\bvoid\s+(?:\w+\s+)*(\w+)\s*\(([^(){};]*)\)\s*\{")
_GROUP = re.compile(r"reqd_work_group_size\s*\(\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)\s*\)")
_INTEGERS = {"char": "8", "short": "16", "int": "32", "long": "64"}
_DTYPES = {
    "float": "f32",
    "half": "f16",
    "double": "f64",
    **{name: f"i{bits}" for name, bits in _INTEGERS.items()},
    **{f"u{name}": f"u{bits}" for name, bits in _INTEGERS.items()},
}
_NUMBER_TYPE = re.compile(rf"\b({'|'.join(_DTYPES)})([0-9]*)\b")
_LONGEST_LINE = 100
_HEAD = '''"""Tests of {file}. Replace each ... and run them with `clfarm run`.

A test makes its tensors, launches the kernel, and says in numpy what each output must hold.
Which tensors are outputs is a guess. One that a kernel both reads and writes is a t.inout.
"""

import numpy as np
from clfarm import Size
'''


class _Parameter(NamedTuple):
    name: str  # As a name in Python.
    words: set[str]  # Of its declaration, without leading underscores.
    dtype: str | None  # Of it, or of what it points to.
    width: int
    is_pointer: bool

    @classmethod
    def parse(cls, text: str) -> "_Parameter":
        text = re.sub(r"\bunsigned\s+(char|short|int|long)\b", r"u\1", text)
        *words, name = re.findall(r"\w+", re.sub(r"\[.*\]", "", text))
        is_taken = keyword.iskeyword(name) or name in ("t", "np", "kernel", "Size")
        found = _NUMBER_TYPE.search(" ".join(words))
        dtype, width = (_DTYPES[found[1]], int(found[2] or 1)) if found else (None, 1)
        return cls(
            name + "_" * is_taken,
            {w.lstrip("_") for w in words},
            dtype,
            width,
            bool(re.search(r"[*[]", text)),
        )

    @property
    def image_axes(self) -> int:
        """0 if it is no image."""
        name = next((word for word in self.words if re.fullmatch(r"image[123]d\w*_t", word)), None)
        return int(name[5]) + ("array" in name) if name else 0

    @property
    def is_tensor(self) -> bool:
        return bool(self.image_axes) or (self.is_pointer and "local" not in self.words)

    @property
    def is_written(self) -> bool:
        if self.image_axes:
            return bool(self.words & {"write_only", "read_write"})
        is_named_as_input = re.match(r"src|in(put)?(?![a-z])|mask|weight|bias", self.name, re.IGNORECASE)
        return self.is_tensor and not (self.words & {"const", "constant"} or is_named_as_input)

    @property
    def is_size(self) -> bool:
        is_integer = bool(self.dtype and self.dtype[0] in "iu" and self.width == 1 and not self.is_pointer)
        return is_integer and not re.search(r"off|stride|inc|pitch|^ld|^nb[0-9]", self.name, re.IGNORECASE)

    def argument(self) -> str:
        if self.is_tensor or self.is_size:
            return self.name
        if self.is_pointer:
            return "t.local(...)"
        return "t.sampler()" if "sampler_t" in self.words else "..."

    def declaration(self) -> str:
        shape = f'{", ".join(["..."] * self.image_axes)}, 4, image="rgba"' if self.image_axes else "..."
        # A `char *` is as often the bytes of any other type.
        dtype = {None: "", "f32": "", "i8": ", dtype=..."}.get(self.dtype, f', dtype="{self.dtype}"')
        return f"{self.name} = t.{'output' if self.is_written else 'input'}({shape}{dtype})"


def starter(source: str, file: str, prefixes: Sequence[str] = ()) -> str:
    """`file` is the source's path, from the folder of the tests. `prefixes` are compiled ahead of it."""
    code = _DIRECTIVE.sub("", _COMMENT.sub(" ", source))
    plain = _ATTRIBUTE.sub(lambda found: " " * len(found[0]), code)
    tests = {}
    for found in _KERNEL.finditer(plain):
        listed = (text for text in found[2].split(",") if re.search(r"\w", text) and text.strip() != "void")
        group = _GROUP.search(code, plain.rfind("}", 0, found.start()) + 1, found.end())
        local = f"({', '.join(group.groups())})" if group else "None"
        name = [*prefixes, f"{file}:{found[1]}"] if prefixes else f"{file}:{found[1]}"
        tests[found[1]] = "\n".join(_test(found[1], list(map(_Parameter.parse, listed)), name, local))
    if not tests:
        raise InputError(
            f"{file}: it has no `__kernel void NAME(...)`; a kernel that a macro defines is not found"
        )
    return "\n\n".join(
        (_HEAD.format(file=json.dumps(file, ensure_ascii=False)[1:-1]), *(f"{t}\n" for t in tests.values()))
    )


def _test(entry: str, parameters: list[_Parameter], name: str | list[str], local: str) -> Iterator[str]:
    sizes = [f"{parameter.name}=Size()" for parameter in parameters if parameter.is_size] or ["size=Size()"]
    yield f"def test_{entry}({', '.join(('t', *sizes))}):"
    yield from (f"    {parameter.declaration()}" for parameter in parameters if parameter.is_tensor)
    yield f"    kernel = t.kernel({json.dumps(name, ensure_ascii=False)})"
    global_size = "(...,)" if local == "None" else "(..., ..., ...)"
    given = [
        (global_size, "the global size"),
        (local, "the local size"),
        *((p.argument(), p.name) for p in parameters),
    ]
    line = f"    kernel({', '.join(argument for argument, _ in given)})"
    if len(line) <= _LONGEST_LINE and all(argument != "..." for argument, _ in given):
        yield line
    else:
        yield "    kernel("
        yield from (f"        {text}," + ("" if text == what else f"  # {what}") for text, what in given)
        yield "    )"
    yield from (f"    t.expect({parameter.name}, ...)" for parameter in parameters if parameter.is_written)
