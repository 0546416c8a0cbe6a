"""`clfarm triage -i`, and what its keys do."""

import asyncio
import sys
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from farm.cli import browser_actions
from farm.client import Client
from farm.config.expectations import read_expectations
from farm.console.browser.app import ActionUpdate, Browser
from farm.model.records import Result, Run, Verdict
from farm.model.verdicts import as_expected, judge
from farm.triage.baselines import Acceptance, accept
from kernels.errors import FarmError, InputError
from suites.model.expectations import Expected

_LONGEST_LINE = 1 << 24
_STOP_SECONDS = 10.0


def browse(client: Client, run: str | None) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError("-i needs a terminal; without it `clfarm triage` prints the groups")
    browser = browser_of(client, run)
    browser.run()
    return 3 if browser.return_code else 0


def browser_of(client: Client, name: str | None) -> Browser:
    run, groups = client.triage(name)
    with client.scoreboard(run) as board:
        return Browser(board, groups, BrowserActions(run, client))


class BrowserActions:
    def __init__(self, run: Run, client: Client) -> None:
        self._run, self._farm, self._history = run, client.url, client.history
        self.folder = next((part.request.expect for part in run.parts if part.request.expect), "expectations")

    def rerun(self, results: Sequence[Result]) -> AsyncGenerator[ActionUpdate, None]:
        return self._action("rerun", results)

    def shrink(self, result: Result) -> AsyncGenerator[ActionUpdate, None]:
        return self._action("shrink", [result])

    async def _action(
        self, action: Literal["rerun", "shrink"], results: Sequence[Result]
    ) -> AsyncGenerator[ActionUpdate, None]:
        places = [result.key for result in results]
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
            request = browser_actions.BrowserAction(action, self._run.id, self._farm, places)
            process.stdin.write(msgspec.json.encode(request))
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
        changes, left_out = accept(results, run, self._history, path, False, Acceptance.of(run))
        yield from map(ActionUpdate, (*changes, *(f"warning: {line}" for line in left_out)))
        yield from _verdicts_with(results, path)
        self.folder = folder


def _verdicts_with(results: Sequence[Result], folder: Path) -> Iterator[ActionUpdate]:
    """Yield the verdict that each result would get in a run with `--expect folder`."""
    known = read_expectations(folder) if folder.exists() else ()
    expected = {facts: Expected(known, facts) for facts in {result.unit.facts for result in results}}
    for result in results:
        plain = judge(result.case, result.target, result.attempts, allow_unimplemented=False)
        verdict = as_expected(plain, expected[result.unit.facts]).verdict
        is_red = verdict.is_red or result.verdict is Verdict.LOST_SUPPORT
        yield ActionUpdate("", result.key, "not accepted" if is_red else "accepted", is_red)
