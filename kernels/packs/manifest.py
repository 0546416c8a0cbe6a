"""Reads a pack's manifests. Each mistake is reported with its file, kernel and key."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from msgspec import Meta

from kernels.descriptors.operation import Operation
from kernels.descriptors.registry import operations
from kernels.descriptors.schema import Schema
from kernels.descriptors.tensor import OPERAND_TYPES, DataType
from kernels.devices import CAPABILITIES
from kernels.errors import InputError, unknown
from kernels.packs.declared import DeclaredKernel
from kernels.packs.folder import Pack
from kernels.packs.formula import Formula
from kernels.packs.names import buffer_names, number_names
from kernels.planning.kernel import ANY_TENSOR, DIFFERENT_TYPES
from kernels.planning.plan import Program, Sums
from kernels.tomlfile import checked, parse_toml, without_format

_Number = int | float | bool | str
_Formulas = Annotated[list[_Number], Meta(description="a list of formulas")]
_Types = list[str] | dict[str, list[str] | str]
_KEYS: dict[str, Any] = {
    **dict.fromkeys(("name", "op", "source", "entry", "options", "sums"), str),
    **dict.fromkeys(("features", "layouts", "needs"), list[str]),
    **dict.fromkeys(("args", "global", "local"), _Formulas),
    **dict.fromkeys(("priority", "when"), Annotated[_Number, Meta(description="a formula")]),
    "types": Annotated[_Types, Meta(description="a list of types, or a table of such lists by tensor")],
    "subgroup_size": Annotated[int, Meta(gt=0, description="a whole number above 0")],
    "divisible": bool,
    "within": Annotated[
        dict[str, tuple[float, float]], Meta(description="a table such as { src = [-10, 10] }")
    ],
    "defines": Annotated[dict[str, _Number], Meta(description="a table of formulas")],
    "tune": Annotated[dict[str, list[_Number]], Meta(description="a table of lists of values")],
}
_REQUIRED = ("name", "op", "source", "entry", "types", "args", "global")
# Ahead of every built-in kernel, since whoever brings a kernel wants it tested.
_DEFAULT_PRIORITY = 0


def kernels_of(pack: Pack, built_in: bool = False) -> list[DeclaredKernel]:
    kernels = []
    for name, text in pack.files:
        if name.lower().endswith(".toml"):
            path = posixpath.join(pack.folder, name)
            tables = _kernel_tables(path, text)
            kernels += [_Entry(pack, name, table, n).kernel(built_in) for n, table in enumerate(tables, 1)]
    if not kernels:
        raise InputError(f"{pack.folder}: no .toml file there declares a [[kernel]]")
    return kernels


def _kernel_tables(path: str, text: str) -> list[dict[str, Any]]:
    if not (document := parse_toml(text, path)).keys() & {"kernel", "kernels", "Kernel", "op"}:
        return []  # Another tool's file, or a plan.
    tables = without_format(document, path).pop("kernel", [])
    if document:
        raise InputError(f"{path}: {next(iter(document))}: unknown here; each kernel starts with [[kernel]]")
    tables = tables if isinstance(tables, list) else [tables]
    if not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{path}: kernel: each kernel is a table that starts with [[kernel]]")
    return list(tables)


class _Entry:
    """One [[kernel]] table."""

    def __init__(self, pack: Pack, file: str, table: dict[str, Any], number: int) -> None:
        self._pack, self._file = pack, file
        self._path = posixpath.join(pack.folder, file)
        which = f"'{table['name']}'" if isinstance(table.get("name"), str) else f"number {number}"
        self._label = f"{self._path}: kernel {which}"
        self._table = checked(table, _KEYS, self._label)
        if missing := [key for key in _REQUIRED if key not in table]:
            raise InputError(f"{self._label}: {missing[0]}: this key is missing")

    @contextmanager
    def _key(self, key: str, default: Any = None) -> Iterator[Any]:
        """Gives the key's value, and lays a ValueError at its door."""
        try:
            yield self._table.get(key, default)
        except ValueError as error:
            raise InputError(f"{self._label}: {key}: {error}") from None

    def kernel(self, built_in: bool) -> DeclaredKernel:
        with self._key("name") as name:
            if not re.fullmatch(r"[\w.+-]+", name, re.ASCII):
                raise ValueError("it takes letters, digits and _ . + -")
        with self._key("op") as operation:
            _known("operation", [operation], operations())
            kind = operations()[operation]
            schema = kind.schema.flat
        with self._key("features", []) as listed:
            features = _features(listed, schema)
        with self._key("types") as given:
            types = _types(given, kind.schema)
            features |= {DIFFERENT_TYPES} if isinstance(given, dict) else set()
        with self._key("layouts", schema.layouts[:1]) as listed:
            layouts = _known("layout", listed, (*schema.layouts, "any"))
        with self._key("needs", []) as listed:
            needs = _known("capability", (need.replace("_", "-") for need in listed), CAPABILITIES)
        with self._key("within", {}) as within:
            _known("tensor", within, schema.tensors)
            if empty := [tensor for tensor, (low, high) in within.items() if not low < high]:
                raise ValueError(f"{empty[0]} takes its lowest number and then a higher one")
        with self._key("sums", Sums.F32) as sums:
            _known("value", [sums], (Sums.F32, Sums.MATRIX))
        subgroup_size = self._table.get("subgroup_size")
        table = sorted((key.replace("_", "-"), value) for key, value in self._table.items())
        return DeclaredKernel(
            name=name,
            operation=kind,
            origin="" if built_in else self._path,
            types=types,
            features=features,
            layouts=frozenset(schema.layouts) if "any" in layouts else layouts,
            within=within,
            declared_sums=Sums(sums),
            needs=needs | ({"subgroups"} if subgroup_size else set()),
            subgroup_size=subgroup_size,
            definition=repr(table),
            table=tuple(table),
            **self._launch(kind),
            program=self._program(built_in),
        )

    def _launch(self, kind: type[Operation]) -> dict[str, Any]:
        """The fields that hold formulas."""
        names, buffers = number_names(kind), buffer_names(kind)
        with self._key("tune", {}) as tune:
            _macro_names(tune)
            if taken := [name for name in tune if name in names + buffers]:
                raise ValueError(f"{taken[0]} is a name of the operation")
            if empty := [name for name, values in tune.items() if not values]:
                raise ValueError(f"{empty[0]} needs at least one value")
        names += tune

        def formula(key: str, text: object) -> Formula:
            with self._key(key):
                return Formula(text, names, f"{self._label}: {key}")

        with self._key("defines", {}) as defines:
            _macro_names(defines)
        with self._key("global") as global_size:
            if not 1 <= len(global_size) <= 3:
                raise ValueError("it takes one to three sizes")
        with self._key("local") as local_size:
            if local_size is not None and len(local_size) != len(global_size):
                raise ValueError(f"it needs as many sizes as global, which has {len(global_size)}")
        with self._key("args") as arguments:
            words = [name for name in arguments if isinstance(name, str) and name.isidentifier()]
            _known("argument", words, buffers + names)
        return {
            "entry": self._table["entry"],
            "space": tune,
            "when": formula("when", self._table["when"]) if "when" in self._table else None,
            "priority_formula": formula("priority", self._table.get("priority", _DEFAULT_PRIORITY)),
            "defines": {name: formula("defines", text) for name, text in defines.items()},
            "global_size": tuple(formula("global", text) for text in global_size),
            "local_size": tuple(formula("local", text) for text in local_size or ()),
            "is_divisible": self._table.get("divisible", False),
            "arguments": tuple(text if text in buffers else formula("args", text) for text in arguments),
        }

    def _program(self, built_in: bool) -> Program:
        with self._key("options", "") as text:
            options = split_options(text)
        if size := self._table.get("subgroup_size"):
            options += (f"-DSUBGROUP_SIZE={size}",)
        with self._key("source") as source:
            folder = posixpath.dirname(self._file)
            name = posixpath.normpath(posixpath.join(folder, source.replace("\\", "/")))
            if name.startswith(("../", "/")):
                raise ValueError(f"{source} is outside the pack's folder, and only that travels to workers")
            _known("file", [name], [file for file, _ in self._pack.files if file != self._file])
            return Program((), options, self._pack.source(name), is_built_in=built_in)


def split_options(text: str) -> tuple[str, ...]:
    """Compiler options. Quotes stay, since the compiler splits them again."""
    return tuple(shlex.split(text, posix=False))


def _known(kind: str, names: Iterable[str], known: Collection[str]) -> frozenset[str]:
    for name in (names := list(names)):
        if name not in known:
            raise ValueError(unknown(kind, name, known) if known else f"there is no {kind} '{name}'")
    return frozenset(names)


def _macro_names(names: Iterable[str]) -> None:
    for name in names:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise ValueError(f"'{name}' is no name for a macro")


def _features(listed: list[str], schema: Schema) -> frozenset[str]:
    """A hyphen and an underscore stand for each other."""
    known = {feature.replace("_", "-"): feature for feature in (*schema.features, DIFFERENT_TYPES)}
    spelt = (known.get(name.replace("_", "-").replace("batching", "batches"), name) for name in listed)
    return _known("feature", spelt, known.values())


def _types(given: _Types, schema: Schema) -> dict[str, frozenset[DataType]]:
    """A tensor that is not named has its usual type if it has one, and else the type of the result."""
    by_tensor = {ANY_TENSOR: given} if isinstance(given, list) else given
    _known("tensor", by_tensor.keys() - {ANY_TENSOR}, schema.flat.tensors)
    types = {}
    for tensor, names in by_tensor.items():
        if not (listed := _known("type", [names] if isinstance(names, str) else names, OPERAND_TYPES)):
            raise ValueError("it needs at least one type")
        types[tensor] = frozenset(map(DataType, listed))
    if not (default := types.get(ANY_TENSOR) or types.get(schema.result)):
        raise ValueError(f"it must give the types of {schema.result}")
    usual = {name: frozenset({spec.dtype}) for name, spec in schema.flat.tensors.items() if spec.dtype}
    return {ANY_TENSOR: default, **usual, **types}
