"""Runs a spec's statements. The whole tree is read first, so refused syntax stops it at once."""

import ast
import warnings
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import Any

from kernels.errors import InputError
from suites.nnapi.python import operators
from suites.nnapi.python.budget import Budget, Refusal
from suites.nnapi.python.expressions import Expressions, Scope, Term, cost_of
from suites.nnapi.python.library import Library

_DEEPEST_CALL = 40
_MOST_ITEMS = 3_000_000  # Counted by their punctuation. A syntax tree takes some hundred bytes for each.
_RESULT = "return"  # No name of the spec's can be this.


class _Exit(Enum):
    BREAK, CONTINUE, RETURN = range(3)


_Action = Callable[[Scope], _Exit | None]


class Interpreter:
    def __init__(self, file: str, budget: Budget, library: Library) -> None:
        self._file, self._budget, self._library = file, budget, library
        self._expressions = Expressions(budget, library, self._function)
        self._term, self._depth = self._expressions.term, 0

    @property
    def line(self) -> int:
        return self._expressions.line

    def run(self, text: str, names: Mapping[str, Any]) -> None:
        """Raises `InputError` with the file and the line."""
        scope = Scope()
        scope.update({**self._library.names(), **names})
        try:
            if sum(map(text.count, ",\n([;+*")) > _MOST_ITEMS:
                raise Refusal(f"the spec has more than {_MOST_ITEMS:,} items")
            with warnings.catch_warnings(action="ignore"):
                if self._block(ast.parse(text).body)(scope):
                    raise ValueError("this statement is out of place")
        except SyntaxError as error:
            raise InputError(f"{self._file}:{error.lineno or 1}: not valid Python: {error.msg}") from None
        except (RecursionError, MemoryError):
            raise InputError(f"{self._file}:{self.line}: the spec nests too deeply") from None
        except Exception as error:
            kind = "" if isinstance(error, Refusal | ValueError) else f"{type(error).__name__}: "
            raise InputError(f"{self._file}:{self.line}: {kind}{str(error)[:300]}") from None

    def _block(self, statements: Sequence[ast.stmt]) -> _Action:
        actions, expressions = [(one.lineno, self._statement(one)) for one in statements], self._expressions

        def run(scope: Scope) -> _Exit | None:
            for expressions.line, action in actions:
                if leaving := action(scope):
                    return leaving
            return None

        return run

    def _statement(self, node: ast.stmt) -> _Action:
        self._expressions.line = node.lineno
        match node:
            case ast.Assign(targets, value):
                return self._assignment(targets, self._term(value))
            case ast.Expr(value):
                return self._assignment([], self._term(value))
            case ast.AugAssign(target, sign, value):
                return self._assignment([target], self._updated(self._term(target), sign, self._term(value)))
            case ast.If(test, body, orelse):
                condition, then, otherwise = self._term(test), self._block(body), self._block(orelse)
                return lambda scope: then(scope) if condition(scope) else otherwise(scope)
            case ast.For() | ast.While():
                return self._loop(node)
            case ast.FunctionDef(name=name, decorator_list=[]):
                return self._assignment([ast.Name(name)], self._function(node))
            case ast.Return(value):
                keep = self._assignment([ast.Name(_RESULT)], self._term(value) if value else lambda _: None)
                return lambda scope: keep(scope) or _Exit.RETURN
            case ast.Break() | ast.Continue() | ast.Pass():
                leaving = _Exit.__members__.get(type(node).__name__.upper())
                return lambda _: leaving
            case ast.Assert(test):
                return _assertion(self._term(test))
            case ast.Import(aliases):
                modules = {alias.asname or alias.name: self._module(alias.name) for alias in aliases}
                return lambda scope: scope.update(modules)
            case ast.ImportFrom(str(name), aliases):
                members = {
                    one.asname or one.name: self._library.attribute(self._module(name), one.name)
                    for one in aliases
                }
                return lambda scope: scope.update(members)
        raise Refusal(f"`{ast.unparse(node).split()[0].rstrip(':')}` is not available to specs")

    def _module(self, name: str) -> Any:
        if name not in self._library.modules:
            raise Refusal(
                f"a spec cannot import {name}; it can import {', '.join(sorted(self._library.modules))}"
            )
        return self._library.modules[name]

    def _assignment(self, targets: Sequence[ast.expr], term: Term) -> _Action:
        stores = [self._expressions.store(target) for target in targets]

        def assign(scope: Scope) -> None:
            value = term(scope)
            for store in stores:
                store(scope, value)

        return assign

    def _updated(self, current: Term, sign: ast.operator, operand: Term) -> Term:
        apply = operators.binary(sign, self._budget)

        def updated(scope: Scope) -> Any:
            if isinstance(value := current(scope), list) and isinstance(sign, ast.Add):
                self._library.attribute(value, "extend")(operand(scope))
                return value
            return apply(value, operand(scope))

        return updated

    def _loop(self, node: ast.For | ast.While) -> _Action:
        counted = isinstance(node, ast.For)
        head, target = (
            (node.iter, node.target) if isinstance(node, ast.For) else (node.test, ast.Name("while"))
        )
        source, store = self._term(head), self._expressions.store(target)
        body, orelse = self._block(node.body), self._block(node.orelse)
        cost = cost_of(target if counted else head, *node.body)

        def loop(scope: Scope) -> _Exit | None:
            for item in source(scope) if counted else iter(lambda: bool(source(scope)), False):
                self._budget.step(cost)
                store(scope, item)
                if (leaving := body(scope)) and leaving is not _Exit.CONTINUE:
                    return leaving if leaving is _Exit.RETURN else None
            return orelse(scope)

        return loop

    def _function(self, node: ast.FunctionDef | ast.Lambda) -> Term:
        spec, cost = node.args, cost_of(node) + 8
        ordered = [one.arg for one in (*spec.posonlyargs, *spec.args)]
        optional = [*zip(reversed(ordered), reversed(spec.defaults), strict=False)]
        optional += [
            (one.arg, value) for one, value in zip(spec.kwonlyargs, spec.kw_defaults, strict=True) if value
        ]
        defaults = [(name, self._term(value)) for name, value in optional]
        names = dict.fromkeys((*ordered, *(one.arg for one in spec.kwonlyargs)))
        body = self._block(
            node.body if isinstance(node.body, list) else [ast.Return(node.body, lineno=node.lineno)]
        )

        def define(outer: Scope) -> Callable[..., Any]:
            given = {name: term(outer) for name, term in defaults}

            def call(*arguments: Any, **keywords: Any) -> Any:
                self._budget.step(cost + len(names))
                bound, scope = dict(zip(ordered, arguments, strict=False)), Scope(outer)
                scope.update(given | keywords | bound)
                rest = arguments[len(ordered) :], {k: scope.pop(k) for k in keywords if k not in names}
                if (
                    scope.keys() != names.keys()
                    or bound.keys() & keywords
                    or (rest[0] and not spec.vararg)
                    or (rest[1] and not spec.kwarg)
                ):
                    raise ValueError(f"the call does not fit the parameters ({', '.join(names)})")
                scope.update(
                    {
                        one.arg: value
                        for one, value in zip((spec.vararg, spec.kwarg), rest, strict=True)
                        if one
                    }
                )
                self._enter(body, scope)
                return scope.get(_RESULT)

            return call

        return define

    def _enter(self, body: _Action, scope: Scope) -> None:
        if self._depth >= _DEEPEST_CALL:
            raise Refusal(f"the spec's calls nest more than {_DEEPEST_CALL} deep")
        self._depth += 1
        body(scope)
        self._depth -= 1


def _assertion(test: Term) -> _Action:
    def check(scope: Scope) -> None:
        if not test(scope):
            raise ValueError("an assertion of the spec fails")

    return check
