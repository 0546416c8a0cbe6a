"""Writes the files that `--json` and `--junit` ask for."""

from pathlib import Path

from farm.history import History
from farm.model.scoreboard import Scoreboard
from farm.output_files import write


def write_results(
    board: Scoreboard, history: History, json_file: Path | None, junit_file: Path | None
) -> None:
    run = board.run
    if json_file:
        from farm.reports.json_lines import result_lines

        write(json_file, result_lines(run, history.results(run)))
    if junit_file:
        from farm.reports.junit import junit_lines

        write(junit_file, junit_lines(board, lambda target: history.results(run, target=target)))
