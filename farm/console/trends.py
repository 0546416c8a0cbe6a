"""The tables of `trend`, `flakes` and `known`."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from farm.analysis.known_failures import Entry, alike
from farm.console import cells
from farm.console.cells import BAD, DOUBTFUL, GOOD, HEADING, QUIET, Rows, columns, text
from farm.console.summary import status_word
from farm.history.flakes import Flake
from farm.history.trends import ModelNight, Night, devices_in
from farm.model.scoreboard import status_of
from farm.printable import clock, counted, percent
from farm.reports.trends import night_events


def trend_lines(nights: Sequence[Night]) -> Iterator[Text]:
    rows: Rows = [["Sweep", "started", "status", *cells.count_headings(True), "pass rate", "took", ""]]
    for night in nights:
        run, score = night.run, night.score
        rows.append([run.id, cells.date(run.started), status_word(run, status_of(run, score))])
        rows[-1] += [*cells.counts(score, True), percent(score.pass_rate)]
        rows[-1].append(clock(night.seconds) if night.seconds else "")
        rows[-1].append(text("; ".join(night_events(night)), DOUBTFUL) + cells.labels(run))
    yield from (*columns(rows, "<<<>>>>>><"), Text())
    for model, device in devices_in(nights).items():
        own = [night.models.get(model) for night in nights]
        first, *_, last = [each.score for each in own if each] * 2
        speeds = (cells.gflops(score.flops, score.time_us) for score in (first, last))
        yield Text.assemble(
            text(device, HEADING),
            text(f"  pass rate {percent(first.pass_rate)} → {percent(last.pass_rate)}", QUIET),
            text(f", GFLOP/s {' → '.join(speeds)}", QUIET),
        )
        yield Text("  ") + Text().join(map(_mark, own))
    yield text("The oldest is first. ✓ green, ✗ red, · did not run, │ new driver", QUIET)


def _mark(own: ModelNight | None) -> Text:
    if not own:
        return text("·", QUIET)
    mark = (
        text("✗", BAD)
        if own.score.red
        else text("✓", GOOD)
        if own.score.pass_rate is not None
        else text("·", QUIET)
    )
    return text("│" if own.driver_change else "", DOUBTFUL) + mark


def flake_lines(flakes: Sequence[Flake]) -> list[Text]:
    rows: Rows = [["Flaked", "of runs", "last in", "listed", "device", "case"]]
    for flake in flakes:
        listed = text("yes") if flake.is_known else text("no", BAD)
        rows.append(
            [f"{flake.flaked:,}", f"{flake.runs:,}", flake.last_run, listed, flake.device, flake.case]
        )
    return columns(rows, ">><<<<")


def known_lines(entries: Sequence[Entry]) -> list[Text]:
    rows: Rows = [["Age", "scope", "how", "owner", "until", "bug", "cases"]]
    for group in alike(entries):
        entry, known = group[0], group[0].line.known
        until = text(f"{known.until} expired", BAD) if known.has_expired else text(known.until)
        how = text(known.how or entry.status.lower())
        if entry.is_stable:
            how += text(f", stable for {min(each.quiet_runs or 0 for each in group)} runs", DOUBTFUL)
        cases = entry.line.text + (f" and {len(group) - 1:,} more" if group[1:] else "")
        age = "" if entry.age_days is None else counted(entry.age_days, "day")
        rows.append([age, entry.scope, how, known.owner, until, known.bug, cases])
    return columns(rows, "><<<<<<")
