"""From a selection to the numbered cases of a run."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator

from farm.records import PlannedCase
from farm.request import Selection
from kernels.errors import InputError
from suites import catalog
from suites.benchdnn.reader import read_command
from suites.case import Case, Entry
from suites.source import MOST_CASES, Listed, Reading, Source


class CaseList:
    """Making one reads every source, and so finds all mistakes before anything runs."""

    def __init__(
        self, selection: Selection, note: Callable[[str], None], warn: Callable[[str], None]
    ) -> None:
        if not (selection.sources or selection.benchdnn or selection.cases):
            raise InputError(
                "name a batch file, a folder or a suite such as smoke, or use --benchdnn or --case"
            )
        try:
            self._match = re.compile(selection.match) if selection.match else None
        except re.error as error:
            raise InputError(f"--match '{selection.match}' is not a regular expression: {error}") from None
        self._fraction = selection.fraction
        reading = Reading(selection.driver, selection.dialect, note, warn)
        self._sources: list[Source] = [
            *(source for name in selection.sources for source in catalog.open_source(name, reading)),
            *(read_command(command, reading) for command in selection.benchdnn),
            Listed([Entry(catalog.parse_case(case_id)) for case_id in selection.cases]),
        ]
        self.unfiltered = sum(source.count for source in self._sources)
        if self.unfiltered > MOST_CASES:
            raise InputError(f"the sources have {self.unfiltered:,} cases, past the limit of {MOST_CASES:,}")

    def count(self) -> int:
        return sum(1 for _ in self._kept()) if self._match or self._fraction > 1 else self.unfiltered

    def is_empty(self) -> bool:
        return next(self._kept(), None) is None

    def cases(self) -> Iterator[Case]:
        return (entry.case for entry, _, _ in self._kept())

    def __iter__(self) -> Iterator[PlannedCase]:
        seen: Counter[bytes] = Counter()
        for number, (entry, case_id, digest) in enumerate(self._kept()):
            seen[digest] += 1
            numbered = catalog.with_ordinal(case_id, seen[digest])
            yield PlannedCase(number, numbered, entry.case.suite, entry.allow_unimplemented)

    def _kept(self) -> Iterator[tuple[Entry, str, bytes]]:
        for source in self._sources:
            for entry in source:
                case_id = entry.case.id
                if self._match and not self._match.search(case_id):
                    continue
                digest = hashlib.blake2b(case_id.encode(), digest_size=12).digest()
                if int.from_bytes(digest) % self._fraction == 0:
                    yield entry, case_id, digest
