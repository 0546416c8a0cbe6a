"""Farms and runs. The client is imported when it is first needed, so that `import clfarm` is quick."""

import json
import os
from collections.abc import Iterator
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Self, Unpack

from clfarm._records import Comparison, Device, Group, Result
from farm.config.options import CaseOptions, PathName, RunOptions

if TYPE_CHECKING:
    from farm.client import Client
    from farm.client.run_process import RunProcess


def connect(url: str | None = None) -> "Farm":
    """Return the farm at `url`, or else the one that CLFARM_URL names, or else this machine."""
    farm = Farm(url or os.environ.get("CLFARM_URL"))
    if farm._url and (server := _client(farm._url).server):
        server.version()
    return farm


def cases(*sources: PathName, **options: Unpack[CaseOptions]) -> list[str]:
    """Return the ids of the sources' cases, as `clfarm list` prints them."""
    from farm.client import new_runs

    with _client(os.environ.get("CLFARM_URL")) as client:
        parts = new_runs.list_cases(client, _checked("clfarm.cases", sources=sources, **options))
    new_runs.check_listed(parts)
    return list(new_runs.case_ids(parts))


class Farm:
    """Get one from `connect`. Leaving its `with` block stops the runs that it is still coordinating."""

    def __init__(self, url: str | None) -> None:
        self._url = url
        self._processes: list[RunProcess] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._processes:
            self._processes.pop().stop()

    def run(self, *sources: PathName, detach: bool = False, **options: Unpack[RunOptions]) -> "Run":
        """Start a run with the options of `clfarm run`, and return as soon as the farm has accepted it."""
        from farm.client import new_runs
        from farm.client.run_process import RunProcess

        given = _checked("Farm.run", sources=sources, **options)
        if detach:
            with _client(self._url) as client:
                return Run(new_runs.prepare(client, given, detach).detach().id, self._url)
        self._processes.append(process := RunProcess(self._url, given))
        return Run(process.run_id, self._url, process)

    def show(self, run: "str | Run | None" = None) -> "Run":
        """Find a run by its id, its schedule's name or a label. The default is the latest run."""
        with _client(self._url) as client:
            return Run(client.lookup.find(str(run) if run else None).id, self._url)

    def runs(self, limit: int = 20) -> "list[Run]":
        """Return the latest runs, the newest first."""
        with _client(self._url) as client:
            return [Run(run.id, self._url) for run, _ in client.runs(limit)]

    def devices(self) -> list[Device]:
        from farm.reports.json_lines import device_line

        with _client(self._url) as client:
            return [Device(**json.loads(device_line(*member))) for member in client.units().items()]

    def compare(
        self, before: "str | Run", after: "str | Run", bits: bool = False, outcomes_only: bool = False
    ) -> Comparison:
        """Say what changed between two runs. A name may read RUN@SEL, to compare devices or drivers.

        With `bits`, the changes include the cases that pass on both sides with different bits.
        """
        from farm.client.comparisons import compare
        from farm.reports.comparisons import comparison_lines

        sides = str(before), str(after)
        with _client(self._url) as client, compare(client, *sides, bits, not outcomes_only) as comparison:
            *lines, summary = map(json.loads, comparison_lines(comparison))
            changes = [SimpleNamespace(**fields) for fields in lines]
            return Comparison(**summary, changes=changes, exit_status=int(comparison.status))


class Run:
    """A run that is going on or has ended. Get one from a `Farm`."""

    def __init__(self, run_id: str, url: str | None, process: "RunProcess | None" = None) -> None:
        self.id, self._url, self._process = run_id, url, process

    def __str__(self) -> str:
        return self.id

    def __repr__(self) -> str:
        return f"<clfarm.Run {self.id}>"

    def results(self) -> Iterator[Result]:
        """Yield every result, from the first, as it arrives. This ends when the run does."""
        from farm.reports.json_lines import result_lines

        with _client(self._url) as client:
            for run, results in client.lookup.follow(client.lookup.find(self.id)):
                yield from (Result(**json.loads(line)) for line in result_lines(run, results))
        if self._process:
            self._process.wait()

    def wait(self) -> int:
        """Wait for the run to end, and return the command's exit status: 0 green, 1 red or 3 incomplete."""
        if self._process:
            self._process.wait()
        with _client(self._url) as client:
            return int(client.wait(client.lookup.find(self.id)))

    def triage(self) -> list[Group]:
        """Sort the failures so far into groups, the largest first."""
        from farm.reports.json_lines import group_line

        with _client(self._url) as client:
            run, groups = client.triage(self.id)
        return [Group(**json.loads(group_line(run, group))) for group in groups]

    def cancel(self) -> None:
        """Stop the run if it is going on. It keeps its results, and `clfarm resume` continues it."""
        with _client(self._url) as client:
            client.cancel(client.lookup.find(self.id, allow_stale=False))


def _client(url: str | None) -> "Client":
    from farm.client import Client

    return Client(url)


def _checked(caller: str, **options: object) -> dict[str, Any]:
    from farm.config.plans import checked_options

    given = {name: _plain(value) for name, value in options.items() if value is not None}
    return checked_options(given, caller)


def _plain(value: object) -> object:
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value
