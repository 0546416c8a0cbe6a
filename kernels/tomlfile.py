"""Reads the TOML files that people write: manifests, plans, and a worker's configuration."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec

from kernels.errors import InputError, unknown
from kernels.textfile import read_text

FORMAT = 1
_WORDS = {str: "a string", bool: "true or false", float: "a number of seconds"}
# tomllib's time and memory grow with the square of the parts of a dotted key.
_LONG_KEY = re.compile(r"""(?<![\w-])(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){100}""")
_LISTS = (list[str], tuple[str, ...])


def read_toml(path: Path) -> dict[str, Any]:
    return without_format(parse_toml(read_text(path), str(path)), str(path))


def parse_toml(text: str, where: str) -> dict[str, Any]:
    if _LONG_KEY.search(text):
        raise InputError(f"{where}: a dotted key is past the limit of 100 parts")
    try:
        return tomllib.loads(text.replace("\u00a0", " "))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = "; it has typographic quotes" if re.search("[\u201c\u201d]", text) else ""
        raise InputError(f"{where}: not valid TOML: {error}{hint}") from None


def without_format(document: dict[str, Any], where: str) -> dict[str, Any]:
    """A file may state its format, which must be ours."""
    if document.pop("format", FORMAT) != FORMAT:
        raise InputError(f"{where}: format: this clfarm reads format {FORMAT}")
    return document


def spelled(name: str) -> str:
    """A Python name as a key or a flag. One that would be a keyword ends in `_`."""
    return name.removesuffix("_").replace("_", "-")


def checked(table: Mapping[str, Any], types: Mapping[str, Any], where: str) -> dict[str, Any]:
    """Convert each value to its key's type, with `_` for `-` in the keys. A string can stand for a list."""
    values, names = {}, {spelled(name): name for name in types}
    for key, value in table.items():
        if not (name := names.get(spelled(key))):
            raise InputError(f"{where}: {unknown('key', key, names)}")
        if name in values:
            raise InputError(f"{where}: {key} is given twice")
        try:
            is_single = types[name] in _LISTS and isinstance(value, str)
            values[name] = msgspec.convert([value] if is_single else value, types[name])
        except msgspec.ValidationError:
            # msgspec's own message may quote the value, which may be a secret.
            raise InputError(f"{where}: {key} takes {in_words(types[name])}") from None
    return values


def in_words(hint: Any) -> str:
    """Describe a type for a user. An `Annotated` type brings its own description."""
    if get_origin(hint) is Annotated:
        return str(get_args(hint)[1].description)
    if get_origin(hint) is Literal:
        return " or ".join(f'"{choice}"' for choice in get_args(hint))
    return "a list of strings" if hint in _LISTS else _WORDS[hint]


def beside(file: Path, name: str) -> str:
    """Resolve a path that a file names, relative to that file's folder."""
    return str(file.absolute().parent / os.path.expanduser(name))  # noqa: PTH111  Path's raises for ~nobody.
