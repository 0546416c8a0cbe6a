"""From a selection to the numbered cases of a run."""

import difflib
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from urllib.parse import unquote

from farm import folders
from farm.history import History
from farm.model.records import PlannedCase
from farm.model.request import Selection
from kernels.errors import InputError
from suites import catalog
from suites.benchdnn.reader import read_command
from suites.kernel_tests.case import KernelTestCase, is_test
from suites.kernel_tests.files import ListedTests, absolute, tests_in
from suites.model.case import Case, Entry
from suites.model.ordinals import with_ordinal, without_ordinal
from suites.model.source import MOST_CASES, Listed, Reading, Source
from suites.programs import batches
from suites.programs import case as program_test
from suites.programs.batches import ProgramExpansion

_BUCKETS = 1 << 17
_RUNS_SEARCHED = 200


class DigestCounter(Counter[bytes]):
    """Counts digests. One that has come only once takes just 12 bytes, where a dict would need 100."""

    def __init__(self) -> None:
        super().__init__()
        self._singles: defaultdict[int, bytearray] = defaultdict(bytearray)

    def __missing__(self, digest: bytes) -> int:
        return int(self._singles[hash(digest) % _BUCKETS].find(digest) >= 0)  # Faster than `in`.

    def __setitem__(self, digest: bytes, count: int) -> None:
        if count == 1:
            self._singles[hash(digest) % _BUCKETS] += digest
        else:
            super().__setitem__(digest, count)


class CaseList:
    """Creating a list reads every source, so all mistakes are found before anything runs."""

    def __init__(
        self, selection: Selection, program: str | None = None, entries: Sequence[Entry] = ()
    ) -> None:
        self._program = program
        # Most programs list their own, and only a worker can ask them.
        self.awaits_tests = not (selection.sources or selection.benchdnn or selection.cases or entries)
        if self.awaits_tests and not program:
            raise InputError(
                "name a batch file, a folder or a suite such as smoke, or use --benchdnn or --case"
            )
        self._match = match_pattern(selection.match) if selection.match else None
        self._fraction = selection.fraction
        reading = Reading(
            driver=selection.driver,
            dialect=selection.dialect,
            generation=selection.generation,
            dims=dict(map(_dimension, selection.dim)),
            float_type=selection.as_,
            cache=folders.caches(),
            logs_guesses=True,
        )
        if program:
            reading = replace(reading, expand=ProgramExpansion)
        self._sources: list[Source] = [
            *(source for name in selection.sources for source in self._open(name, reading)),
            *(read_command(command, reading) for command in selection.benchdnn),
            Listed(entries),
        ]
        self._add_named(selection.cases)
        listed = [source for source in self._sources if isinstance(source, Listed)]
        self.tests = _test_files(self._sources)
        self.unreadable = [error for source in listed for error in source.unreadable]
        self.unfiltered = sum(source.count for source in self._sources)
        if self.unfiltered > MOST_CASES:
            raise InputError(f"the sources have {self.unfiltered:,} cases, past the limit of {MOST_CASES:,}")

    def _open(self, name: str, reading: Reading) -> list[Source]:
        sources = catalog.open_source(name, reading)
        others = (source for source in sources if not isinstance(source, ProgramExpansion))
        if self._program and any(source.count for source in others):
            raise InputError(
                f"{name}: --program takes only benchdnn batches, and any other program lists its own tests"
            )
        return sources

    def add_tests(self, tests: Sequence[Case]) -> None:
        self._sources.append(Listed(list(map(Entry, tests))))
        self.unfiltered, self.awaits_tests = len(tests), False

    def _add_named(self, case_ids: Sequence[str]) -> None:
        """Add the cases of `--case`. An id that does not define its case is looked up in the sources."""
        if self._program:
            self._sources.append(Listed([_of_program(case_id, self._program) for case_id in case_ids]))
            return
        known: dict[str, Entry] = {}
        if any(map(catalog.needs_data, case_ids)):
            specs = [source for source in self._sources if any(entry.data for entry in islice(source, 1))]
            known = {entry.case.id: entry for source in reversed(specs) for entry in source}
            self._sources = [source for source in self._sources if source not in specs]
        brought = _test_files(self._sources)
        if any(map(is_test, case_ids)):
            self._sources = [source for source in self._sources if not isinstance(source, ListedTests)]
        for are_tests, group in groupby(case_ids, is_test):
            some = list(group)
            named = (
                _named_tests(some, brought) if are_tests else Listed([_named(each, known) for each in some])
            )
            self._sources.append(named)

    def ids(self) -> Iterator[str]:
        """Yield the ids of all cases in the sources, ignoring `--match` and `--fraction`."""
        return (entry.case.id for source in self._sources for entry in source)

    def count(self) -> int:
        return sum(1 for _ in self._kept()) if self._match or self._fraction > 1 else self.unfiltered

    def is_empty(self) -> bool:
        return not self.awaits_tests and next(self._kept(), None) is None

    def entries(self) -> Iterator[Entry]:
        return (entry for entry, _, _ in self._kept())

    def cases(self) -> Iterator[Case]:
        return (entry.case for entry in self.entries())

    def __iter__(self) -> Iterator[PlannedCase]:
        return self.numbered(DigestCounter())

    def numbered(self, seen: Counter[bytes]) -> Iterator[PlannedCase]:
        """`seen` counts the cases of the run's earlier parts, for the ordinals."""
        for number, (entry, case_id, digest) in enumerate(self._kept()):
            seen[digest] = ordinal = seen[digest] + 1
            numbered = with_ordinal(case_id, ordinal)
            yield PlannedCase(number, numbered, entry.case.suite, entry.allow_unimplemented, entry.data)

    def _kept(self) -> Iterator[tuple[Entry, str, bytes]]:
        for source in self._sources:
            for entry in source:
                case_id = entry.case.id
                if self._match and not self._match.search(case_id):
                    continue
                digest = hashlib.blake2b(case_id.encode(), digest_size=12).digest()
                if self._fraction == 1 or int.from_bytes(digest) % self._fraction == 0:
                    yield entry, case_id, digest


def _dimension(text: str) -> tuple[str, int]:
    if not (found := re.fullmatch(r"\s*([^=]+?)\s*=\s*([0-9]{1,9})\s*", text)):
        raise InputError(
            f"--dim '{text}' must read NAME=VALUE with a whole number, such as batch=8; repeat it for another"
        )
    return found[1], int(found[2])


def match_pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise InputError(f"--match '{text}' is not a regular expression: {error}") from None


def _of_program(case_id: str, program: str) -> Entry:
    bare = without_ordinal(case_id.strip())
    try:
        if bare.startswith("benchdnn/"):
            return Entry(batches.parse_id(bare))
        if (test := program_test.parse_id(bare)).program != program:
            raise ValueError(f"it is a test of {test.program}, and --program names {program}")
    except ValueError as error:
        raise InputError(f"bad case id '{case_id}': {error}") from None
    return Entry(test)


def _test_files(sources: Iterable[Source]) -> dict[str, str]:
    files: dict[str, str] = {}
    for name, path in (item for s in sources if isinstance(s, ListedTests) for item in s.files.items()):
        if files.setdefault(name, path) != path:
            raise InputError(
                f"{files[name]} and {path} would give the same ids; rename one, or name a folder above both"
            )
    return files


def _named_tests(case_ids: Iterable[str], brought: Mapping[str, str]) -> ListedTests:
    entries, files = [], dict(brought)
    needed: dict[str, str] = {}
    for case_id in case_ids:
        case = catalog.parse_case(case_id)
        assert isinstance(case, KernelTestCase)
        needed[case.file] = files[case.file] = files.get(case.file) or _find_test_file(case.file)
        case.among(tests_in(Path(files[case.file])))
        entries.append(Entry(case))
    return ListedTests(entries, files=needed)


def _find_test_file(name: str) -> str:
    """Look in the working folder, and then where the latest run that had the file found it."""
    with History() as history:
        earlier = (part.request.tests.get(name) for run in history.runs(_RUNS_SEARCHED) for part in run.parts)
        for path in (unquote(name), *filter(None, earlier)):
            if Path(path).is_file():
                return str(absolute(Path(path)))
    raise InputError(f"{name} is neither here nor where a run found it; name the file as a source too")


def _named(case_id: str, known: Mapping[str, Entry]) -> Entry:
    if program_test.is_program_test(case_id):
        raise InputError(f"{case_id} is a program's test; give --program {case_id.split('/')[1]}, or --exec")
    if not catalog.needs_data(case_id):
        return Entry(catalog.parse_case(case_id))
    if (bare := without_ordinal(case_id.strip())) in known:
        return known[bare]
    with History() as history:
        data = history.data_of(bare)
    if data is None:
        close = difflib.get_close_matches(bare, known, 1)
        hint = f"did you mean {close[0]}?" if close else "name its source too"
        raise InputError(f"{bare} is neither in the sources nor in history; {hint}")
    return Entry(catalog.parse_case(bare, data), data=data)
