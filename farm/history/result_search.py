"""Finds one page of a run's results."""

from typing import Annotated

from msgspec import Meta, Struct

from farm.history.database import as_text
from farm.history.store import History
from farm.model.records import EXCUSED_VERDICTS, RED_VERDICTS, Result, Run
from suites.model.case import Outcome

PAGE = 100
Number = Annotated[int, Meta(ge=0, lt=1 << 31)]
_KEYS = "SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each({})"
_VERDICTS = {"red": RED_VERDICTS, "known": EXCUSED_VERDICTS}
SHOWN = (*_VERDICTS, *Outcome)


class ResultSearch(Struct, frozen=True, kw_only=True):
    words: str = ""  # Each is a part of the case's id.
    show: Annotated[str, Meta(pattern=f"^({'|'.join(SHOWN)})$")] = ""
    suite: str = ""
    target: Number | None = None
    group: Number | None = None  # As triage numbers them.
    first: Number = 0


def found(
    history: History, run: Run, search: ResultSearch, among: list[Result] | None
) -> tuple[list[Result], int]:
    """Return the page, and how many results there are on all pages."""
    keys = among and as_text([result.key for result in among])
    verdicts = _VERDICTS.get(search.show)
    tests = [
        ("target = ?", search.target),
        ("suite = ?", search.suite or None),
        ("outcome = ?", None if verdicts else search.show or None),
        ("verdict != 'ok' AND verdict IN (SELECT value FROM json_each(?))", verdicts and as_text(verdicts)),
        (f"(number, target) IN ({_KEYS.format('?')})", keys),
        *(("instr(lower(id), ?)", word) for word in search.words.lower().split()[:20]),
    ]
    given = [(test, value) for test, value in [("run = ?", history.key(run.id)), *tests] if value is not None]
    where = f"FROM results JOIN cases USING (run, number) WHERE {' AND '.join(test for test, _ in given)}"
    values = [value for _, value in given]
    query = f"SELECT number, target {where} ORDER BY number, target LIMIT ? OFFSET ?"
    page = as_text(list(history.rows(query, *values, PAGE, search.first)))
    results = history.results_where(
        run, f"(number, target) IN ({_KEYS.format('?2')}) ORDER BY number, target", page
    )
    return list(results), history.value(f"SELECT count(*) {where}", *values)
