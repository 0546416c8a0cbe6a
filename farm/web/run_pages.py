"""The list of runs, one run, and its results."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import asdict

from farm.history import result_search
from farm.history.result_search import PAGE, Number, ResultSearch
from farm.model.scoreboard import Scoreboard, is_running
from farm.reports.descriptions import rerun_command
from farm.reports.json_lines import group_fields, known_fields, result_fields, run_fields, score_fields
from farm.triage.groups import results_by_number
from farm.web.page import Page, parsed
from farm.web.reader import Reader
from kernels.errors import InputError

_RUNS = 25


class _Listing(Struct):
    first: Number = 0


def runs(reader: Reader, query: Mapping[str, str]) -> Page:
    first, every = parsed(query, _Listing).first, reader.runs()
    shown = reader.scored(every[first : first + _RUNS])
    context = {"runs": shown, "first": first, "step": _RUNS, "total": len(every)}
    return Page(
        "runs.html", context, lambda: {"runs": [run_fields(*pair) for pair in shown], "total": len(every)}
    )


def run(reader: Reader, query: Mapping[str, str], name: str) -> Page:
    found = reader.find(name)
    board, (groups, known, *_) = reader.board(found), reader.triage(found)

    def data() -> object:
        return run_fields(found, board.total) | {
            "absent": found.absent,
            "matrix": _cells(board),
            "groups": [
                group_fields(found, group)
                | {
                    "example": result_fields(found, group.results[0]),
                    "command": rerun_command(found, group.results[0]),
                }
                for group in groups
            ],
            "known_groups": [
                known_fields(reason) | {"cases": list(dict.fromkeys(result.case.id for result in results))}
                for reason, results in known
            ],
        }

    context = {"run": found, "board": board, "groups": groups, "known": known}
    return Page("run.html", context, data, is_running(found))


def _cells(board: Scoreboard) -> list[dict[str, object]]:
    return [
        {"suite": suite, "device": target.title, "model": target.model, "driver": target.driver, "due": due}
        | score_fields(board.cells[suite, target.number])
        for suite in board.run.suites
        for target in board.run.targets
        if (due := board.run.share(target.number, suite))
    ]


def results(reader: Reader, query: Mapping[str, str], name: str) -> Page:
    found, search, among = reader.find(name), parsed(query, ResultSearch), None
    if search.group is not None:
        triage = reader.triage(found)
        if not (among := results_by_number(triage.groups, triage.known).get(search.group)):
            raise InputError(f"run {found.id} has no group {search.group}")
    shown, total = result_search.found(reader.history, found, search, among)
    context = {"run": found, "results": shown, "search": asdict(search), "step": PAGE, "total": total}
    context["choices"] = [
        ("show", "Any outcome", [(word, word) for word in result_search.SHOWN]),
        ("suite", "Any suite", [(suite, suite) for suite in found.suites]),
        ("target", "Any device", [(target.number, target.title) for target in found.targets]),
    ]
    return Page(
        "results.html",
        context,
        lambda: {"results": [result_fields(found, each) for each in shown], "total": total},
    )
