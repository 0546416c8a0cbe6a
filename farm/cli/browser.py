"""`clfarm triage -i`, and what its keys do."""

import asyncio
import sys
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from farm.cli import browser_actions
from farm.cli.messages import warn
from farm.cli.past_runs import lookup_in, open_history
from farm.config.expectations import read_expectations
from farm.console.browser import ActionUpdate, Browser
from farm.history import History
from farm.history.columns import Columns
from farm.model.records import Result, Run, Verdict
from farm.model.verdicts import as_expected, judge
from farm.runs.lifecycle import board_of
from farm.triage.baselines import write_baselines
from kernels.errors import FarmError, InputError
from suites.model.expectations import Expected

_LONGEST_LINE = 1 << 24
_STOP_SECONDS = 10.0


def browse(run: str | None, farm: str | None) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("-i needs a terminal; without it `clfarm triage` prints the groups")
    with open_history() as history:
        browser = browser_of(run, farm, history)
        browser.run()
    sys.exit(browser.return_code and 3)


def browser_of(name: str | None, farm: str | None, history: History) -> Browser:
    from farm.triage.origins import traced_groups

    lookup = lookup_in(history, farm)
    run = lookup.find(name, warn)
    groups = traced_groups(run, lookup, history)
    with history.snapshot():
        return Browser(board_of(run, history), groups, BrowserActions(run, farm, history))


class BrowserActions:
    def __init__(self, run: Run, farm: str | None, history: History) -> None:
        self._run, self._farm, self._history = run, farm, history
        self.folder = next((part.request.expect for part in run.parts if part.request.expect), "expectations")

    def rerun(self, results: Sequence[Result]) -> AsyncGenerator[ActionUpdate, None]:
        return self._action("rerun", results)

    def shrink(self, result: Result) -> AsyncGenerator[ActionUpdate, None]:
        return self._action("shrink", [result])

    async def _action(
        self, action: Literal["rerun", "shrink"], results: Sequence[Result]
    ) -> AsyncGenerator[ActionUpdate, None]:
        places = [(result.case.number, result.target) for result in results]
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-u", "-m", browser_actions.__name__),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            limit=_LONGEST_LINE,
        )
        assert process.stdin and process.stdout
        try:
            # Not among the arguments, since the URL may hold a password.
            process.stdin.write(
                msgspec.json.encode(browser_actions.BrowserAction(action, self._run.id, self._farm, places))
            )
            process.stdin.close()
            async for line in process.stdout:
                try:
                    update = msgspec.json.decode(line, type=ActionUpdate)
                except ValueError:  # A warning, or an error.
                    update = ActionUpdate(line.decode(errors="replace").rstrip())
                yield update
            if (status := await process.wait()) < 0:
                raise FarmError(f"it was ended by signal {-status}")
        finally:
            for end in (process.terminate, process.kill):
                with suppress(ProcessLookupError, TimeoutError):
                    end()
                    await asyncio.wait_for(process.wait(), _STOP_SECONDS)

    def accept(self, results: Sequence[Result], folder: str) -> Iterator[ActionUpdate]:
        path, run = Path(folder).expanduser(), self._run
        if path.exists() and not path.is_dir():
            raise InputError(f"{folder} is a file, and a folder is needed")
        # With their twins' results, so that no baseline hides a faulty unit.
        wanted = {
            (result.case.number, result.unit.facts.model, result.unit.facts.driver) for result in results
        }
        alike = [
            twin
            for number in dict.fromkeys(result.case.number for result in results)
            for twin in self._history.results_of(run, number)
            if (number, twin.unit.facts.model, twin.unit.facts.driver) in wanted
        ]
        drivers = {
            (u.facts.model, u.facts.driver) for some in Columns(self._history, run).units() for u in some
        }
        warnings: list[str] = []
        for model in sorted({model for _, model, _ in wanted}):
            own, by_driver = (
                [result for result in alike if result.unit.facts.model == model],
                [m for m, _ in drivers].count(model) > 1,
            )
            yield from map(ActionUpdate, write_baselines(own, path, by_driver, warnings.append))
        yield from (ActionUpdate(f"warning: {warning}") for warning in warnings)
        yield from _verdicts_with(results, path)
        self.folder = folder


def _verdicts_with(results: Sequence[Result], folder: Path) -> Iterator[ActionUpdate]:
    """What a run with the folder would make of these results."""
    known = read_expectations(folder) if folder.exists() else ()
    expected = {facts: Expected(known, facts) for facts in {result.unit.facts for result in results}}
    for result in results:
        plain = judge(result.case, result.target, result.attempts, allow_unimplemented=False)
        verdict = as_expected(plain, expected[result.unit.facts]).verdict
        is_red = verdict.is_red or result.verdict is Verdict.LOST_SUPPORT
        yield ActionUpdate(
            "", (result.case.number, result.target), "not accepted" if is_red else "accepted", is_red
        )
