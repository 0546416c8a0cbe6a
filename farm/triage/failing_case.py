"""One failing case under investigation, and how to run it again where it failed."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from farm.history import History
from farm.model.records import Result, Run
from farm.model.request import Request, Spread
from farm.runs.launcher import Launcher
from farm.runs.scratch import run_cases
from farm.triage.stored_packs import files_with, folder_with
from kernels.errors import ClfarmError, FarmError
from kernels.selection.tunings import Variant
from suites.catalog import needs_data, parse_case
from suites.kernel_tests.case import KernelTestCase, file_in, is_test
from suites.model.case import Lowered, Sized
from suites.model.context import Context, Mode
from suites.model.ordinals import without_ordinal


class FailingCase(NamedTuple):
    case_id: str
    request: Request
    context: Context
    data: bytes | None = None
    seen: Result | None = None  # Its failure in an earlier run.

    def plain(self) -> "FailingCase":
        """Return the case set to run once on each unit, without retries, skip lists or baselines."""
        request = replace(self.request, spread=Spread.UNIT, require={}, retries=0, expect=None)
        context = replace(self.context, skips=(), check_skips=False, expectations=())
        return self._replace(request=request, context=context)

    def on(self, *units: str) -> "FailingCase":
        return self._replace(request=replace(self.request, devices=units, within=()))

    def repeated(self, times: int) -> "FailingCase":
        return self._replace(request=replace(self.request, repeat=times))

    def forcing(self, kernel: str | None, variant: Variant | None = None) -> "FailingCase":
        """Force a kernel. The finding of a whole network names several, and then none is forced."""
        if is_test(self.case_id):  # It names its own kernels, and has only its tunables to force.
            name = variant.kernel if variant else self.context.kernel
        else:
            name = next((known.name for known in self.context.kernels() if known.name == kernel), None)
        context = replace(self.context, kernel=name, variant=variant or self.context.variant, mode=Mode.CHECK)
        forced = context.forced(name)
        request = replace(self.request, kernel=str(forced) if forced else None, mode=Mode.CHECK)
        return self._replace(request=request, context=context)

    def like(self, failure: Result) -> "FailingCase":
        """Force the failure's kernel, tuning and hard set, which a case of other sizes would lack."""
        kernel, data = failure.finding.kernel, failure.finding.failed_on or self.context.data
        forced = self.forcing(kernel, _tuned(self.forcing(kernel).context, failure, self.data))
        return forced._replace(
            request=replace(forced.request, data=data), context=replace(forced.context, data=data)
        )

    def tried(self, launcher: Launcher, case_ids: Sequence[str] = ()) -> tuple[Run, list[Result]]:
        """Run the given cases with these options. The default is the failing case itself."""
        return run_cases(launcher, self.request, self.context, case_ids or [self.case_id], self.data)

    def failure(self, launcher: Launcher) -> tuple[Run, Result]:
        """Run the case, and return the failure of the first unit that fails."""
        run, results = self.tried(launcher)
        if not (failure := next((result for result in results if result.has_failed), None)):
            seen = ", ".join(f"{result.finding.outcome} on {result.unit.id}" for result in results)
            raise FarmError(
                f"{self.case_id} does not fail ({seen}); if it fails only now and then, give --repeat"
            )
        return run, failure


def _tuned(context: Context, failure: Result, data: bytes | None) -> Variant | None:
    if not context.tunings:
        return None
    case = parse_case(without_ordinal(failure.case.id), data)
    if isinstance(case, KernelTestCase):
        return tuning.variant if (tuning := case.tuning(context, failure.unit.facts)) else None
    if not context.kernel:
        return None
    with suppress(ClfarmError):
        for operation in case.operations() if isinstance(case, Lowered) else ():
            pick = context.select(operation, failure.unit.facts, context.kernel)[0]
            if pick.tuning and pick.tunables:
                return pick.variant
    return None


def failing_case_in(
    run: Run, case_id: str, history: History, devices: Sequence[str] = (), may_have_passed: bool = False
) -> FailingCase | None:
    """Return the case with its options in the run, on `devices` or else on the units where it failed.

    A case that `shrink` made from one of the run's failures counts as that failure, and gets its kernel.
    With `may_have_passed`, so does a case that has not failed there.
    """
    results = history.results_of_cases(run, [case_id])
    failures = [result for result in results if result.has_failed]
    seen = None if devices else next(iter(failures), None)
    failures = failures or _relatives(run, case_id, history) or (results if may_have_passed else [])
    if not failures:
        return None
    case = failures[0].case
    part, (stored,) = run.part_of(case.number), history.cases(run, range(case.number, case.number + 1))
    units = () if devices else tuple(dict.fromkeys(failure.unit.id for failure in failures))
    request = replace(part.request, devices=tuple(devices) or part.request.devices, within=units)
    context = replace(history.context_of(part), data_version=failures[0].finding.data_version)
    tests = context.folder_of_test(file_in(case_id))
    packs = tuple(folder_with(pack, run.id) for pack in context.packs)
    request = replace(request, kernels=packs, tests=files_with(tests, run.id) if tests else request.tests)
    failing = FailingCase(case_id, request, context, stored.data, seen)
    is_relative = without_ordinal(case.id) != case_id and _rank(failing.context, case_id, failures[0]) < 2
    return failing.like(failures[0]) if is_relative else failing


def _relatives(run: Run, case_id: str, history: History) -> list[Result]:
    """Return the failures of a case that differs from this one only in its sizes.

    If several kernels failed on such cases, take the kernel that ranks first for this case.
    """
    if needs_data(case_id) or not isinstance(case := parse_case(case_id), Sized):
        return []
    family, sizes = case_id.split("/")[:3], case.sizes()
    firsts: dict[str | None, Result] = {}
    for result in history.results(run, red_only=True):
        is_new = result.has_failed and result.finding.kernel not in firsts
        if is_new and result.case.id.split("/")[:3] == family and _resized(result.case.id, sizes) == case_id:
            firsts[result.finding.kernel] = result
    if not firsts:
        return []
    best = min(
        firsts.values(),
        key=lambda failure: _rank(history.context_of(run.part_of(failure.case.number)), case_id, failure),
    )
    return [result for result in history.results_of(run, best.case.number) if result.has_failed]


def _resized(case_id: str, sizes: dict[str, int]) -> str | None:
    case = parse_case(without_ordinal(case_id))
    return case.resized(sizes).id if isinstance(case, Sized) and case.sizes().keys() == sizes.keys() else None


def _rank(context: Context, case_id: str, failure: Result) -> int:
    """Return 0 if the failed kernel is the pick for this case, 1 if it can be forced, and else 2."""
    case, kernel = parse_case(case_id), failure.finding.kernel
    if isinstance(case, KernelTestCase):
        return 0
    for rank, forced in enumerate((None, kernel)):
        with suppress(ClfarmError):
            for operation in case.operations() if isinstance(case, Lowered) else ():
                if context.select(operation, failure.unit.facts, forced)[0].kernel.name == kernel:
                    return rank
    return 2
