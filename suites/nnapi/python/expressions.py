"""Turns each expression of a spec into a function of its scope. What is not listed here is refused."""

import ast
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from suites.nnapi.python import operators
from suites.nnapi.python.budget import Budget, Refusal, is_array, size_of
from suites.nnapi.python.library import IgnoredSettings, Library


class Scope(dict[str, Any]):
    def __init__(self, parent: "Scope | None" = None) -> None:
        self._parent = parent

    def __missing__(self, name: str) -> Any:
        if self._parent is None:
            raise ValueError(f"the name {name} is not defined")
        return self._parent[name]


Term = Callable[[Scope], Any]
Store = Callable[[Scope, Any], None]


def cost_of(*nodes: ast.AST) -> int:
    """The steps that it takes to evaluate the nodes once."""
    return sum(isinstance(part, ast.expr | ast.stmt) for node in nodes for part in ast.walk(node))


def _number(node: ast.expr) -> int | float | None:
    """The value of a literal number, which may have minus ops."""
    if type(node) is ast.Constant and type(node.value) in (int, float):
        return operators.bounded(node.value)  # type: ignore[no-any-return]
    if type(node) is ast.UnaryOp and type(node.op) is ast.USub:
        return None if (number := _number(node.operand)) is None else -number
    return None


class ExpressionCompiler(ABC):
    def __init__(self) -> None:
        self.budget = Budget()
        self.library = Library(self.budget)
        self.line = 1  # Of what is being read or evaluated.

    @abstractmethod
    def _function(self, node: ast.Lambda) -> Term: ...

    def term(self, node: ast.expr) -> Term:
        self.line = node.lineno
        match node:
            case ast.Constant(int() | float() | str() | None as value):
                operators.bounded(value)
                return lambda _: value
            case ast.Name(name):
                return operator.itemgetter(name)
            case ast.List(items):
                return self._items(items)
            case ast.Tuple(items):
                listed = self._items(items)
                return lambda scope: tuple(listed(scope))
            case ast.Set(items):
                members = self._items(items)
                return lambda scope: set(self._mapping((member, None) for member in members(scope)))
            case ast.Call():
                return self._call(node)
            case ast.Attribute(owner, name):
                return self._at(node.end_lineno, partial(self.library.attribute, name=name), self.term(owner))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                a, apply, b = self.term(left), operators.binary(op, self.budget), self.term(right)
                return lambda scope: apply(a(scope), b(scope))
            case ast.UnaryOp(op, operand):
                return self._at(node.lineno, partial(operators.unary, op, self.budget), self.term(operand))
            case ast.Subscript(owner, index):
                container, key = self.term(owner), self.term(index)
                return lambda scope: self._element(container(scope), key(scope))
            case ast.Slice(lower, upper, step):
                parts = [self.term(part) if part else lambda _: None for part in (lower, upper, step)]
                return lambda scope: slice(*[part(scope) for part in parts])
            case ast.Dict(keys, values):
                return self._dict(keys, values)
            case ast.ListComp(element, clauses) | ast.GeneratorExp(element, clauses):
                item, bindings = self.term(element), self._bindings(clauses, cost_of(element))
                return lambda scope: [item(inner) for inner in bindings(Scope(scope))]
            case ast.DictComp(key, value, clauses):
                pair = self._items([key, value])
                scopes = self._bindings(clauses, cost_of(key, value))
                return lambda scope: self._mapping(pair(inner) for inner in scopes(Scope(scope)))
            case ast.Compare(left, ops, others):
                return self._chain(left, ops, others)
            case ast.BoolOp(op, operands):
                return _short_circuit(isinstance(op, ast.Or), [*map(self.term, operands)])
            case ast.IfExp(test, body, orelse):
                condition, then, otherwise = map(self.term, (test, body, orelse))
                return lambda scope: then(scope) if condition(scope) else otherwise(scope)
            case ast.Lambda():
                return self._function(node)
            case ast.JoinedStr(parts):
                return self._at(node.lineno, self.library.attribute("", "join"), self._items(parts))
            case ast.FormattedValue(value, _, spec):
                shown, how = self.term(value), self.term(spec) if spec else lambda _: ""
                return lambda scope: operators.formatted(shown(scope), how(scope), self.budget)
        raise Refusal(f"`{ast.unparse(node)[:60]}` is not available to specs")

    def _at(self, line: int | None, function: Callable[[Any], Any], operand: Term) -> Term:
        """Applies the function to the operand, and reports its errors at that line."""

        def apply(scope: Scope) -> Any:
            value = operand(scope)
            self.line = line or self.line
            return function(value)

        return apply

    def _items(self, nodes: Sequence[ast.expr]) -> Callable[[Scope], list[Any]]:
        make, numbers = self.budget.make, [_number(node) for node in nodes]
        # Most of a spec is lists of numbers, which need no function for each.
        terms = nodes if None in numbers else ()
        parts = [(type(n) is ast.Starred, self.term(n.value if type(n) is ast.Starred else n)) for n in terms]

        def listed(scope: Scope) -> list[Any]:
            make(len(nodes))
            items: list[Any] = [] if parts else numbers.copy()
            for is_starred, part in parts:
                if is_starred:
                    make(size_of(unpacked := part(scope)))
                    items += unpacked
                else:
                    items.append(part(scope))
            return items

        return listed

    def _dict(self, keys: Sequence[ast.expr | None], values: Sequence[ast.expr]) -> Term:
        entries = [(k and self.term(k), self.term(v)) for k, v in zip(keys, values, strict=True)]

        def pairs(scope: Scope) -> Iterator[tuple[Any, Any]]:
            for key, value in entries:
                yield from [(key(scope), value(scope))] if key else value(scope).items()

        return lambda scope: self._mapping(pairs(scope))

    def _mapping(self, pairs: Iterable[Sequence[Any]]) -> dict[Any, Any]:
        made = {}
        for key, value in pairs:
            self.budget.weigh(key)  # Hashing a tuple visits all of it.
            made[key] = value
        self.budget.make(4 * len(made))
        return made

    def _check_key(self, container: Any, key: Any) -> None:
        if not isinstance(container, list | tuple | dict | str | range) and not is_array(container):
            raise ValueError(f"this {type(container).__name__} cannot be indexed")
        self.budget.weigh(key)
        parts = key if isinstance(key, tuple) else [key]
        if is_array(container) and not all(isinstance(part, int | slice) for part in parts):
            raise Refusal("an array of a spec is indexed by whole numbers and slices")

    def _element(self, container: Any, key: Any) -> Any:
        if type(key) is int and type(container) is list:
            return container[key]
        self._check_key(container, key)
        part = container[key]
        self.budget.make(size_of(part) if isinstance(key, slice) else 0)
        return part

    def _chain(self, left: ast.expr, ops: Sequence[ast.cmpop], comparators: Sequence[ast.expr]) -> Term:
        first, others = self.term(left), list(map(self.term, comparators))
        tests = [operators.binary(op, self.budget) for op in ops]

        def holds(scope: Scope) -> bool:
            value = first(scope)
            return all(test(value, value := other(scope)) for test, other in zip(tests, others, strict=True))

        return holds

    def _bindings(self, clauses: list[ast.comprehension], cost: int) -> Callable[[Scope], Iterator[Scope]]:
        """The scope, once for each element of a comprehension, with the loop variables set."""
        clause, step = clauses[0], self.budget.step
        source, store = self.term(clause.iter), self.store(clause.target)
        tests = list(map(self.term, clause.ifs))
        deeper = self._bindings(clauses[1:], cost) if len(clauses) > 1 else None
        cost = cost_of(clause.target, *clause.ifs) + (cost_of(clauses[1].iter) if deeper else cost)

        def scopes(scope: Scope) -> Iterator[Scope]:
            for item in source(scope):
                step(cost)
                store(scope, item)
                if not tests or all(test(scope) for test in tests):
                    yield from deeper(scope) if deeper else (scope,)

        return scopes

    def _call(self, node: ast.Call) -> Term:
        function, arguments = self.term(node.func), self._items(node.args)
        named = [(keyword.arg, self.term(keyword.value)) for keyword in node.keywords]
        line = node.func.end_lineno or node.lineno

        def call(scope: Scope) -> Any:
            found, given, keywords = function(scope), arguments(scope), dict[str, Any]()
            for name, term in named:
                more = {name: term(scope)} if name else term(scope)
                self.budget.step(size_of(more))
                keywords |= more
            self.line = line
            return found(*given, **keywords)

        return call

    def store(self, target: ast.expr) -> Store:
        match target:
            case ast.Name(name):
                return lambda scope, value: scope.__setitem__(name, value)
            case ast.Tuple(targets) | ast.List(targets):
                return _unpacking([*map(self.store, targets)])
            case ast.Subscript(owner, index):
                container, key = self.term(owner), self.term(index)
                return lambda scope, value: self._put(container(scope), key(scope), value)
            case ast.Attribute(owner):
                settings = self.term(owner)
                return lambda scope, _: _require_settings(settings(scope))
        raise Refusal(f"a spec cannot assign to {ast.unparse(target)[:60]}")

    def _put(self, container: Any, key: Any, value: Any) -> None:
        if not (type(key) is int and type(container) is list):
            self._check_key(container, key)
            if isinstance(key, slice) or is_array(container):
                self.budget.make(self.budget.weigh(value))
                self.budget.weigh(container)
        container[key] = value


def _short_circuit(stops_at: bool, terms: list[Term]) -> Term:
    def first(scope: Scope) -> Any:
        for term in terms:
            if bool(value := term(scope)) == stops_at:
                break
        return value

    return first


def _unpacking(stores: list[Store]) -> Store:
    def unpack(scope: Scope, values: Any) -> None:
        if len(values) != len(stores):
            raise ValueError(f"{len(stores)} names cannot take {len(values)} values")
        for store, value in zip(stores, values, strict=True):
            store(scope, value)

    return unpack


def _require_settings(owner: Any) -> None:
    if not isinstance(owner, IgnoredSettings):
        raise Refusal("a spec can set the attributes of Configuration alone")
