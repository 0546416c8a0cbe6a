"""The tables of `devices`, `runs`, `schedule list` and `doctor`."""

from collections.abc import Iterable, Sequence

from rich.text import Text

from farm.console import cells
from farm.console.cells import BAD, DOUBTFUL, GOOD, Rows, columns, print_lines, text
from farm.console.summary import status_word
from farm.local.diagnostics import Check
from farm.model.records import Run
from farm.model.scoreboard import Score, status_of
from farm.printable import clock
from workers.protocol import Heartbeat, Unit


def print_devices(members: Sequence[tuple[Unit, Heartbeat | None]]) -> None:
    on_farm = any(heartbeat for _, heartbeat in members)
    rows: Rows = [["Unit", "kind", "device", "driver", "memory", "has"]]
    rows[0] += ["host", "tags", "state"] if on_farm else []
    for unit, heartbeat in members:
        facts = unit.facts
        rows.append([unit.id, facts.kind, facts.title, facts.driver, f"{facts.memory / 2**30:.1f} GiB"])
        rows[-1].append(" ".join(sorted(facts.capabilities)))
        if heartbeat:
            work = heartbeat.case and f"{heartbeat.case} for {clock(heartbeat.seconds)}"
            problem = heartbeat.problem and f"({heartbeat.problem})"
            state = " ".join(filter(None, (heartbeat.state, problem, work)))
            rows[-1] += [unit.host, " ".join(unit.tags), text(state, GOOD if heartbeat.is_healthy else BAD)]
    print_lines(columns(rows, "<<<<><<<<" if on_farm else "<<<<><"))


def print_runs(runs: Sequence[tuple[Run, Score]]) -> None:
    has_known = any(score.excused for _, score in runs)
    rows: Rows = [["Run", "started", "status", *cells.count_headings(has_known), "took", "sources"]]
    for run, score in runs:
        rows.append([run.id, cells.date(run.started), status_word(run, status_of(run, score))])
        rows[-1] += cells.counts(score, has_known)
        rows[-1].append(clock(run.finished - run.started) if run.finished else "")
        sweep = f"{run.schedule}: " if run.schedule else ""
        rows[-1].append(text(sweep + cells.tail(run.request.subject, 60)) + cells.labels(run))
    print_lines(columns(rows, "<<<".ljust(len(rows[0]) - 1, ">") + "<"))


def print_schedules(schedules: Iterable[dict[str, object]]) -> None:
    names = ("name", "cron", "timezone", "deadline", "next", "running", "plan")
    rows: Rows = [["Schedule", *names[1:]]]
    shown = ({**schedule, "next": "paused"} if schedule["paused"] else schedule for schedule in schedules)
    rows += [[str(schedule[name] or "") for name in names] for schedule in shown]
    print_lines(columns(rows, "<" * len(names)))


def print_check(check: Check) -> None:
    """Checks are printed as they finish, so their columns have fixed widths."""
    mark, indent = text("FAULT", BAD) if check.remedy else text("ok   ", GOOD), " " * 14
    first, *rest = check.found.splitlines()
    lines = [
        Text.assemble(mark, text(f" {check.subject:<8}{first}")),
        *(text(indent + line) for line in rest),
    ]
    print_lines([*lines, text(f"{indent}to mend it: {check.remedy}", DOUBTFUL)] if check.remedy else lines)
