"""The arithmetic of manifests: Python's syntax for expressions, interpreted against an allow-list."""

import ast
import math
import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any

from kernels.errors import ManifestError, unknown

Values = Mapping[str, Any]
_Term = Callable[[Values], Any]

_LONGEST = 2000


def _ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def _bounded(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(a: Any, b: Any) -> Any:
        if abs(a) > 2**64 or abs(b) > 64:
            raise OverflowError("the number is too large")
        return function(a, b)

    return apply


def _times(a: Any, b: Any) -> Any:
    if not (isinstance(a, int | float) and isinstance(b, int | float)):
        raise TypeError("only numbers can be multiplied")
    return a * b


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in (min, max, abs, math.ceil, math.floor)},
    "ceil_div": _ceil_div,
    "round_up": lambda a, b: _times(_ceil_div(a, b), b),
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: _times,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: lambda a, b: divmod(a, b)[1],  # Unlike %, it formats no string.
    ast.Pow: _bounded(operator.pow),
    ast.LShift: _bounded(operator.lshift),
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda a, b: a in b,
    ast.NotIn: lambda a, b: a not in b,
}


class Formula:
    def __init__(self, text: object, known: Collection[str], where: str) -> None:
        """Raises ValueError with the cause. `where` names the file and key, for faults that show later."""
        self.text, self._known, self._where = " ".join(str(text).split()), known, where
        self.names: list[str] = []
        if len(self.text) > _LONGEST:
            raise ValueError(f"a formula has at most {_LONGEST} characters")
        try:
            self._term = self._compile(ast.parse(self.text, mode="eval").body)
        except (SyntaxError, RecursionError, MemoryError):
            c_like = any(sign in self.text.replace("!=", "") for sign in ("&&", "||", "!", "?"))
            hint = "; write `and`, `or`, `not` and `A if CONDITION else B`" if c_like else ""
            raise ValueError(f"'{self.text}' is no formula{hint}") from None

    def __call__(self, values: Values) -> Any:
        try:
            return self._term(values)
        except (ArithmeticError, TypeError, ValueError) as error:
            raise self.fault(values, f"fails: {error}") from None

    def fault(self, values: Values, problem: str) -> ManifestError:
        return ManifestError(f"{self._where}: '{self.text}'{self.inputs(values)} {problem}")

    def inputs(self, values: Values) -> str:
        shown = ", ".join(f"{name} = {values[name]}" for name in dict.fromkeys(self.names))
        return f" ({shown})" if shown else ""

    def _compile(self, node: ast.expr) -> _Term:
        match node:
            case ast.Constant(int() | float() | str() as value):
                return lambda _: value
            case ast.Name("true" | "false" as word):
                return lambda _: word == "true"
            case ast.Name(name):
                if name not in self._known:
                    raise ValueError(unknown("name", name, self._known))
                self.names.append(name)
                return operator.itemgetter(name)
            case ast.Tuple(items) | ast.List(items):
                return self._applied(lambda *values: values, items)
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return self._applied(_OPERATORS[type(sign)], [operand])
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return self._applied(_OPERATORS[type(sign)], [left, right])
            case ast.Call(ast.Name(name), arguments, []):
                if name not in _FUNCTIONS:
                    raise ValueError(unknown("function", name, _FUNCTIONS))
                return self._applied(_FUNCTIONS[name], arguments)
            case ast.Compare(left, signs, others) if all(type(sign) in _OPERATORS for sign in signs):
                pairs = zip([left, *others], signs, others, strict=False)
                tests = [self._applied(_OPERATORS[type(sign)], [a, b]) for a, sign, b in pairs]
                return lambda values: all(test(values) for test in tests)
            case ast.BoolOp(sign, items):
                terms, join = list(map(self._compile, items)), all if isinstance(sign, ast.And) else any
                return lambda values: join(term(values) for term in terms)
            case ast.IfExp(test, yes, no):
                condition, then, otherwise = map(self._compile, (test, yes, no))
                return lambda values: then(values) if condition(values) else otherwise(values)
        raise ValueError(f"'{ast.unparse(node)}' is not arithmetic")

    def _applied(self, function: Callable[..., Any], operands: list[ast.expr]) -> _Term:
        terms = [self._compile(operand) for operand in operands]
        return lambda values: function(*(term(values) for term in terms))
