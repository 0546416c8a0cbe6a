"""Describes record types and server keys by what is stored or sent, whatever their classes are called."""

import ast
from pathlib import Path

from msgspec import inspect


def describe(records):
    """Return one line for each field of each record, such as "run.targets[].number: int"."""
    infos = dict(zip(records, inspect.multi_type_info(list(records.values())), strict=True))
    names = {info.cls: name for name, info in infos.items() if hasattr(info, "cls")}
    return sorted({line for name, info in infos.items() for line in _lines(name, info, names, is_root=True)})


def _lines(path, info, names, is_root=False):
    if not is_root and getattr(info, "cls", None) in names:
        yield f"{path}: {names[info.cls]}"
    elif isinstance(info, inspect.UnionType):
        for member in info.types:
            yield from _lines(path, member, names)
    elif isinstance(info, inspect.EnumType):
        yield from (f"{path}: {member.value!r}" for member in info.cls)
    elif isinstance(info, inspect.DictType):
        yield from _lines(f"{path}{{key}}", info.key_type, names)
        yield from _lines(f"{path}{{}}", info.value_type, names)
    elif isinstance(info, inspect.TupleType):
        for index, item in enumerate(info.item_types):
            yield from _lines(f"{path}[{index}]", item, names)
    elif isinstance(info, inspect.CollectionType):
        yield from _lines(f"{path}[]", info.item_type, names)
    elif hasattr(info, "fields"):
        yield from _field_lines(path, info, names)
    else:
        yield f"{path}: {type(info).__name__.removesuffix('Type').lower()}"


def _field_lines(path, info, names):
    if getattr(info, "tag", None):
        path += f"<{info.tag_field}={info.tag}>"
    is_array = isinstance(info, inspect.NamedTupleType) or getattr(info, "array_like", False)
    for index, field in enumerate(info.fields):
        place = f"{path}[{index}]" if is_array else f"{path}.{field.encode_name}"
        yield from _lines(place, field.type, names)
        if field.required:
            yield f"{place} is required"


def server_keys(root):
    """Return the patterns of the Redis keys in a source tree, such as "run:*:log"."""
    patterns = set()
    for path in (*Path(root, "farm").rglob("*.py"), *Path(root, "workers").rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.JoinedStr) and ast.unparse(node).startswith("f'{PREFIX}"):
                patterns.add(
                    "".join(p.value if isinstance(p, ast.Constant) else "*" for p in node.values[1:])
                )
    return sorted(patterns)
