"""One failing case under investigation, and how to run it again where it failed."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from farm.history import History
from farm.history.sightings import results_of
from farm.records import Result, Run
from farm.request import Request, Spread
from farm.triage.laboratory import Trying
from kernels.errors import ClfarmError, FarmError
from kernels.selection.tunings import Variant
from suites.catalog import needs_data, parse_case
from suites.model.case import Lowered, Sized, without_ordinal
from suites.model.context import Context, Mode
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
        forced = self.context.forced(name)
        return self._replace(
            request=replace(self.request, kernel=str(forced) if forced else None, mode=Mode.CHECK),
            context=replace(self.context, kernel=name, mode=Mode.CHECK),
        )

    def like(self, failure: Result) -> "Subject":
        """With the kernel that failed, and with its stored tuning, which a case of other sizes would lack."""
        subject = self.forcing(failure.finding.kernel)
        if not (variant := _tuned(subject.context, failure, self.data)):
            return subject
        return subject._replace(
            request=replace(subject.request, kernel=str(variant)),
            context=replace(subject.context, variant=variant),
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


def _tuned(context: Context, failure: Result, data: bytes | None) -> Variant | None:
    if not (context.kernel and context.tunings):
        return None
    case = parse_case(without_ordinal(failure.case.id), data)
    with suppress(ClfarmError):
        for operation in case.operations() if isinstance(case, Lowered) else ():
            pick = context.select(operation, failure.unit.facts, context.kernel)[0]
            if pick.tuning and pick.tunables:
                return pick.variant
    return None


def subject_in(run: Run, case_id: str, history: History, devices: Sequence[str] = ()) -> Subject | None:
    """With the options that it had in the run, on `devices`, or else on the units where it failed.

    What `shrink` made of one of the run's failures counts as that failure, and gets its kernel.
    """
    failures = [one for one in results_of(history, run, [case_id]) if one.finding.outcome in FAILURES]
    seen = None if devices else next(iter(failures), None)
    if not (failures := failures or _relatives(run, case_id, history)):
        return None
    case = failures[0].case
    part, (stored,) = run.part_of(case), history.cases(run, range(case.number, case.number + 1))
    units = () if devices else tuple(dict.fromkeys(one.unit.id for one in failures))
    request = replace(part.request, devices=tuple(devices) or part.request.devices, within=units)
    subject = Subject(case_id, request, history.context_of(part), stored.data, seen)
    is_relative = without_ordinal(case.id) != case_id and _rank(subject.context, case_id, failures[0]) < 2
    return subject.like(failures[0]) if is_relative else subject


def _relatives(run: Run, case_id: str, history: History) -> list[Result]:
    """The failures of a case that differs from this one in its sizes alone.

    Where several kernels failed so, it is the one that comes first among those that take this case.
    """
    if needs_data(case_id) or not isinstance(case := parse_case(case_id), Sized):
        return []
    family, sizes = case_id.split("/")[:3], case.sizes()
    firsts: dict[str | None, Result] = {}
    for result in history.results(run, red_only=True):
        is_new = result.finding.outcome in FAILURES and result.finding.kernel not in firsts
        if is_new and result.case.id.split("/")[:3] == family and _resized(result.case.id, sizes) == case_id:
            firsts[result.finding.kernel] = result
    if not firsts:
        return []
    best = min(
        firsts.values(), key=lambda one: _rank(history.context_of(run.part_of(one.case)), case_id, one)
    )
    return [one for one in history.results_of(run, best.case.number) if one.finding.outcome in FAILURES]


def _resized(case_id: str, sizes: dict[str, int]) -> str | None:
    case = parse_case(without_ordinal(case_id))
    return case.resized(sizes).id if isinstance(case, Sized) and case.sizes().keys() == sizes.keys() else None


def _rank(context: Context, case_id: str, failure: Result) -> int:
    """0 where the failure's kernel is the pick for that case, 1 where it can be forced, and else 2."""
    case, kernel = parse_case(case_id), failure.finding.kernel
    for rank, forced in enumerate((None, kernel)):
        with suppress(ClfarmError):
            for operation in case.operations() if isinstance(case, Lowered) else ():
                if context.select(operation, failure.unit.facts, forced)[0].kernel.name == kernel:
                    return rank
    return 2
