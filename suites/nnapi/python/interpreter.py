"""Runs a spec's statements. The whole tree is read first, so refused syntax stops it at once."""

import ast
import warnings
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from functools import partial
from typing import Any

from kernels.errors import InputError
from suites.nnapi.python import operators
from suites.nnapi.python.budget import Refusal
from suites.nnapi.python.expressions import ExpressionCompiler, Scope, Term, cost_of

_DEEPEST_CALL = 40
_MOST_ITEMS = 3_000_000  # Counted by their punctuation. A syntax tree takes some hundred bytes for each.
_RESULT = "return"  # Where a scope keeps the result. It is a keyword, so no variable can have it as its name.


class _Jump(Enum):
    BREAK, CONTINUE, RETURN = range(3)


_Action = Callable[[Scope], _Jump | None]


class Interpreter(ExpressionCompiler):
    def __init__(self, file: str) -> None:
        super().__init__()
        self._file, self._depth = file, 0

    def run(self, text: str, names: Mapping[str, Any]) -> None:
        """Raises `InputError` with the file and the line."""
        scope = Scope()
        scope.update({**self.library.names(), **names})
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
        actions = [(node.lineno, self._statement(node)) for node in statements]

        def run(scope: Scope) -> _Jump | None:
            for self.line, action in actions:
                if jump := action(scope):
                    return jump
            return None

        return run

    def _statement(self, node: ast.stmt) -> _Action:
        self.line = node.lineno
        match node:
            case ast.Assign(targets, value):
                return self._assignment(targets, self.term(value))
            case ast.Expr(value):
                return self._assignment([], self.term(value))
            case ast.AugAssign(target, op, value):
                return self._assignment([target], self._updated(self.term(target), op, self.term(value)))
            case ast.If(test, body, orelse):
                condition, then, otherwise = self.term(test), self._block(body), self._block(orelse)
                return lambda scope: then(scope) if condition(scope) else otherwise(scope)
            case ast.For() | ast.While():
                return self._loop(node)
            case ast.FunctionDef(name=name, decorator_list=[]):
                return self._assignment([ast.Name(name)], self._function(node))
            case ast.Return(value):
                keep = self._assignment([ast.Name(_RESULT)], self.term(value) if value else lambda _: None)
                return lambda scope: keep(scope) or _Jump.RETURN
            case ast.Break() | ast.Continue() | ast.Pass():
                jump = _Jump.__members__.get(type(node).__name__.upper())
                return lambda _: jump
            case ast.Assert(test):
                return _assertion(self.term(test))
            case ast.Import(aliases):
                modules = {alias.asname or alias.name: self._module(alias.name) for alias in aliases}
                return lambda scope: scope.update(modules)
            case ast.ImportFrom(str(name), aliases):
                member = partial(self.library.attribute, self._module(name))
                members = {alias.asname or alias.name: member(alias.name) for alias in aliases}
                return lambda scope: scope.update(members)
        raise Refusal(f"`{ast.unparse(node).split()[0].rstrip(':')}` is not available to specs")

    def _module(self, name: str) -> Any:
        if name not in self.library.modules:
            available = ", ".join(sorted(self.library.modules))
            raise Refusal(f"a spec cannot import {name}; it can import {available}")
        return self.library.modules[name]

    def _assignment(self, targets: Sequence[ast.expr], term: Term) -> _Action:
        stores = [self.store(target) for target in targets]

        def assign(scope: Scope) -> None:
            value = term(scope)
            for store in stores:
                store(scope, value)

        return assign

    def _updated(self, current: Term, op: ast.operator, operand: Term) -> Term:
        apply = operators.binary(op, self.budget)

        def updated(scope: Scope) -> Any:
            if isinstance(value := current(scope), list) and isinstance(op, ast.Add):
                self.library.attribute(value, "extend")(operand(scope))
                return value
            return apply(value, operand(scope))

        return updated

    def _loop(self, node: ast.For | ast.While) -> _Action:
        is_for = isinstance(node, ast.For)
        head = node.iter if isinstance(node, ast.For) else node.test
        target = node.target if isinstance(node, ast.For) else ast.Name("while")
        source, store = self.term(head), self.store(target)
        body, orelse = self._block(node.body), self._block(node.orelse)
        cost = cost_of(target if is_for else head, *node.body)

        def loop(scope: Scope) -> _Jump | None:
            for item in source(scope) if is_for else iter(lambda: bool(source(scope)), False):
                self.budget.step(cost)
                store(scope, item)
                if (jump := body(scope)) and jump is not _Jump.CONTINUE:
                    return jump if jump is _Jump.RETURN else None
            return orelse(scope)

        return loop

    def _function(self, node: ast.FunctionDef | ast.Lambda) -> Term:
        args, cost = node.args, cost_of(node) + 8
        positional = [arg.arg for arg in (*args.posonlyargs, *args.args)]
        keyword_only = [arg.arg for arg in args.kwonlyargs]
        last_positional = zip(reversed(positional), reversed(args.defaults), strict=False)
        optional = [*last_positional, *zip(keyword_only, args.kw_defaults, strict=True)]
        default_terms = [(name, self.term(value)) for name, value in optional if value]
        names = dict.fromkeys(positional + keyword_only)
        statements = node.body if isinstance(node.body, list) else [ast.Return(node.body, lineno=node.lineno)]
        body = self._block(statements)

        def call(outer: Scope, defaults: dict[str, Any], /, *arguments: Any, **keywords: Any) -> Any:
            self.budget.step(cost + len(names))
            by_position, scope = dict(zip(positional, arguments, strict=False)), Scope(outer)
            scope.update(defaults | keywords | by_position)
            more_arguments = arguments[len(positional) :]
            more_keywords = {name: scope.pop(name) for name in keywords if name not in names}
            has_surplus = (more_arguments and not args.vararg) or (more_keywords and not args.kwarg)
            if has_surplus or scope.keys() != names.keys() or by_position.keys() & keywords:
                raise ValueError(f"the call does not fit the parameters ({', '.join(names)})")
            if args.vararg:
                scope[args.vararg.arg] = more_arguments
            if args.kwarg:
                scope[args.kwarg.arg] = more_keywords
            if self._depth >= _DEEPEST_CALL:
                raise Refusal(f"the spec's calls nest more than {_DEEPEST_CALL} deep")
            self._depth += 1
            body(scope)
            self._depth -= 1
            return scope.get(_RESULT)

        def define(outer: Scope) -> Callable[..., Any]:
            defaults = {name: term(outer) for name, term in default_terms}
            # Not a `partial`, whose text would show its scope without charging the budget for it.
            return lambda *arguments, **keywords: call(outer, defaults, *arguments, **keywords)

        return define


def _assertion(test: Term) -> _Action:
    def check(scope: Scope) -> None:
        if not test(scope):
            raise ValueError("an assertion of the spec fails")

    return check
