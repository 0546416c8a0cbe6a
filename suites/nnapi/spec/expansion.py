"""From a spec's text to its tests, with upstream's names."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from kernels.errors import InputError
from kernels.textfile import read_text
from suites.nnapi.model import Test
from suites.nnapi.python.budget import Budget, Refusal
from suites.nnapi.python.interpreter import Interpreter
from suites.nnapi.python.library import Module
from suites.nnapi.spec import variations
from suites.nnapi.spec.examples import Example
from suites.nnapi.spec.models import DynamicInputGenerator
from suites.nnapi.spec.namespace import Namespace
from suites.nnapi.spec.variant import Feed, Variant
from suites.nnapi.spec.variations import NothingToChange, Variation

MOST_TESTS = 10_000
MOST_BYTES = 32 << 20

# What only Android 11's generator knows.
_R_WORDS = re.compile(
    r"\b(?:ExpectFailure|Disable(?:LifeTime|DynamicOutputShape)Variation|ShouldNeverBeInternal|Identify(?:In|Out)puts"
    r"|SubgraphReference|AllTensorsAsInputsConverter|All(?:In|Out)putsAsInternalCoverter|quant8_signed"
    r"|TENSOR_QUANT8_ASYMM_SIGNED)\b|[\"'](?:ELU|FILL|HARD_SWISH|IF|WHILE|QUANTIZED_LSTM|RANK)[\"']"
)
_COMMENT = re.compile(r"#.*")


def stem_of(path: Path) -> str:
    return _id_part(path.name.partition(".")[0])


def _id_part(text: str) -> str:
    """The text as part of an id, which has no commas or white space."""
    return re.sub(r"[^\w.+-]", "_", text)


def read_spec(path: Path, generation: str | None = None) -> list[Test]:
    """Raises `InputError` with the file and the line."""
    text = read_text(path, MOST_BYTES).replace("\u00a0", " ")
    if "\0" in text:
        raise InputError(f"{path}:1: this is a binary file, not a spec")
    is_r = "V1_3" in path.absolute().parts or _R_WORDS.search(_COMMENT.sub("", text))
    generation = generation or ("r" if is_r else "q")

    interpreter = Interpreter(str(path))
    helper = Module("dynamic_tensor", lambda: {"DynamicInputGenerator": DynamicInputGenerator})
    interpreter.library.modules[helper.name] = helper
    namespace = Namespace(interpreter.budget, lambda: interpreter.line)
    interpreter.run(text, namespace.names())
    return list(_SpecExpander(path, generation, interpreter.budget).tests(namespace.examples))


class _SpecExpander:
    def __init__(self, path: Path, generation: str, budget: Budget) -> None:
        self._path, self._generation, self._budget = path, generation, budget
        self._taken: set[str] = set()
        self._uses: Counter[str] = Counter()
        self._planned = 0

    def tests(self, examples: list[Example]) -> Iterator[Test]:
        # Examples of one model and name, and without variations, are data sets of one test.
        merged: dict[object, list[Example]] = {}
        for example in examples:
            key = example if example.groups else (example.model, example.name)
            merged.setdefault(key, []).append(example)
        for first, *others in merged.values():
            try:
                feeds = [feed for example in (first, *others) for feed in example.feeds()]
                yield from self._tests_of(first, feeds)
            except (Refusal, ValueError, TypeError, LookupError, ArithmeticError, AttributeError) as error:
                raise InputError(f"{self._path}:{first.line}: {str(error)[:300]}") from None

    def _tests_of(self, example: Example, feeds: list[Feed]) -> Iterator[Test]:
        groups, sets = list(example.groups), [feeds]
        if self._generation == "r":
            sets = [[feed] for feed in feeds]
            if example.varies_lifetimes and not example.expects_failure:
                groups.append([Variation(), variations.AllTensorsAsInputsConverter()])
                groups.append([Variation(), variations.AllInputsAsInternalCoverter()])
        self._planned += len(sets) * math.prod(min(len(group), MOST_TESTS + 1) for group in groups[:64])
        if self._planned > MOST_TESTS or len(groups) > 64:
            raise Refusal(f"the spec expands to more than {MOST_TESTS:,} tests")
        for data, combination in itertools.product(sets, itertools.product(*groups)):
            variant = Variant(example.model.graph, data, self._budget)
            try:
                for variation in combination:
                    variation.apply(variant)
            except NothingToChange:
                continue
            graphs, values = variant.finish()
            yield Test(
                name=self._unique(example.model.name, example.name, *(v.label for v in combination)),
                generation=self._generation,
                graphs=graphs,
                feeds=values,
                relaxed=variant.main.relaxed,
                expect_failure=example.expects_failure,
                multinomial_tolerance=example.tolerance,
            )

    def _unique(self, *parts: str) -> str:
        name = base = _id_part("_".join(filter(None, (stem_of(self._path), *(part[:200] for part in parts)))))
        while name in self._taken:
            self._uses[base] += 1
            name = f"{base}_{self._uses[base] + 1}"
        self._taken.add(name)
        return name
