"""The pages that look across runs: a schedule's sweeps, a case, the known failures and the flakes."""

import time
from collections.abc import Mapping

from msgspec import Struct

from farm.analysis import known_failures
from farm.analysis.timeline import events, timelines
from farm.config.durations import seconds_in
from farm.history.columns import results_of_case
from farm.history.flakes import flakes_in
from farm.history.trends import devices_in, nights_of
from farm.model.records import Run
from farm.reports.comparisons import point_fields
from farm.reports.trends import entry_fields, flake_fields, night_events, night_fields
from farm.web import charts
from farm.web.page import BadQuery, Page, parsed
from farm.web.reader import Reader
from kernels.errors import InputError

_SWEEPS, _MOST_SWEEPS = 90, 400
_RUNS = 200  # In which a case, or a flake, is looked for.
_FLAKES = 200


class _Span(Struct):
    since: str | None = None
    schedule: str | None = None


class _Case(_Span):
    id: str = ""


def _runs(reader: Reader, span: _Span, usual: int) -> list[Run]:
    try:
        after = time.time() - seconds_in(span.since, "since") if span.since else 0.0
    except InputError as error:
        raise BadQuery(error) from None
    runs = reader.runs(_MOST_SWEEPS if span.since else usual, schedule=span.schedule)
    if span.schedule and not runs:
        raise InputError(
            f"history has no sweep of {span.schedule}; either none has run yet, or the name is wrong"
        )
    return [run for run in runs if run.started >= after]


def sweep(reader: Reader, query: Mapping[str, str], name: str) -> Page:
    span = _Span(parsed(query, _Span).since, name)
    nights = nights_of(map(reader.board, _runs(reader, span, _SWEEPS)))
    context = {"name": name, "nights": nights, "devices": devices_in(nights), "since": span.since}
    changes = [(night, said) for night in reversed(nights) if (said := list(night_events(night)))]
    return Page(
        "sweep.html",
        context | {"charts": charts.of_sweeps(nights), "changes": changes},
        lambda: {"schedule": name, "sweeps": list(map(night_fields, nights))},
    )


def case(reader: Reader, query: Mapping[str, str]) -> Page:
    if not (wanted := parsed(query, _Case)).id:
        raise BadQuery("name the case, as in /case?id=CASE")
    runs, case_id = _runs(reader, wanted, _RUNS), wanted.id.strip()
    if not (lines := timelines(results_of_case(reader.history, runs, case_id), reader.history)):
        raise InputError(f"none of the latest {len(runs):,} runs has a result for {case_id}")
    return Page(
        "case.html",
        {"case": case_id, "timelines": lines, "events": events, "chart": charts.of_case(lines)},
        lambda: {
            "case": case_id,
            "results": [point_fields(point) for line in lines for point in line.points],
        },
    )


def known(reader: Reader, query: Mapping[str, str]) -> Page:
    runs = reader.runs(schedule=parsed(query, _Span).schedule)
    latest = known_failures.runs_that_expect(runs)
    expectations, recent = known_failures.expectations_of(latest, reader.history), runs[:_RUNS]
    entries = known_failures.entries_of(expectations, recent, flakes_in(reader.history, recent))
    context = {"entries": entries, "groups": known_failures.alike(entries), "runs": latest}
    return Page("known.html", context, lambda: {"known": list(map(entry_fields, entries))})


def flakes(reader: Reader, query: Mapping[str, str]) -> Page:
    runs = _runs(reader, parsed(query, _Span), _RUNS)
    found = flakes_in(reader.history, runs)
    context = {"flakes": found[:_FLAKES], "total": len(found), "runs": len(runs)}
    return Page("flakes.html", context, lambda: {"flakes": list(map(flake_fields, found))})
