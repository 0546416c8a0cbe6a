"""Operators and text formatting, each of which charges the budget before it does its work."""

import ast
import itertools
import math
import operator
import re
import string
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from suites.nnapi.python.budget import MOST_BITS, Budget, Refusal, is_array, size_of

_UNARY: dict[type, Callable[[Any], Any]] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Invert: operator.invert,
}
_BINARY: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda a, b: a in b,
    ast.NotIn: lambda a, b: a not in b,
}
_NUMBERS = frozenset({int, float, bool})
_LARGEST = 2**MOST_BITS
_WIDE_FIELD = re.compile(r"\d{3}|\*")
_LONGEST_NUMBER = 400  # Characters of any number in a field of two digits.


def unary(op: ast.unaryop, budget: Budget, value: Any) -> Any:
    budget.make(size_of(value) if is_array(value) else 0)
    return _UNARY[type(op)](value)


def binary(op: ast.AST, budget: Budget) -> Callable[[Any, Any], Any]:
    if (kind := type(op)) not in _BINARY:
        raise Refusal("the operator @ is not available to specs")
    function, grows = _BINARY[kind], kind in (ast.Pow, ast.LShift)

    def apply(a: Any, b: Any) -> Any:
        if type(a) not in _NUMBERS or type(b) not in _NUMBERS:
            _charge(kind, a, b, budget)
        elif grows and isinstance(a, int) and isinstance(b, int) and abs(a) > (kind is ast.Pow):
            _check_bits(b)
        result = function(a, b)
        if type(result) is int and not -_LARGEST < result < _LARGEST:
            _check_bits(result.bit_length())
        return result

    return apply


def bounded(value: Any) -> Any:
    if isinstance(value, int):
        _check_bits(value.bit_length())
    return value


def _check_bits(bits: int) -> None:
    if bits > MOST_BITS:
        raise Refusal(f"the spec makes a number of more than {MOST_BITS} bits")


def _charge(kind: type, a: Any, b: Any, budget: Budget) -> None:
    budget.step(8)
    if kind is ast.Mod and isinstance(a, str):
        fields = re.findall(r"%(?:\([^)]*\))?([^a-zA-Z%]*)", a)
        _charge_text(a, fields, b, budget)
    elif is_array(a) or is_array(b) or "numpy" in (type(a).__module__, type(b).__module__):
        from suites.nnapi.python.arrays import numeric

        shapes = [numeric(operand, budget).shape[::-1] for operand in (a, b)]
        budget.make(math.prod(map(max, itertools.zip_longest(*shapes, fillvalue=1))))
    elif kind is ast.Mult:
        budget.make(size_of(a) * b if isinstance(b, int) else size_of(b) * a if isinstance(a, int) else 0)
    elif issubclass(kind, ast.cmpop):
        looked_up = kind in (ast.In, ast.NotIn) and isinstance(b, dict | set)
        budget.weigh(None if kind in (ast.Is, ast.IsNot) else a if looked_up else (a, b))
    else:
        budget.make(size_of(a) + size_of(b))


def _charge_text(template: str, fields: Sequence[str], values: Any, budget: Budget) -> None:
    if any(_WIDE_FIELD.search(field) for field in fields):
        raise Refusal("a field of a format is at most 99 wide")
    budget.make(len(template) + len(fields) * (_LONGEST_NUMBER // 16 + 4 * budget.weigh(values)))


def formatted(value: Any, spec: str, budget: Budget) -> str:
    _charge_text("", [spec], value, budget)
    return format(value, spec)


class SafeFormatter(string.Formatter):
    """`str.format`, without the fields that reach into attributes."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget

    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if not re.fullmatch(r"\w+", field_name):
            raise Refusal(f"the format field {{{field_name}}} is not available to specs")
        value, key = super().get_field(field_name, args, kwargs)
        self._budget.make(4 * self._budget.weigh(value))
        return value, key

    def format_field(self, value: Any, format_spec: str) -> str:
        return formatted(value, format_spec, self._budget)
