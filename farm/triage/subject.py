"""One failing case under investigation, and how to run it again where it failed."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from farm.history import History
from farm.history.sightings import results_of
from farm.records import Result, Run
from farm.request import Request, Spread
from farm.triage.laboratory import Trying
from kernels.errors import FarmError
from suites.case import Sized
from suites.catalog import needs_data, parse_case
from suites.context import Context, Mode
from workers.protocol import FAILURES


class Subject(NamedTuple):
    case_id: str
    request: Request
    context: Context
    data: bytes | None = None
    seen: Result | None = None  # Its failure in an earlier run.

    def plain(self) -> "Subject":
        """On each unit once, with nothing that would excuse or skip it."""
        request = replace(self.request, spread=Spread.UNIT, require={}, retries=0, expect=None)
        context = replace(self.context, skips=(), check_skips=False, expectations=())
        return self._replace(request=request, context=context)

    def on(self, *units: str) -> "Subject":
        return self._replace(request=replace(self.request, devices=units, within=()))

    def repeated(self, times: int) -> "Subject":
        return self._replace(request=replace(self.request, repeat=times))

    def forcing(self, kernel: str | None) -> "Subject":
        """A model's finding names several kernels, and then none is forced."""
        name = next((one.name for one in self.context.kernels() if one.name == kernel), None)
        return self._replace(
            request=replace(self.request, kernel=name, mode=Mode.CHECK),
            context=replace(self.context, kernel=name, mode=Mode.CHECK),
        )

    def tried(self, attempt: Trying, case_ids: Sequence[str] = ()) -> tuple[Run, list[Result]]:
        """By default, the case itself."""
        return attempt(self.request, self.context, case_ids or [self.case_id], self.data)

    def failure(self, attempt: Trying) -> tuple[Run, Result]:
        """Runs it, and gives the first unit's failure."""
        run, results = self.tried(attempt)
        if not (failure := next((one for one in results if one.finding.outcome in FAILURES), None)):
            seen = ", ".join(f"{one.finding.outcome} on {one.unit.id}" for one in results)
            raise FarmError(
                f"{self.case_id} does not fail ({seen}); if it fails only now and then, give --repeat"
            )
        return run, failure


def subject_in(run: Run, case_id: str, history: History, devices: Sequence[str] = ()) -> Subject | None:
    """With the options that it had in the run, on `devices`, or else on the units where it failed.

    What `shrink` made of one of the run's failures counts as that failure.
    """
    failures = [one for one in results_of(history, run, [case_id]) if one.finding.outcome in FAILURES]
    seen = None if devices else next(iter(failures), None)
    if not (failures := failures or _relatives(run, case_id, history)):
        return None
    case = failures[0].case
    part, (stored,) = run.part_of(case), history.cases(run, range(case.number, case.number + 1))
    units = () if devices else tuple(dict.fromkeys(one.unit.id for one in failures))
    request = replace(part.request, devices=tuple(devices) or part.request.devices, within=units)
    return Subject(case_id, request, history.context_of(part), stored.data, seen)


def _relatives(run: Run, case_id: str, history: History) -> list[Result]:
    """The failures of the first case that differs from this one in its sizes alone."""
    if needs_data(case_id) or not isinstance(case := parse_case(case_id), Sized):
        return []
    family, sizes = case_id.split("/")[:3], case.sizes()
    for result in history.results(run, red_only=True):
        if result.finding.outcome in FAILURES and result.case.id.split("/")[:3] == family:
            other = parse_case(result.case.id)
            if (
                isinstance(other, Sized)
                and other.sizes().keys() == sizes.keys()
                and other.resized(sizes).id == case_id
            ):
                return [
                    one
                    for one in history.results_of(run, result.case.number)
                    if one.finding.outcome in FAILURES
                ]
    return []
