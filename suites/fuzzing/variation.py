"""Varies a case of any kind that has sizes or choices."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

from kernels.descriptors.tensor import CODEC_TYPES
from suites.benchdnn.case import BenchdnnCase
from suites.builtin.operations.case import OperationCase
from suites.builtin.operations.examples import ExampleCase
from suites.builtin.operations.forms import FORMS
from suites.builtin.operations.tuned import ForcedCase
from suites.builtin.selector.case import SelectorCase
from suites.fuzzing.benchdnn import BenchdnnVariation
from suites.fuzzing.sizes import drawn_within, redrawn
from suites.kernel_tests.case import KernelTestCase
from suites.kernel_tests.declarations import spelt
from suites.model.case import Case, Sized
from suites.model.context import Context
from suites.model.domains import Size


class Variation:
    """The `known` cases lend their options to the others."""

    def __init__(self, known: Sequence[Case], context: Context, random: Random) -> None:
        self._context, self._random = context, random
        self._benchdnn = BenchdnnVariation((case for case in known if isinstance(case, BenchdnnCase)), random)
        self._selector_cases = [case for case in known if isinstance(case, SelectorCase)]

    def varied(self, case: Case) -> Case:
        """Raises ValueError for one that no id could spell."""
        random = self._random
        match case:
            case BenchdnnCase() | ForcedCase():
                return self._benchdnn.varied(case.inner if isinstance(case, ForcedCase) else case)
            case KernelTestCase():
                return self._test(case)
            case OperationCase():
                case = replace(case, words=self._words(case))
            case ExampleCase():
                case = replace(case, dtype=random.choice(sorted(CODEC_TYPES)))
            case SelectorCase():
                case = self._mixed(case)
        return case.resized(redrawn(case.sizes(), random)) if isinstance(case, Sized) else case

    def _test(self, case: KernelTestCase) -> KernelTestCase:
        random, values = self._random, []
        for name, domain in case.declared(self._context).domains.items():
            value = drawn_within(domain, random) if isinstance(domain, Size) else random.choice(domain)
            values.append((name, spelt(value)))
        return replace(case, values=tuple(values))

    def _words(self, case: OperationCase) -> tuple[str, ...]:
        places = zip(case.words, FORMS[case.form].words, strict=True)
        return tuple(self._random.choice((word, self._random.choice([*others]))) for word, others in places)

    def _mixed(self, case: SelectorCase) -> SelectorCase:
        other = self._random.choice(
            [each for each in self._selector_cases if each.name == case.name] or [case]
        )
        types = self._random.choice((case.types, other.types))
        return replace(case, types=types, options=case.options | other.options)
