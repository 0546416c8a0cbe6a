"""From a selection to the numbered cases of a run."""

import difflib
import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

from farm import folders
from farm.history import History
from farm.records import PlannedCase
from farm.request import Selection
from kernels.errors import InputError
from suites import catalog
from suites.benchdnn.reader import read_command
from suites.case import Case, Entry, without_ordinal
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
        self.unreadable: list[str] = []  # Why, for each spec of a folder that is.
        reading = Reading(
            selection.driver, selection.dialect, selection.generation, note, warn, self.unreadable.append
        )
        self._sources: list[Source] = [
            *(source for name in selection.sources for source in catalog.open_source(name, reading)),
            *(read_command(command, reading) for command in selection.benchdnn),
        ]
        self._add_named(selection.cases)
        self.unfiltered = sum(source.count for source in self._sources)
        if self.unfiltered > MOST_CASES:
            raise InputError(f"the sources have {self.unfiltered:,} cases, past the limit of {MOST_CASES:,}")

    def _add_named(self, case_ids: Sequence[str]) -> None:
        """Where an id only names its case, the specs among the sources are there to look it up in."""
        known: dict[str, Entry] = {}
        if any(map(catalog.needs_data, case_ids)):
            specs = [source for source in self._sources if any(entry.data for entry in islice(source, 1))]
            known = {entry.case.id: entry for source in reversed(specs) for entry in source}
            self._sources = [source for source in self._sources if source not in specs]
            self.unreadable = []
        self._sources.append(Listed([_named(case_id, known) for case_id in case_ids]))

    def ids(self) -> Iterator[str]:
        """Of all the sources' cases, whatever the filters."""
        return (entry.case.id for source in self._sources for entry in source)

    def count(self) -> int:
        return sum(1 for _ in self._kept()) if self._match or self._fraction > 1 else self.unfiltered

    def is_empty(self) -> bool:
        return next(self._kept(), None) is None

    def cases(self) -> Iterator[Case]:
        return (entry.case for entry, _, _ in self._kept())

    def __iter__(self) -> Iterator[PlannedCase]:
        return self.numbered(Counter())

    def numbered(self, seen: Counter[bytes]) -> Iterator[PlannedCase]:
        """`seen` counts the cases of the run's earlier parts, for the ordinals."""
        for number, (entry, case_id, digest) in enumerate(self._kept()):
            seen[digest] += 1
            numbered = catalog.with_ordinal(case_id, seen[digest])
            yield PlannedCase(number, numbered, entry.case.suite, entry.allow_unimplemented, entry.data)

    def _kept(self) -> Iterator[tuple[Entry, str, bytes]]:
        for source in self._sources:
            for entry in source:
                case_id = entry.case.id
                if self._match and not self._match.search(case_id):
                    continue
                digest = hashlib.blake2b(case_id.encode(), digest_size=12).digest()
                if int.from_bytes(digest) % self._fraction == 0:
                    yield entry, case_id, digest


def _named(case_id: str, known: Mapping[str, Entry]) -> Entry:
    if not catalog.needs_data(case_id):
        return Entry(catalog.parse_case(case_id))
    if (bare := without_ordinal(case_id.strip())) in known:
        return known[bare]
    with History(folders.history_file()) as history:
        data = history.data_of(bare)
    if data is None:
        close = difflib.get_close_matches(bare, known, 1)
        hint = f"did you mean {close[0]}?" if close else "name its spec, or the folder, as a source too"
        raise InputError(f"{bare} is neither in the sources nor in history; {hint}")
    return Entry(catalog.parse_case(bare, data), data=data)
