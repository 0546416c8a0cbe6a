"""Gives each trial its case's verified digests, and stores the new ones that come back."""

import zlib
from collections import defaultdict
from collections.abc import Sequence

from farm.history.digest_store import DigestStore, Entries
from farm.model.request import Request
from suites.model.case import Outcome
from suites.model.ordinals import without_ordinal
from workers.protocol import Report

ROTATION = 100  # In so many runs, each case is checked in full once.


class DigestExchange:
    def __init__(self, store: DigestStore, turn: int) -> None:
        """`turn` counts the runs."""
        self._store, self._turn = store, turn
        self._new: defaultdict[str, list[bytes]] = defaultdict(list)
        self._doubted: set[str] = set()

    def _is_withheld(self, case_id: str, request: Request) -> bool:
        is_due = (zlib.crc32(case_id.encode()) + self._turn) % ROTATION == 0
        return is_due or request.recheck

    def known(self, case_ids: Sequence[str], request: Request) -> list[Entries]:
        if request.recheck or request.program:
            return [()] * len(case_ids)
        bare = list(map(without_ordinal, case_ids))
        pairs = zip(bare, self._store.entries(bare), strict=True)
        return [
            () if entries and self._is_withheld(case_id, request) else entries for case_id, entries in pairs
        ]

    def note(self, case_id: str, request: Request, report: Report) -> None:
        """A full check that fails may have overturned what the store holds."""
        if report.finding.outcome is Outcome.FAIL:
            if self._is_withheld(bare := without_ordinal(case_id), request):
                self._doubted.add(bare)
        elif report.verified:
            self._new[without_ordinal(case_id)] += report.verified

    def flush(self) -> None:
        self._store.add(self._new)
        self._store.forget(self._doubted)
        self._new.clear()
        self._doubted.clear()

    def close(self) -> None:
        self._store.close()
