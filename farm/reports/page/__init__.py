"""`report --html`: one page that needs no other file and no network."""

import base64
import hashlib
import time
from collections.abc import Iterator, Sequence
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from farm.history import History
from farm.model.records import Run
from farm.model.scoreboard import Scoreboard, is_running
from farm.printable import printable
from farm.reports.descriptions import baseline_lines, change_lines, details, rerun_command, shortfalls
from farm.reports.matrix_cell import matrix_cell
from farm.reports.page.table import Table
from farm.triage.groups import Group


def page_lines(run: Run, history: History, groups: Sequence[Group]) -> Iterator[str]:
    board, table = Scoreboard(run), Table(run, groups)
    for result in history.results(run):
        board.add_all([result])
        table.add(result)
    style, script = _asset("page.css"), _asset("results.js") + _asset("plot.js")
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_shown
    )
    environment.filters["count"] = "{:,}".format
    return environment.from_string(_asset("page.html")).generate(
        run=run,
        board=board,
        groups=groups,
        status="running" if is_running(run) else board.status.name.lower(),
        started=time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(run.started)),
        shortfalls=shortfalls(board),
        changes=list(change_lines(run)),
        speeds=sorted(board.speeds.items()),
        baseline_lines=list(baseline_lines(board)),
        matrix_cell=matrix_cell,
        details=details,
        rerun_command=rerun_command,
        data=Markup(table.as_json()),
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
