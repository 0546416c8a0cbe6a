"""Reads a file's tests and their parameters from its syntax tree, without running any of it."""

import ast
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote

from kernels.errors import InputError, at_place
from kernels.planning.kernel import TunableValue
from suites.model.domains import Size, Tunable

Domain = Size | list[Any]  # A list is a choice.
_DECLARING = {"Size": Size, "Tunable": Tunable}


class DeclaredTest(NamedTuple):
    name: str
    line: int
    domains: dict[str, Domain]
    space: dict[str, Sequence[TunableValue]]  # Each tunable's values.


def spelt(value: Any) -> str:
    """As an id has it."""
    if isinstance(value, tuple | list):
        return "x".join(map(spelt, value))
    return quote(str(value), safe="+")


class _Mistake(Exception):
    def __init__(self, node: ast.stmt | ast.expr | ast.arg, message: str) -> None:
        super().__init__(message)
        self.line = node.lineno


@lru_cache(maxsize=64)
def declared_tests(text: str, file: str) -> dict[str, DeclaredTest]:
    """Raises `InputError`, with the line, for a file whose tests cannot be listed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
        tests: dict[str, DeclaredTest] = {}
        for function in _test_functions(module):
            if function.name in tests:
                raise _Mistake(function, f"{function.name} is defined twice, so the first would never run")
            tests[function.name] = _declared(function, _imported_names(module))
    except SyntaxError as error:
        raise _error(text, file, error.lineno or 1, f"SyntaxError: {error.msg}") from None
    except _Mistake as mistake:
        raise _error(text, file, mistake.line, str(mistake)) from None
    except (RecursionError, MemoryError, ValueError) as error:
        raise InputError(f"{file}: Python cannot read it: {error or 'it is nested too deeply'}") from None
    if not tests:
        raise InputError(f"{file}: it has no test; a test is a function such as `def test_add(t, n=Size()):`")
    return tests


def _error(text: str, file: str, line: int, message: str) -> InputError:
    quoted = "".join(text.split("\n")[line - 1 : line]).strip()[:200]
    return InputError(at_place(f"{file}:{line}\n{quoted}", message))


def _test_functions(node: ast.AST) -> Iterator[ast.FunctionDef]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            yield from _test_functions(child) if not isinstance(child, ast.expr) else ()
        elif child.name.startswith("test_"):
            if not (isinstance(node, ast.Module) and isinstance(child, ast.FunctionDef)):
                raise _Mistake(child, "a test is a plain function at the top level of its file")
            yield child


def _imported_names(module: ast.Module) -> dict[str, str]:
    imports = (node for node in module.body if isinstance(node, ast.ImportFrom) and node.module == "clfarm")
    return {alias.asname or alias.name: alias.name for node in imports for alias in node.names}


def _declared(function: ast.FunctionDef, imported: dict[str, str]) -> DeclaredTest:
    given, test = function.args, DeclaredTest(function.name, function.lineno, {}, {})
    positional = [*given.posonlyargs, *given.args]
    if len(positional) <= len(given.defaults):
        raise _Mistake(function, f"{function.name} must take `t` first, as in `def {function.name}(t):`")
    missing: list[ast.expr | None] = [None] * (len(positional) - 1 - len(given.defaults))
    defaults = [*missing, *given.defaults, *given.kw_defaults]
    for parameter, default in zip([*positional[1:], *given.kwonlyargs], defaults, strict=True):
        if default is None:
            raise _Mistake(parameter, f"{parameter.arg} needs a default: Size(), or a list of its values")
        value = _default(parameter.arg, default, imported)
        if isinstance(value, Tunable):
            test.space[parameter.arg] = value.values
        elif isinstance(value, Size | list):
            test.domains[parameter.arg] = value
    return test


def _default(name: str, node: ast.expr, imported: dict[str, str]) -> Any:
    called = ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""
    if isinstance(node, ast.Call) and (declare := _DECLARING.get(imported.get(called, called))):
        named = {keyword.arg or "**": _literal(name, keyword.value) for keyword in node.keywords}
        try:
            return declare(*(_literal(name, argument) for argument in node.args), **named)
        except (TypeError, ValueError) as error:
            raise _Mistake(node, f"{name}: {str(error).replace('.__init__', '')}") from None
    if ast.unparse(node) in _DECLARING:
        raise _Mistake(node, f"{name}: write {ast.unparse(node)}(), with parentheses")
    value = _literal(name, node)
    if isinstance(value, list) and (not value or len(set(map(spelt, value))) < len(value)):
        raise _Mistake(node, f"{name}: a choice needs one or more values that read differently")
    return value


def _literal(name: str, node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        problem = f"`{ast.unparse(node)[:80]}` is no literal"
        raise _Mistake(node, f"{name}: {problem}, and tests are listed without running their file") from None
