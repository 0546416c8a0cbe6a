"""Reads the TOML files that people write: plans, and a worker's configuration."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from kernels.errors import InputError, unknown
from kernels.textfile import read_text

FORMAT = 1


class ValueType(NamedTuple):
    type: Any
    words: str


TEXT = ValueType(str, "a string")
TEXTS = ValueType(list[str], "a list of strings")
FLAG = ValueType(bool, "true or false")


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path).replace("\u00a0", " ")
    try:
        document = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = "; it has typographic quotes" if re.search("[\u201c\u201d]", text) else ""
        raise InputError(f"{path}: not valid TOML: {error}{hint}") from None
    if document.pop("format", FORMAT) != FORMAT:
        raise InputError(f"{path}: format: this clfarm reads format {FORMAT}")
    return document


def checked(table: Mapping[str, Any], kinds: Mapping[str, ValueType], where: str) -> dict[str, Any]:
    """Under the names of `kinds`, which are spelt with `_`. One string may stand for a list of one."""
    values = {}
    for key, value in table.items():
        if (name := key.replace("-", "_")) not in kinds:
            raise InputError(f"{where}: {unknown('key', key, [known.replace('_', '-') for known in kinds])}")
        if name in values:
            raise InputError(f"{where}: {key} is given twice")
        kind = kinds[name]
        try:
            values[name] = msgspec.convert(
                [value] if kind is TEXTS and isinstance(value, str) else value, kind.type
            )
        except msgspec.ValidationError:
            # The value is not repeated, since it may be a secret.
            raise InputError(f"{where}: {key} takes {kind.words}") from None
    return values


def beside(file: Path, name: str) -> str:
    """A path as a file means it."""
    return str(file.absolute().parent / os.path.expanduser(name))  # noqa: PTH111  Path's raises for ~nobody.
