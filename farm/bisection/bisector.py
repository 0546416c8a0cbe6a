"""Tries revisions on a farm until the first bad one is known."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from farm.bisection.judging import FailureJudge, Judged, Judgement, TimeJudge, Tries, time_at
from farm.bisection.revisions import Revisions, Unbuildable
from farm.bisection.search import Search
from farm.config.builds import build_of
from farm.config.contexts import context_of
from farm.model.records import Attempt, PlannedCase
from farm.model.request import Request
from farm.runs.launcher import Launcher
from farm.runs.scratch import scratch_farm
from farm.triage.failing_case import FailingCase
from kernels.errors import FarmError, InputError
from suites.model.context import Mode
from workers.transport.address import Address

_log = logging.getLogger(__name__)


class Bisection(NamedTuple):
    case: str
    suspects: list[str]  # One, unless skipped revisions hide which it is.
    titles: list[str]
    unit: str
    steps: dict[str, Judged]  # By revision, in the order in which they were tried.
    runs: int  # How many revisions the case ran on.


class Bisector:
    """The farm stays up until `stack` is closed."""

    def __init__(
        self, case: PlannedCase, revisions: Revisions, address: Address | None, stack: ExitStack
    ) -> None:
        self._case, self._revisions, self._address, self._stack = case, revisions, address, stack
        self._launcher: Launcher | None = None
        self._unit: str | None = None  # Once the bad revision has chosen it.
        self._steps: dict[str, Judged] = {}
        self._by_content: dict[bytes, Judged] = {}
        self._runs = 0

    def bisect(self) -> Bisection:
        search, good = Search(self._revisions.parents), self._revisions.good
        judge = self._judge_from(search.bad)
        while revision := search.next():
            mark = {Judgement.GOOD: search.mark_good, Judgement.BAD: search.mark_bad}
            mark.get(self._step(revision, judge).judgement, search.skip)(revision)
        # The good revision was taken on trust. That matters only if no other has turned out good.
        has_good = any(step.judgement is Judgement.GOOD for step in self._steps.values())
        if not has_good and (step := self._step(good, judge)).judgement is not Judgement.GOOD:
            raise FarmError(f"the case does not pass at the good revision either ({step.reason})")
        titles = list(map(self._revisions.title, search.suspects))
        return Bisection(self._case.id, search.suspects, titles, self._unit or "", self._steps, self._runs)

    def _judge_from(self, bad: str) -> Callable[[Tries], Judged]:
        """The unit is the first on which the bad revision fails."""
        failing = self._at_end("bad", bad)
        _, results = failing.tried(self._farm(failing.request))
        result = next((result for result in results if result.has_failed), results[0])
        self._unit, tries = result.unit.id, self._tries(failing)
        if failing.request.mode is not Mode.PERF or result.has_failed:
            by_failure = FailureJudge([attempt for attempt in result.attempts if not attempt.void], tries)
            self._note(bad, by_failure.at_bad, _content(failing))
            return by_failure
        slow = time_at("bad", tries)
        sound = self._at_end("good", self._revisions.good)
        by_time = TimeJudge(slow, fast := time_at("good", self._tries(sound)))
        self._note(bad, by_time.judged(slow), _content(failing))
        self._note(self._revisions.good, by_time.judged(fast), _content(sound))
        return by_time

    def _at_end(self, end: str, revision: str) -> FailingCase:
        self._runs += 1
        try:
            return self._at(revision)
        except Unbuildable as error:
            raise FarmError(f"the {end} revision cannot be tried: {error}") from None

    def _step(self, revision: str, judge: Callable[[Tries], Judged]) -> Judged:
        try:
            failing = self._at(revision)
        except Unbuildable as error:
            return self._note(revision, Judged(Judgement.SKIPPED, str(error).partition("\n")[0]), None)
        if (content := _content(failing)) and (known := self._by_content.get(content)):
            return self._note(revision, known._replace(reason="it has the files of one that was tried"), None)
        self._runs += 1
        return self._note(revision, judge(self._tries(failing)), content)

    def _note(self, revision: str, judged: Judged, content: bytes | None) -> Judged:
        _log.info("%s is %s: %s", self._revisions.title(revision), judged.judgement, judged.reason)
        self._steps[revision] = judged
        if content:
            self._by_content[content] = judged
        return judged

    def _at(self, revision: str) -> FailingCase:
        request = self._revisions.request_at(revision)
        try:
            request = replace(request, under_test=build_of(request) if request.brings_build else None)
            return FailingCase(self._case.id, request, context_of(request), self._case.data).plain()
        except InputError as error:
            raise Unbuildable(str(error)) from None

    def _farm(self, request: Request) -> Launcher:
        """A local one needs the program of --exec, which a revision may first have to build."""
        self._launcher = self._launcher or self._stack.enter_context(scratch_farm(request, self._address))
        return self._launcher

    def _tries(self, failing: FailingCase) -> Tries:
        def tries(count: int) -> list[Attempt]:
            _, [result] = failing.on(self._unit or "").repeated(count).tried(self._farm(failing.request))
            return [attempt for attempt in result.attempts if not attempt.void]

        return tries


def _content(failing: FailingCase) -> bytes | None:
    """All that a revision gives to the case. It is not known of a program that runs where it lies."""
    is_known = not failing.request.own_program
    return msgspec.json.encode((failing.context, failing.request.under_test)) if is_known else None
