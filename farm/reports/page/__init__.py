"""`report --html`: one page that needs no other file and no network."""

import base64
import hashlib
from collections.abc import Iterator, Sequence

from markupsafe import Markup

from farm.history import History
from farm.model.records import Run
from farm.model.scoreboard import Scoreboard
from farm.reports.page.table import Table
from farm.reports.page.templating import asset, environment_for
from farm.triage.groups import Group, known_groups


def page_lines(run: Run, history: History, groups: Sequence[Group]) -> Iterator[str]:
    board, table = Scoreboard(run), Table(run, groups)
    for result in history.results(run):
        board.add_all([result])
        table.add(result)
    script = asset("results.js") + asset("plot.js")
    return (
        environment_for()
        .get_template("page.html")
        .generate(
            run=run,
            board=board,
            groups=groups,
            known=known_groups(run, history),
            detailed=table.detailed,
            data=Markup(table.as_json()),
            style=Markup(asset("page.css")),
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )
