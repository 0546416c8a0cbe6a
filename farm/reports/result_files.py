"""Writes the files that `--json`, `--junit` and `--markdown` ask for."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

from farm.config.options import Options
from farm.model.scoreboard import Scoreboard
from farm.output_files import check_writable, write
from farm.reports.json_lines import result_lines
from farm.runs.lookup import RunLookup
from kernels.errors import InputError


class ResultFiles(NamedTuple):
    json: Path | None = None
    junit: Path | None = None
    markdown: Path | None = None

    @classmethod
    def checked(cls, options: Options, sources: Iterable[str] = ()) -> Self:
        """Take the paths from the options, and make sure now that they can be written later."""
        paths = {name: Path(options[name]) for name in cls._fields if options.get(name)}
        taken = {Path(source).resolve(): "a source" for source in sources}
        for option, path in paths.items():
            if path.resolve() in taken:
                raise InputError(f"--{option} {path} would overwrite {taken[path.resolve()]}")
            taken[path.resolve()] = f"the file of --{option}"
            check_writable(path)
        return cls(**paths)

    @property
    def use_standard_output(self) -> bool:
        return any(str(path) in ("-", "/dev/stdout") for path in self)

    def write(self, board: Scoreboard, lookup: RunLookup) -> None:
        run, history = board.run, lookup.history
        if self.json:
            write(self.json, result_lines(run, history.results(run)))
        if self.junit:
            from farm.reports.junit import junit_lines

            write(self.junit, junit_lines(board, history))
        if self.markdown:
            from farm.reports.markdown import markdown_lines
            from farm.triage.origins import traced_groups

            write(self.markdown, markdown_lines(board, traced_groups(run, lookup)))
