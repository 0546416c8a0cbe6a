"""The allow-list: the built-in functions, modules and methods that a spec can reach."""

import collections
import itertools
import math
import random
from collections.abc import Callable, Iterator, Mapping, ValuesView
from functools import partial
from typing import Any, ClassVar

from suites.nnapi.python.budget import Budget, Refusal, is_array, size_of
from suites.nnapi.python.operators import SafeFormatter, bounded

_BUILT_INS = (abs, all, any, bool, dict, divmod, enumerate, filter, float, int, list, map, max, min)
_MORE_BUILT_INS = (reversed, set, sorted, tuple, zip)
_MATH = "ceil cos e erf exp fabs floor inf isinf isnan log log10 log2 nan pi pow sin sqrt tan tanh trunc"
_RANDOM = "seed shuffle random randint uniform"
_METHODS: dict[type, str] = {
    list: "copy count extend index insert pop remove reverse sort",
    tuple: "count index",
    dict: "copy items keys update values",
    str: "endswith lower split startswith strip upper",
}
# Their work does not depend on the size of their object.
_CHEAP_METHODS: dict[type, str] = {list: "append", dict: "get setdefault"}


class Exposed:
    """An object of ours. A spec may read the attributes in `exposed`, and upstream's capitalised methods."""

    exposed: ClassVar[tuple[str, ...]] = ()

    def exposes(self, name: str) -> bool:
        return name in self.exposed or (name[0].isupper() and hasattr(type(self), name))


class Module:
    def __init__(self, name: str, members: Callable[[], Mapping[str, Any]]) -> None:
        self.name, self.members = name, members


class IgnoredSettings:
    """A spec may set any of its attributes, and none has an effect."""


class Library:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        generator = random.Random(0)  # So that a spec gives the same tests each time, even without a seed.
        modules: dict[str, Callable[[], Mapping[str, Any]]] = {
            "math": lambda: {name: getattr(math, name) for name in _MATH.split()},
            "numpy": self._numpy,
            "itertools": lambda: {"product": self._product, "chain": self._metered(itertools.chain)},
            "collections": lambda: {"namedtuple": self._namedtuple},
            "copy": lambda: {"deepcopy": self._metered(_deep_copy), "copy": self._metered(_shallow_copy)},
            "random": lambda: {name: self._metered(getattr(generator, name)) for name in _RANDOM.split()},
            "sys": dict,  # Specs import it and never use it.
        }
        self.modules = {name: Module(name, members) for name, members in modules.items()}

    def names(self) -> dict[str, Any]:
        """What a spec starts with. Upstream leaks `math` and `np` into specs, which rely on it."""
        return {
            **{function.__name__: self._metered(function) for function in (*_BUILT_INS, *_MORE_BUILT_INS)},
            "len": len,
            "range": range,
            "round": lambda number, digits=None: round(number, digits and max(-400, min(digits, 400))),
            "str": self._text,
            "sum": self._metered(_sum),
            "print": lambda *_, **__: None,
            "math": self.modules["math"],
            "np": self.modules["numpy"],
        }

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Module):
            if name in (members := owner.members()):
                return members[name]
            raise Refusal(f"{owner.name}.{name} is not available to specs")
        if is_array(owner):
            from suites.nnapi.python.arrays import member

            return member(owner, name, self._budget)
        if isinstance(owner, Exposed) and owner.exposes(name):
            return getattr(owner, name)
        if isinstance(owner, tuple) and name in getattr(owner, "_fields", ()):
            return getattr(owner, name)
        if isinstance(owner, str) and name in ("format", "join"):
            return partial(SafeFormatter(self._budget).format if name == "format" else self._join, owner)
        if name in _CHEAP_METHODS.get(type(owner), "").split():
            return self._metered(getattr(owner, name)) if isinstance(owner, dict) else getattr(owner, name)
        if name in _METHODS.get(type(owner), "").split():
            return self._metered(getattr(owner, name), None if name == "extend" else owner)
        raise Refusal(f"the attribute .{name} of this {type(owner).__name__} is not available to specs")

    def _metered(self, function: Callable[..., Any], owner: Any = None) -> Callable[..., Any]:
        """Charges a function whose work and result are no larger than its arguments. Results are eager."""

        def call(*arguments: Any, **keywords: Any) -> Any:
            self._budget.make(self._budget.weigh((arguments, keywords) if keywords else arguments))
            if owner is not None:
                self._budget.weigh(owner)
            if isinstance(result := function(*arguments, **keywords), int | float):
                return bounded(result)
            self._budget.make(size_of(result) if owner else 0)
            lazy = isinstance(result, Iterator | ValuesView) or type(result).__name__.startswith("dict_")
            if lazy:
                result = list(result)
                self._budget.make(2 * len(result))
            return result

        return call

    def _text(self, value: Any = "") -> str:
        self._budget.make(4 * self._budget.weigh([value]))
        return str(value)

    def _join(self, separator: str, parts: Any) -> str:
        self._budget.make(self._budget.weigh(parts) + len(separator) * size_of(parts))
        return separator.join(parts)

    def _product(self, *pools: Any, repeat: int = 1) -> list[tuple[Any, ...]]:
        self._budget.make(self._budget.weigh(pools) * repeat + abs(repeat))
        count = 1
        for pool in pools * repeat:
            self._budget.make(count := count * size_of(pool))
        self._budget.make(count * len(pools) * repeat)
        return list(itertools.product(*pools, repeat=repeat))

    def _namedtuple(self, typename: str, field_names: Any, defaults: Any = None) -> Callable[..., Any]:
        self._budget.step(1000 + 10 * self._budget.weigh((typename, field_names, defaults)))
        return collections.namedtuple(typename, field_names, defaults=defaults)

    def _numpy(self) -> dict[str, Any]:
        from suites.nnapi.python.arrays import module

        return module(self._budget)


def _sum(items: Any, start: Any = 0) -> Any:
    if isinstance(start, list):  # Adding lists one by one takes quadratic time.
        return [*start, *itertools.chain.from_iterable(items)]
    if not isinstance(start, int | float) or any(is_array(item) or size_of(item) for item in items):
        raise Refusal("sum() takes numbers, or lists with a list to start from")
    return sum(items, start)


def _shallow_copy(value: Any) -> Any:
    return value.copy() if isinstance(value, list | dict | set) or is_array(value) else value


def _deep_copy(value: Any) -> Any:
    """Operands stay themselves, as upstream's copies stay equal to theirs."""
    if isinstance(value, dict):
        return {key: _deep_copy(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_deep_copy, value))
    return _shallow_copy(value)
